/* Reads the memory of a process that runs a virtual machine, for a caller that may not. Each such process has
 * a SOCK_SEQPACKET socket, and a thread that answers its questions in order. So memory that is slow to come
 * holds up only the questions about that process. Closing the socket ends the thread. */
#pragma once

#include "base/macros.h"
#include "model/code_kind.h"

#define MEMORY_BLOCK_SIZE KIB
#define MEMORY_QUESTION_BLOCKS 64

/* A question is the addresses of 1 to MEMORY_QUESTION_BLOCKS blocks. Its answer has as many of these. */
struct memory_block {
    uint64_t address;
    int64_t time; /* monotonic, from just before it was read */
    uint64_t is_readable;
    uint8_t bytes[MEMORY_BLOCK_SIZE];
};

/* kinds has the bit 1 << kind for each enum code_kind that may be read. At first all may. */
void virtual_machines_allow(unsigned kinds);

/* See host_open_memory(). */
int memory_server_open(uint32_t pid, uint64_t address);
