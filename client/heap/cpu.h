/* The header of the processor that the heap library is built for. Each defines the same names. */
#pragma once

#ifdef __x86_64__
#include "client/heap/x86_64.h"
#else
#error "the heap library does not run on this architecture"
#endif
