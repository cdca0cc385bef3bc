/* Collects the tagged sections of the sample that is being taken on this CPU. */
#pragma once

#include "bpf/kernel.h"
#include "bpf/sampler.h"

struct sections {
    __u64 size;
    __u64 last; /* where the last one begins */
    __u8 bytes[SAMPLER_SECTIONS_SIZE];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct sections);
} cpu_sections SEC(".maps");

static __always_inline struct sections *current_sections(void)
{
    return bpf_map_lookup_elem(&cpu_sections, &(__u32){0});
}

/* Makes the compiler use the very value that the verifier has seen checked. */
#define PIN(variable) asm volatile("" : "+r"(variable))

/* Room for size more bytes, a constant multiple of 8; or NULL. */
static __always_inline void *sections_extend(struct sections *sections, const __u32 size)
{
    __u64 used = sections->size;

    PIN(used);
    if (used > SAMPLER_SECTIONS_SIZE - size)
        return NULL;
    sections->size = used + size;
    return sections->bytes + used;
}

/* What is added between these two calls is one section. */
static __always_inline bool section_begin(struct sections *sections, enum sampler_section_tag tag)
{
    sections->last = sections->size;

    struct sampler_section *section = sections_extend(sections, sizeof(*section));
    if (section)
        section->tag = tag;
    return section;
}

static __always_inline void section_end(struct sections *sections)
{
    __u64 start = sections->last;

    PIN(start);
    if (start <= SAMPLER_SECTIONS_SIZE - sizeof(struct sampler_section))
        ((struct sampler_section *)(sections->bytes + start))->size =
            sections->size - start - sizeof(struct sampler_section);
}
