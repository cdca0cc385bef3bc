/* Notes which function each JavaScript frame of the current thread is running.
 *
 * This follows frame pointers, which V8 always keeps, and searches the stack where a library has not. It may
 * so come upon a frame that is long gone. That does no harm: the daemon unwinds the stack for itself, and
 * takes from here only what is said of the frames that it finds. */
#pragma once

#include "bpf/v8/send.h"

#define V8_BATCH_STEPS 32
#define V8_MAX_BATCHES 80
#define V8_MAX_SEARCHES 16
#define V8_LARGEST_FRAME (1024 * 1024)
#define V8_SEARCHED_FRAME (64 * 1024)
#define V8_TRUSTED_LINKS 3
#define V8_LEAF_WORDS 8

/* The frame by which C++ calls JavaScript has this in place of a context, and comes a few frames after the
 * function's. Below its saved registers is the frame by which JavaScript had last called C++. */
#define V8_ENTRY_MARK 2
#define V8_ENTRY_DISTANCE 3
#define V8_ENTRY_EARLIER_EXIT 64

/* The words around a frame pointer. Only the interpreter's frames have the first two. */
struct v8_frame {
    __u64 bytecode_offset, bytecode, argument_count, function, context;
    __u64 caller_fp, caller_pc;
};

/* Adds a call of walk->code. */
__noinline int v8_add_call(__u64 fp, __u64 position)
{
    V8_STATE(false);
    const struct v8_code *code = &walk->code;
    struct sections *sections = current_sections();
    struct v8_call *call = sections ? sections_extend(sections, sizeof(*call)) : NULL;

    if (!call)
        return false;
    *call = (struct v8_call){fp, code->identity, code->start, code->size, position};
    chain->digest = mix(chain->digest, code->identity + position + walk->pc);
    walk->calls++;
    walk->entry_within = V8_ENTRY_DISTANCE + 1;

    __u64 count = walk->new_count;
    PIN(count);
    if (code->identity && count < V8_MAX_NEW_CODE && !was_sent(V8_SETTLED(code->identity))) {
        walk->new_code[count] = *code;
        walk->new_count++;
    }
    return true;
}

/* Whether the code that was found is that of walk->function. Baseline code gets its identity from that. */
__noinline int v8_claim_code(void)
{
    V8_STATE(false);
    struct v8_code *code = &walk->code;

    if (!walk->function.identity)
        return false;
    if (code->type == V8_OPTIMISED)
        return v8_shared_of_code(chain, code) == walk->function.shared;
    if (code->object != walk->function.data)
        return false;
    code->identity = mix(mix(walk->function.identity, V8_BASELINE), code->size);
    code->shared = walk->function.shared;
    code->bytecode =
        v8_read(code->data, 2 * V8_WORD) == layout->types.bytecode ? code->data : V8_FIELD(V8_FIRST_FIELD);
    return true;
}

static __always_inline void v8_add_machine_code(struct v8_walk *walk, __u64 fp, __u64 pc)
{
    v8_add_call(fp, pc - walk->code.start);
}

/* Whether a frame's slots hold the bytecode of walk->function, and an offset in it. If so, fills walk->code
 * and returns that offset plus 1; else 0. */
__noinline int v8_read_bytecode(__u64 bytecode, __u64 offset_word)
{
    V8_STATE(0);

    if ((__u32)offset_word != 0 || v8_read(bytecode, V8_ARRAY_DATA) != layout->types.bytecode)
        return 0;

    /* The function may point to it through baseline code, or through a record for perf's sake. */
    __u64 length = v8_integer(V8_FIELD(V8_ARRAY_LENGTH)), data = walk->function.data;
    if (data != bytecode) {
        int type = v8_read(data, 4 * V8_WORD);

        if (V8_FIELD(type == layout->types.code ? layout->code_data : V8_FIRST_FIELD) != bytecode)
            return 0;
    }
    walk->code = (struct v8_code){v8_bytecode_identity(&walk->function, length), .bytecode = bytecode,
                                  .type = V8_BYTECODE};

    /* The slot is written only before a call. Until then a register has the offset, even if the code for the
     * bytecode has a frame of its own. */
    __u64 offset = walk->live_offset + 1 - layout->bytecodes;
    if (walk->depth > 1 || walk->live_bytecode != bytecode || offset >= length)
        offset = walk->depth > 0 ? v8_integer(offset_word) + 1ULL - layout->bytecodes : length;
    return offset < length ? offset + 1 : V8_NO_POSITION;
}

static __always_inline void v8_add_frame(struct chain *chain, struct v8_walk *walk,
                                         const struct v8_frame *frame)
{
    bool has_code = walk->wants_code && walk->pc && v8_find_code(walk->pc - 1);

    if (has_code && walk->code.type == V8_OPTIMISED) {
        v8_add_machine_code(walk, walk->fp, walk->pc - 1);
        return;
    }
    if (!v8_read_function(chain, frame->function))
        return;
    if (has_code && v8_claim_code()) {
        v8_add_machine_code(walk, walk->fp, walk->pc - 1);
        return;
    }

    __u32 found = walk->function.identity ? v8_read_bytecode(frame->bytecode, frame->bytecode_offset) : 0;
    if (!found)
        walk->code = (struct v8_code){walk->function.identity, .type = V8_FUNCTION};
    walk->code.shared = walk->function.shared;
    v8_add_call(walk->fp, found == V8_NO_POSITION ? found : found - 1);
}

/* Whether a word could be a return address in V8's heap. */
__noinline int v8_follows_call(__u64 word)
{
    __u8 code[6];

    return word >> 47 == 0 && v8_is_in_heap(word) && read_user(code, sizeof(code), word - sizeof(code)) &&
           (code[1] == 0xe8 || (code[4] == 0xff && (code[5] & 0xf8) == 0xd0) ||
            (code[3] == 0xff && (code[4] & 0xf8) == 0x50) || (code[0] == 0xff && (code[1] & 0xf8) == 0x90));
}

/* Takes an address of code that ran since the frame at walk->fp was built. Returns whether it is that
 * frame's own. If not, it may be of a function that is only just being called, and is added without a frame.
 * So is the leaf's, since the daemon knows better whether that has one. */
__noinline int v8_take_address(__u64 pc)
{
    V8_STATE(false);

    if (!v8_find_code(pc))
        return false;

    bool is_own = v8_read_function(chain, read_word(walk->fp - 2 * V8_WORD)) && v8_claim_code();
    if (is_own
            ? pc == walk->ip
            : walk->code.type == V8_OPTIMISED || (v8_read_function(chain, walk->callee) && v8_claim_code()))
        v8_add_machine_code(walk, 0, pc);
    return is_own;
}

/* Code without a frame leaves its return address near the top of the stack. */
static __always_inline void v8_find_return_address(struct v8_walk *walk)
{
    walk->pc = 0;
    if (!walk->wants_code || !read_user(walk->stack, V8_LEAF_WORDS * V8_WORD, walk->floor))
        return;
    for (__u64 i = 0; i < V8_LEAF_WORDS && walk->floor + i * V8_WORD < walk->fp; i++)
        if (v8_follows_call(walk->stack[i]) && v8_take_address(walk->stack[i] - 1)) {
            walk->pc = walk->stack[i];
            return;
        }
}

/* Looks for a saved frame pointer: a word that points a little way up the stack. */
__noinline int v8_search_stack(void)
{
    V8_STATE(false);

    walk->fp = walk->pc = walk->links = 0;
    walk->depth += 2;
    if (walk->searches++ >= V8_MAX_SEARCHES || !read_user(walk->stack, sizeof(walk->stack), walk->floor))
        return false;
    for (__u64 i = 0; i < V8_STACK_WORDS; i++) {
        walk->floor += V8_WORD;
        if (walk->stack[i] % V8_WORD == 0 && walk->stack[i] - walk->floor < V8_SEARCHED_FRAME) {
            walk->fp = walk->stack[i];
            break;
        }
    }
    return true;
}

/* Reads the frame at walk->fp, and moves on to its caller's. Returns false if there is no frame. */
__noinline int v8_step(void)
{
    V8_STATE(false);
    const __u64 below = __builtin_offsetof(struct v8_frame, caller_fp);
    struct v8_frame frame;

    if (walk->fp % V8_WORD != 0 || walk->fp - walk->floor > V8_LARGEST_FRAME ||
        !read_user(&frame, sizeof(frame), walk->fp - below))
        return false;

    /* What is below the stack pointer is left over from earlier calls. */
    if (walk->fp - below < walk->floor)
        frame.bytecode = 0;
    if (walk->fp - 2 * V8_WORD >= walk->floor && v8_is_pointer(frame.context) &&
        v8_is_pointer(frame.function))
        v8_add_frame(chain, walk, &frame);

    /* Searching the rest of the stack would cost as much again, mostly in reads that fail. */
    if (walk->entry_within > 0 && walk->entry_within-- <= V8_ENTRY_DISTANCE &&
        frame.context == V8_ENTRY_MARK && read_word(walk->fp - V8_ENTRY_EARLIER_EXIT) == 0)
        walk->most_calls = 0;

    if (++walk->links >= V8_TRUSTED_LINKS)
        walk->floor = walk->fp + 2 * V8_WORD;
    walk->depth += 1 + v8_is_pointer(frame.context);
    walk->pc = frame.caller_pc;
    walk->fp = frame.caller_fp > walk->fp ? frame.caller_fp : 0;
    return true;
}

/* Two short loops cost the verifier less than one long one. */
__noinline int v8_step_batch(void)
{
    V8_STATE(false);

    for (int step = 0; step < V8_BATCH_STEPS && walk->calls < walk->most_calls; step++)
        if (!v8_step())
            return false;
    return true;
}

__noinline int v8_begin_chain(void)
{
    V8_STATE(0);

    if (walk->fp - walk->floor <= V8_LARGEST_FRAME)
        v8_find_return_address(walk);
    return 0;
}

/* With is_sample false, this only hashes the calls into chain->digest, and does not look for their code. */
__noinline int v8_walk(__u64 most, __u64 is_sample)
{
    V8_STATE(0);
    struct task_struct *task = bpf_get_current_task_btf();
    const user_registers *registers = registers_of(task);
    struct sections *sections = current_sections();

    if (!sections || !section_begin(sections, SECTION_V8_CALLS))
        return 0;
    __builtin_memset(walk, 0, __builtin_offsetof(struct v8_walk, code));
    bpf_probe_read_kernel(&walk->ip, V8_WORD, &registers->rip);
    bpf_probe_read_kernel(&walk->fp, V8_WORD, &registers->rbp);
    bpf_probe_read_kernel(&walk->floor, V8_WORD, &registers->rsp);
    bpf_probe_read_kernel(&walk->callee, V8_WORD, &registers->rdi);
    bpf_probe_read_kernel(&walk->live_bytecode, V8_WORD, &registers->r12);
    bpf_probe_read_kernel(&walk->live_offset, V8_WORD, &registers->r9);
    walk->source_budget = V8_SOURCE_BUDGET;
    walk->most_calls = v8_at_most(most, V8_MAX_CALLS);
    walk->wants_code = is_sample;
    chain->salt = mix(mix(chain->salt, task->pid), task->start_time); /* each thread has a heap of its own */

    if (is_sample)
        v8_take_address(walk->ip);
    v8_begin_chain();
    for (int batch = 0; batch < V8_MAX_BATCHES && walk->calls < walk->most_calls; batch++)
        if (!v8_step_batch()) {
            if (!v8_search_stack())
                break;
            v8_begin_chain();
        }
    section_end(sections);
    return 0;
}
