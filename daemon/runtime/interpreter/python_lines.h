/* CPython's tables from a position in bytecode to a line. */
#pragma once

#include "base/reader.h"
#include "bpf/interpreter.h"

/* 0 if the instruction has no line, or the table ends before it. A call that has not begun has a position
 * just below 0, and is at its first line. */
uint32_t python_line(enum line_format format, struct reader table, uint32_t first_line, int32_t position);
