/* The namer's thread. It looks up the names of new locations, behind their commit, and passes them to the
 * writer. The symbolizer and each segment's namer are its own: no other thread touches them. */
#pragma once

#include "ingest/interner.h"
#include "ingest/name_gains.h"
#include "ingest/writer.h"
#include "symbols/symbolizer.h"

struct naming_options {
    struct symbolizer_options symbols;
    const char *debuginfod_urls;  /* if not NULL, these servers are the source of symbols */
    const char *debuginfod_cache; /* clients' files are there too */
};

struct naming;

/* One segment's share of the work. */
struct naming_task;

/* Borrows writer, keeper and the text in options. */
struct naming *naming_create(const struct naming_options *options, struct writer *writer,
                             struct keeper *keeper);

/* Does what is waiting first, downloads included. */
void naming_destroy(struct naming *naming);

/* Names what dead writers left in the folder, which is borrowed, and then wakes the keeper. */
void naming_recover(struct naming *naming, const char *folder);

struct naming_task *naming_begin(struct naming *naming, struct open_segment *file);

/* Takes over requests. since is the wall time of the oldest sample that they are for. */
void naming_request(struct naming_task *task, struct naming_requests *requests, int64_t since);

/* Whether the segment has so many names that it should end. */
bool naming_is_full(const struct naming_task *task);

/* Once the segment's last names are with the writer, has that finish the file. Frees task. */
void naming_end(struct naming_task *task);

/* Lets go of symbols that are no longer needed, and searches for missing debug files, if it is time to. */
void naming_tick(struct naming *naming, int64_t now);

/* The rest is for any thread. This is of jobs. */
size_t naming_backlog(struct naming *naming);

/* Whether so many locations wait that new ones should stay unnamed. */
bool naming_is_behind(const struct naming *naming);

/* The wall time of the oldest sample whose names are not with the writer yet, or INT64_MAX. */
int64_t naming_awaited_since(struct naming *naming);

/* Until all that was requested is with the writer. False if the timeout passes first, or a download
 * that some names wait for is slow. */
bool naming_wait(struct naming *naming, int64_t timeout);

/* Searches for all the debug files that open segments lack, and waits until the writer has their names. */
void naming_search_again(struct naming *naming, struct name_gains *gains);

/* The debuginfod servers, if there are any. */
struct debug_source naming_source(struct naming *naming);

/* Someone is reading names, so debug files that have appeared are to be found soon. */
void naming_note_query(struct naming *naming);
