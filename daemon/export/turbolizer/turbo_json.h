/* The file that V8 writes under --trace-turbo. It is scanned in place and not parsed into a tree: the export
 * must keep every byte, and a tree would take many times the file's size. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

struct turbo_instruction {
    uint64_t address;
    size_t line; /* where its line starts in the listing */
};

struct turbo_json {
    struct buffer listing;                         /* the disassembly, unescaped */
    VECTOR(struct turbo_instruction) instructions; /* by address; never empty */
    size_t counts_start, counts_end; /* the value of eventCounts; if it has none, both are the last brace */
};

/* Takes any bytes. Fails with -EBADMSG. */
int turbo_json_parse(const void *data, size_t size, struct turbo_json *json, struct error *error);
void turbo_json_free(struct turbo_json *json);
