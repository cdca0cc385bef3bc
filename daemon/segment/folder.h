/* The files of a store. A segment's are named SEQUENCE-DATE-RANDOM, which sorts them by age and keeps those
 * of different hosts apart, and then:
 *
 *     .open     being written, or left by a writer that died; SQLite adds .open-wal and .open-shm
 *     .db       sealed: it is only ever replaced whole. If both exist, this one counts
 *     .lock     whoever has a lock on this may write the others
 *     .new      about to become .open or .db
 *     .damaged  set aside, for a person to look at */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "base/vector.h"
#include "segment/segment_file.h"

#define SUFFIX_OPEN ".open"
#define SUFFIX_SEALED ".db"
#define SUFFIX_LOCK ".lock"
#define SUFFIX_NEW ".new"
#define SUFFIX_DAMAGED ".damaged"

/* The files of one segment. */
struct segment_files {
    char *stem; /* their path, without a suffix */
    uint64_t bytes;
    bool open, sealed, damaged;
    bool unfinished;  /* it has other files than a sealed or damaged one */
    uint64_t version; /* changes when the sealed file is replaced */
    uint64_t stamp;   /* likewise, but not when the folder is moved, or copied with the times of its files */
};

uint64_t segment_version_of(const struct stat *status);

struct folder_listing {
    VECTOR(struct segment_files) segments; /* by name; some have only leftovers */
    uint64_t bytes;                        /* of all files; see folder_measure() */
};

int folder_list(const char *folder, struct folder_listing *ret, struct error *error);

/* The same, but its bytes include the files in folders below. */
int folder_measure(const char *folder, struct folder_listing *ret, struct error *error);
void folder_listing_free(struct folder_listing *listing);

/* Creates the folder if need be, and returns a descriptor that keeps other writers from numbering segments.
 */
int folder_lock(const char *folder, struct error *error);

/* These return text to be freed. */
char *segment_path(const char *stem, const char *suffix);
char *segment_name(int64_t sequence, int64_t wall_time, uint32_t random);
char *segment_new_stem(const char *folder, int64_t sequence, int64_t wall_time);

/* Whether segment_new_stem() could have made it. No other file is ever changed. */
bool segment_has_own_name(const char *stem);

/* 0 if the file is not there. */
uint64_t segment_size(const char *stem, const char *suffix);

/* Loads the sealed file if there is one, else the open one. A stem with no files is taken as a path.
 * It may also be from archive_list(). */
int segment_load(const char *stem, const struct segment_query *query, struct segment *ret,
                 struct error *error);

/* Through the .new file; hold the lock. */
int segment_save(const char *stem, const char *suffix, const struct segment *segment, struct error *error);

/* Returns a descriptor that holds the lock, or -EWOULDBLOCK if someone else does. */
int segment_lock(const char *stem);
void segment_unlock(const char *stem, int *lock);

/* It need not be there. */
void segment_remove_file(const char *stem, const char *suffix);

/* Deletes the open file with its logs, and any .new one. */
void segment_remove_open(const char *stem);
