/* Where each version of each interpreter keeps what the BPF programs read. A new version is a row in
 * layouts.c; tests/runtimes/test_layouts.py compares the rows with the versions' headers. */
#pragma once

#include "bpf/interpreter.h"

/* version is such as "3.11", or "3.14t" for a Python without the GIL. NULL if there is no such row. */
const struct interpreter_layout *interpreter_layout_find(enum interpreter_kind kind, const char *version);
