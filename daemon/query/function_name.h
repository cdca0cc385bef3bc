/* The names that a query gives to functions, beyond those that are stored. Each appends to a buffer. */
#pragma once

#include "base/buffer.h"
#include "model/frame.h"

/* BASENAME+0xSTART, for a function that has no name. */
void function_name_of_address(struct buffer *name, const char *binary_name, enum address_kind address_kind,
                              uint64_t start);

/* `run (jobs.py)`, for a function of a script. */
void function_name_in_file(struct buffer *name, const char *function, const char *file);

/* A native function's name as one would type it: `std::sort` for `void std::sort<int*>(int*, int*)`. */
void function_name_shorten(struct buffer *name, const char *function);
