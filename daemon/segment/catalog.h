/* Which segments a store has, and what each says of itself. Any thread may ask. Answers follow the folder,
 * whoever writes to it, and sealed segments are read only once. */
#pragma once

#include "base/params.h"
#include "segment/segment.h"

struct catalog;

/* path is a store's folder, one segment file, or an archive of them. */
int catalog_open(const char *path, struct catalog **ret, struct error *error);
void catalog_close(struct catalog *catalog);
DEFINE_CLEANUP(struct catalog *, catalog_close)

const char *catalog_path(const struct catalog *catalog);
bool catalog_is_file(const struct catalog *catalog);
bool catalog_is_archive(const struct catalog *catalog);

/* What messages call it: its path, unless it was given a name before any thread asked. That is borrowed. */
const char *catalog_name(const struct catalog *catalog);
void catalog_set_name(struct catalog *catalog, const char *name);

/* Whether it is the store of a daemon that is sampling now. Set it before any thread asks. */
bool catalog_is_live(const struct catalog *catalog);
void catalog_set_live(struct catalog *catalog, bool live);

struct segment_entry {
    char *stem;    /* for segment_load() */
    char *trouble; /* why it cannot be read, in which case info is empty; or NULL */
    bool sealed;
    bool is_own; /* see segment_has_own_name() */
    uint64_t bytes;
    uint64_t stamp; /* as in struct segment_files */
    struct segment_info info;
    struct segment *in_memory; /* owned, if the segment is no file; never so in a catalog */
    int64_t resolution;        /* see struct survey */
};

typedef VECTOR(struct segment_entry) segment_list;

/* In the order of their names, which for one host is that of their making. */
int catalog_list(struct catalog *catalog, segment_list *ret, struct error *error);
void segment_list_free(segment_list *segments);

/* Sets the highest sequence number in the list, and the run that comes next. They are the caller's if it
 * holds folder_lock() from before the listing until a segment that bears them exists. */
void segment_list_numbers(const segment_list *segments, int64_t *last_sequence, int64_t *next_run);

/* Whether a daemon wrote it, and may still change it: it can be read, is of no run, and was not renamed. */
bool segment_is_daemon_data(const struct segment_entry *entry);

/* A deep copy, for another list. The entry must be a catalog's, without in_memory. */
struct segment_entry segment_entry_copy(const struct segment_entry *entry);

/* For the store's writer: keeps what catalog_list() found for the next catalog. See head_index.h. */
void catalog_save_index(struct catalog *catalog);

/* head has a segment's info and problems, unless there is trouble. The catalog is locked meanwhile. */
typedef void (*catalog_visitor)(void *context, const struct segment *head, const char *trouble);

/* In the order of catalog_list(). bytes is the size of every file in the folder. */
int catalog_visit(struct catalog *catalog, catalog_visitor visit, void *context, uint64_t *bytes,
                  struct error *error);
