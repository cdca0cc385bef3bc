/* Executable memory may hold a copy of a file's code. Going through /proc/PID/maps, this pairs such memory
 * with the files on either side of it; see process/moved_code.h. A zeroed struct neighbours is ready. */
#pragma once

#include "model/record.h"

struct neighbours {
    struct mmap_record file; /* the first mapping of the last file */
    uint64_t file_end;
    struct mmap_record copy; /* the last such memory */
    char *file_path, *copy_path;
};

void neighbours_free(struct neighbours *neighbours);

/* Takes every mapping of a process in order, and delivers those that are executable, a few of them twice. */
void neighbours_deliver(struct neighbours *last, struct record record, const struct record_sink *sink);
