/* The heap socket and the rings of the processes that have greeted it, as one stream of RECORD_HEAP. Any user
 * may connect, so each user has a share of the senders and a rate of records, and nothing waits on any. */
#pragma once

#include "base/error.h"
#include "collect/stream.h"

struct heap_source_options {
    int listener;     /* borrowed */
    uint64_t rate;    /* records a second, for each user */
    bool trusts_self; /* the daemon's own user has no such limit */
};

struct heap_source;

int heap_source_create(const struct heap_source_options *options, struct heap_source **ret,
                       struct error *error);
void heap_source_destroy(struct heap_source *source);

struct stream *heap_source_stream(struct heap_source *source);

/* Call before each drain of the stream, with the watermark of the one before. Returns whether
 * anyone is connected. */
bool heap_source_poll(struct heap_source *source, int64_t drained);

/* Stops rationing, so that the last drain takes what the rings hold. */
void heap_source_finish(struct heap_source *source);
