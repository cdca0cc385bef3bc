/* The records of a jitdump file, jit-PID.dump. After a header, each is a type, a size and a time, and then:
 *
 *     load    pid, tid, address twice, size, index, name, the code itself
 *     move    pid, tid, new address, old address, new address, size, index
 *     lines   the code's address, a count, and that many of: address, line, column, file
 *
 * The lines of a piece of code come before its load. */
#pragma once

#include "base/reader.h"

#define JITDUMP_HEADER_SIZE 40

struct jitdump_header {
    uint32_t size;
    bool has_times;     /* they are of the monotonic clock, rather than of the CPU's counter */
    uint32_t line_bias; /* the writer adds this to the addresses of lines */
};

enum jitdump_type {
    JITDUMP_LOAD = 0,
    JITDUMP_MOVE = 1,
    JITDUMP_LINES = 2,
};

struct jitdump_record {
    uint32_t type, size;
    uint64_t time;
    uint64_t address, old_address, code_size;
    const char *name;    /* of a load */
    struct reader lines; /* the count and the entries */
};

/* These return 0, -EAGAIN if the bytes end too soon, or -EBADMSG. */
int jitdump_parse_header(struct reader bytes, struct jitdump_header *ret);

/* Needs only the record's beginning, without the code. After -EBADMSG, size is 0 unless the next record can
 * still be found. */
int jitdump_parse_record(struct reader bytes, struct jitdump_record *ret);

/* The line of an address, with its file; or 0. */
uint32_t jitdump_find_line(struct reader lines, uint64_t address, const char **file);
