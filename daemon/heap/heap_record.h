/* What the heap source says of one sender: one program in one process. The record's pid is the kernel's word;
 * nearly all else is only the sender's. */
#pragma once

#include "model/record.h"
#include "protocol/heap_protocol.h"

enum heap_record_type {
    HEAP_RECORD_BEGIN,
    HEAP_RECORD_MAPPING,
    HEAP_RECORD_READ_MAPPINGS,
    HEAP_RECORD_STACK,
    HEAP_RECORD_FORGET_STACKS,
    HEAP_RECORD_ALLOCATION,
    HEAP_RECORD_FREE,
    HEAP_RECORD_LOST,
    HEAP_RECORD_END, /* the process has exited, or gone on to another program */
};

struct heap_record {
    enum heap_record_type type;
    uint64_t sender; /* a number that no other has had */
    uint32_t uid;
    bool trusted; /* the user runs this daemon for one command, and so is given all the room there is */
    union {
        struct {
            char name[HEAP_NAME_SIZE];
            const char *command_line;
            uint32_t own_pid; /* differs from the record's in another PID namespace */
        } begin;
        struct mmap_record mapping;
        struct {
            uint64_t key;
            struct call_chain chain;
            bool cut;
        } stack;
        struct {
            uint64_t block, stack;
            uint64_t count, weight; /* the blocks of this size that it stands for, and their bytes */
            bool earlier;           /* it was allocated before this record's time */
            uint32_t tid;
            char thread_name[HEAP_NAME_SIZE]; /* or "" */
        } allocation;
        uint64_t freed_block;
        struct {
            uint64_t allocations, frees;
        } lost;
    };
};

/* What parsing keeps from one of a sender's messages to the next. Set pid, and zero the rest. */
struct heap_parser {
    uint32_t pid;
    uint64_t interval; /* 0 until the first message */
    uint64_t addresses[HEAP_MAX_DEPTH];
};

/* Parses one whole message, of any bytes, and touches nothing else. Sets the record's type and its part of
 * the union, which may point into message and parser. Returns 0 or -EBADMSG. */
int heap_record_parse(struct heap_parser *parser, const void *message, size_t size, struct heap_record *ret);
