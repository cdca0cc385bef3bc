/* The thread that commits rows to open segments, in the order they were given.
 *
 * Later rows refer to earlier ones, so a commit that fails stays at the head of the queue and is tried again.
 * Only if the file itself seems to be at fault is the rest of its segment given up, and counted as lost. */
#pragma once

#include "ingest/open_segment.h"
#include "ingest/totals.h"
#include "upkeep/keeper.h"

struct writer;

/* Borrows keeper. */
struct writer *writer_create(struct keeper *keeper);

/* Tries once more what is waiting. Returns how many samples were lost without the store knowing. */
uint64_t writer_destroy(struct writer *writer);

/* All the rest is for any thread. This takes over rows. */
void writer_commit(struct writer *writer, struct open_segment *file, struct segment *rows);

/* The same for samples whose names are about to follow, so that both take one transaction. They are held
 * until the next commit or wait, or until the second of these is called. */
void writer_commit_with_next(struct writer *writer, struct open_segment *file, struct segment *rows);
void writer_stop_holding(struct writer *writer);

/* After its commits, destroys file and wakes the keeper. */
void writer_finish(struct writer *writer, struct open_segment *file);

/* Whether commits wait for writer_retry(). The caller should add no more than it must. */
bool writer_is_blocked(const struct writer *writer);
void writer_retry(struct writer *writer);

size_t writer_backlog(struct writer *writer);
void writer_wait(struct writer *writer);

/* Returns false, and the reason, if the last commit failed. */
bool writer_is_working(struct writer *writer, struct error *error);

/* Samples that were turned away while it was blocked. The number is stored with the next commit. */
void writer_count_losses(struct writer *writer, uint64_t count);
uint64_t writer_unstored_losses(const struct writer *writer);

struct sample_totals writer_totals(struct writer *writer);
