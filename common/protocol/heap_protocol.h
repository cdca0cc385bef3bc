/* What libperfconv-heap.so and perfconvd agree on.
 *
 * A process makes a sealed memfd that holds a struct heap_ring, maps it, and takes a shared flock() on it.
 * It connects to the daemon's heap socket (SOCK_SEQPACKET), sends HEAP_GREETING with that descriptor, and
 * closes both. So it keeps no descriptor that the program could close or reuse. The lock lasts as long as
 * the mapping, which tells the daemon of an exec. A connection without a message means "read my ring soon".
 * The daemon never sends anything.
 *
 * The ring holds messages, each a struct heap_header and a body. They wrap around at any byte. */
#pragma once

#include <stdatomic.h>

#include "protocol/protocol.h"

#define HEAP_SOCKET_SUFFIX ".heap" /* after the path of the query socket */
#define HEAP_SOCKET_VARIABLE "PERFCONV_HEAP_SOCKET"
#define HEAP_INTERVAL_VARIABLE "PERFCONV_HEAP_INTERVAL"
#define HEAP_GREETING "perfconv-heap 1"

#define HEAP_DEFAULT_INTERVAL (512 * KIB)
#define HEAP_MAX_INTERVAL GIB
#define HEAP_MAX_BLOCK_SIZE (UINT64_C(1) << 40)
#define HEAP_MAX_DEPTH 1024
#define HEAP_MAX_TEXT (4 * KIB)
#define HEAP_MAX_MESSAGE (9 * KIB)
#define HEAP_NAME_SIZE 16
#define HEAP_RING_SIZE MIB

struct heap_ring {
    /* Written by the process. Positions count bytes, and never wrap. */
    _Atomic uint64_t head;
    _Atomic uint64_t lost_allocations, lost_frees;

    /* Written by the daemon. */
    _Alignas(64) _Atomic uint64_t tail;
    _Atomic uint64_t refused; /* it has no room for this process, which may offer another ring later */

    _Alignas(64) uint8_t data[HEAP_RING_SIZE];
};

enum heap_message_type {
    HEAP_BEGIN = 1,     /* first, and only then: a struct heap_begin, and the command line with a NUL */
    HEAP_MAPPING,       /* a struct heap_mapping of executable memory, and its path with a NUL */
    HEAP_READ_MAPPINGS, /* the process has no /proc, so the daemon should look in its own */
    HEAP_STACK,         /* a struct heap_stack, and return addresses, innermost first */
    HEAP_FORGET_STACKS, /* no stack sent so far will be referred to again */
    HEAP_ALLOCATION,    /* a struct heap_allocation */
    HEAP_EARLIER,       /* likewise, for a block that could not be reported when it was allocated */
    HEAP_FREE,          /* a block's number */
};

struct heap_header {
    uint32_t type;
    uint32_t size; /* with this header */
    int64_t time;  /* monotonic */
};

struct heap_begin {
    uint64_t interval; /* the mean distance between samples, in bytes; 1 for every allocation */
    uint64_t pid;      /* as the process sees it */
    char name[HEAP_NAME_SIZE];
};

struct heap_mapping {
    uint64_t start, size, offset;
    uint64_t device, inode;
};

struct heap_stack {
    uint64_t key;
    uint64_t cut; /* whether it stops short of the thread's entry */
};

struct heap_allocation {
    uint64_t block; /* a number that this pid gives no other block */
    uint64_t size;
    uint64_t stack; /* its key */
    uint64_t tid;
    char thread_name[HEAP_NAME_SIZE];
};
