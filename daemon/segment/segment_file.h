/* Segments as SQLite files. A failure is -EBADMSG if the file is damaged, -EPROTONOSUPPORT if a later
 * version wrote it, -ENOENT if it is not there, and -ENOSPC or -EIO for the disk's. */
#pragma once

#include "base/reader.h"
#include "segment/segment.h"

#define SEGMENT_APPLICATION_ID 0x70636e76
#define SEGMENT_FORMAT_VERSION 2

struct segment_query {
    bool tables;     /* without this, only info, problems, losses and the daemon's labels */
    bool dictionary; /* the blocks of all but samples */
    bool samples;    /* the blocks of samples that overlap these wall times */
    int64_t since, until;
    bool summary;
    bool integrity; /* SQLite checks the whole file first */
};

#define WHOLE_SEGMENT ((struct segment_query){true, true, true, .since = INT64_MIN, .until = INT64_MAX})

/* Reads one consistent state, even while the file is being written, and keeps nothing open. A file of an
 * earlier format gives the same tables as one of today's. */
int segment_file_load(const char *path, const struct segment_query *query, struct segment *ret,
                      struct error *error);

/* Writes a whole file under the temporary name, and then gives it path. An appendable one has a write-ahead
 * log; any other is on the disk before it has its name. */
int segment_file_save(const char *path, const char *temporary, const struct segment *segment, bool appendable,
                      struct error *error);

/* The same two for the bytes of a sealed file. name is for messages. Encoding appends to bytes. */
int segment_file_decode(struct reader bytes, const char *name, const struct segment_query *query,
                        struct segment *ret, struct error *error);
int segment_file_encode(const struct segment *segment, struct buffer *bytes, struct error *error);

struct segment_appender;

/* For a file of today's format. Unless it is durable, it never waits for the disk. */
int segment_appender_open(const char *path, bool durable, struct segment_appender **ret, struct error *error);
void segment_appender_close(struct segment_appender *appender);

/* Of the file, once its log is written back, as of the last commit. */
uint64_t segment_appender_size(struct segment_appender *appender);

/* One transaction, which survives the death of the process once this has returned. */
int segment_appender_commit(struct segment_appender *appender, const struct segment *rows,
                            struct error *error);
