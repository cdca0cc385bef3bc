/* The segment being written, as the writer's thread sees it. Its file is made at the first commit. */
#pragma once

#include "base/params.h"
#include "segment/segment.h"

struct open_segment;

/* Borrows folder and the text of info. */
struct open_segment *open_segment_create(const char *folder, const param_list *labels,
                                         const struct segment_info *info, int64_t wall_time, bool durable);

/* Lets go of the file, which is then the sealer's. */
void open_segment_destroy(struct open_segment *segment);

/* One that fails has changed nothing, and can be tried again. */
int open_segment_commit(struct open_segment *segment, const struct segment *rows, struct error *error);

/* Gives up these rows, and so all later ones. Returns how many samples are lost with them. */
uint64_t open_segment_abandon(struct open_segment *segment, const struct segment *rows);

/* How many samples were stored or given up. */
uint64_t open_segment_samples(const struct open_segment *segment);

/* Any thread may ask these. */
bool open_segment_is_abandoned(const struct open_segment *segment);
uint64_t open_segment_size(const struct open_segment *segment);
