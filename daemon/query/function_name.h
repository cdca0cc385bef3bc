/* The names that a query gives to functions, beyond those that are stored. Both append to a buffer. */
#pragma once

#include "base/buffer.h"
#include "base/text.h"
#include "model/frame.h"

/* BASENAME+0xSTART, for a function that has no name. */
static inline void function_name_of_address(struct buffer *name, const char *binary_name,
                                            enum address_kind address_kind, uint64_t start)
{
    buffer_add_text(name, *binary_name ? binary_name : "[unknown]");
    if (address_kind != ADDRESS_NONE) {
        buffer_add_text(name, "+0x");
        buffer_add_hex(name, start);
    }
}

/* `run (jobs.py)`, for a function of a script. */
static inline void function_name_in_file(struct buffer *name, const char *function, const char *file)
{
    buffer_printf(name, "%s (%s)", function, text_base_name(file));
}
