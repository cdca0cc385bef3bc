/* Which source files of two selections are one file that has moved, as when each release of a service is
 * deployed into a new folder.
 *
 * A path that only one side has is paired with a path of the other side that has the same base name. Of
 * several, it takes those whose last folders agree furthest, provided that they agree with no other path
 * further. Paths that both sides have did not move, with one exception: a selection may reach across a
 * deployment. So such a path can be paired if the two differ only in folders whose names hold a digit, as
 * versions and dates do. */
#pragma once

#include "base/intern.h"
#include "query/analyze/side.h"

struct source_file {
    unsigned sides;  /* a bit for each that has it */
    uint32_t twin;   /* the id of a path of the same file, or 0; following these ends at one for them all */
    size_t likeness; /* to the closest path that it could be paired with */
};

/* A zeroed one is empty. */
struct moved_files {
    struct string_table paths;
    VECTOR(struct source_file) files; /* by the ids of paths */
};

void moved_files_add(struct moved_files *moved, const char *path, enum side side);

/* Call it once all paths are added. */
void moved_files_pair(struct moved_files *moved);

/* A number that is equal for the paths of one file. */
uint32_t moved_files_identify(struct moved_files *moved, const char *path);
void moved_files_free(struct moved_files *moved);
