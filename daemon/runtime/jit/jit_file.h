/* A perf map or a jitdump file, followed as it is written. A perf map has no times, so each line gets the
 * bounds that polling gives: after the last look at the file, and before its modification time. */
#pragma once

#include "base/arena.h"
#include "model/trace.h"
#include "runtime/jit/code_index.h"
#include "runtime/jit/jitdump.h"

enum jit_format {
    JIT_PERF_MAP,
    JIT_SNAPSHOTS, /* a perf map that is written anew each time, with the code that exists then */
    JIT_RECORDED,  /* a finished perf map, whose times have nothing to do with those of the samples */
    JIT_DUMP,
};

struct jit_file {
    enum jit_format format;
    int fd;          /* or -1 */
    bool is_relayed; /* see host/relay.h */
    struct code_index index;
    int64_t born, ended; /* what was written outside these times is another program's */
    int64_t complete;    /* all that happened until then is in the index */
    uint64_t malformed;  /* entries; the caller resets it */
    bool changed;        /* likewise */
    bool unlinked, abandoned;

    /* What the last look found, of which the bytes from position on are still to be read. */
    int64_t looked, modified;
    int64_t earliest, latest, last_line_earliest;
    uint64_t position, size;
    uint64_t mark; /* a hash of some bytes that were read, to notice if they are replaced */
    bool stale, is_new;

    struct jitdump_header header;
    uint64_t lines_offset, lines_address; /* of the last record of lines */
};

void jit_file_init(struct jit_file *file, enum jit_format format, int64_t born);
void jit_file_free(struct jit_file *file);

/* Takes over fd, in place of the file that it had. */
void jit_file_attach(struct jit_file *file, int fd);

/* Sees what has been written, unless it is still behind. */
void jit_file_look(struct jit_file *file);

static inline bool jit_file_is_behind(const struct jit_file *file)
{
    return file->position < file->size && !file->abandoned;
}

/* Indexes a part of that, in about a millisecond. False if nothing was whole yet. */
bool jit_file_read(struct jit_file *file);

/* Reads the name of a piece, and the line of an address in it. False if the file no longer has them. */
bool jit_file_label(const struct jit_file *file, const struct code_piece *piece, uint64_t address,
                    struct arena *text, struct code_label *ret);
