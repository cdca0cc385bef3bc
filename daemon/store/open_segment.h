/* The segment being written, as the writer's thread sees it. Its file is made at the first commit. */
#pragma once

#include "base/params.h"
#include "store/segment.h"

struct open_segment;

/* Borrows the text of info. */
struct open_segment *open_segment_create(const char *folder, const param_list *labels,
                                         const struct segment_info *info, int64_t wall_time);

/* Lets go of the file, which is then the sealer's. */
void open_segment_destroy(struct open_segment *segment);

/* Later rows refer to earlier ones, so after one failure every commit fails, with -ECANCELED. */
int open_segment_commit(struct open_segment *segment, const struct segment *rows, struct error *error);

/* Any thread may ask these. */
bool open_segment_has_failed(const struct open_segment *segment);
uint64_t open_segment_size(const struct open_segment *segment);
