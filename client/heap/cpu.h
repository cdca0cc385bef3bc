/* The header of the processor that the heap library is built for. Each defines the same names. */
#pragma once

#include "cfi/expression.h"
#include "client/heap/trail.h"
#include "client/heap/walk_rule.h"

#if defined(__x86_64__)
#include "client/heap/x86_64/cpu.h"
#elif defined(__aarch64__)
#include "client/heap/arm64/cpu.h"
#else
#error "the heap library does not run on this architecture"
#endif

#define CPU_STACK_ALIGNMENT 16

/* The smallest that a page can be. */
#define CPU_PAGE (4 * KIB)

/* How far from a call its function's other instructions are looked for. */
#define FUNCTION_PAGES 4

/* Where struct g of Go's runtime has the top of its stack. */
#define GOROUTINE_STACK_TOP 8

/* In the bp_depth of a STEP_FROM_GO that switched no stacks. */
#define NO_GOROUTINE UINT16_MAX

/* These read the code at an address, which may be any number. */
bool cpu_follows_call(uint64_t address);
bool cpu_is_return_address(uint64_t address); /* of a call or of a signal handler */
bool cpu_is_fiber_entry(uint64_t return_address);
struct walk_rule cpu_rule_without_tables(uint64_t return_address, bool is_loaded);

/* Notes in a rule, which has its bp_depth, that the return address is saved at this offset from the CFA.
 * False if no rule can say that. start is that of the function. */
bool cpu_place_return(struct walk_rule *rule, int32_t offset, uint64_t start);

/* From where Go calls C, on the thread's own stack, to its caller on the goroutine's. */
bool cpu_step_from_go(struct walk_start *frame, const struct walk_rule *rule,
                      const struct cfi_memory *memory);

/* From a signal's trampoline that has no tables, if the registers are at one. */
bool cpu_step_over_bare_signal(struct registers *registers, const struct cfi_memory *memory);
