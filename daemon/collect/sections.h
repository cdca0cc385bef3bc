/* The tagged sections of a BPF record. Each belongs to one runtime, and nothing else looks inside. */
#pragma once

#include "base/reader.h"
#include "bpf/sampler.h"

/* The contents of the first with this tag. If there is none, their data is NULL. */
static inline struct reader sections_find(struct reader sections, enum sampler_section_tag tag)
{
    while (reader_left(&sections) > 0) {
        struct sampler_section section;

        reader_copy(&sections, &section, sizeof(section));

        struct reader contents = reader_slice(&sections, section.size);
        if (section.tag == tag)
            return contents;
    }
    return (struct reader){0};
}
