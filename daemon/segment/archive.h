/* Several sealed segments as one file: a tar archive in the ustar format. It is read in place, and unpacking
 * it gives a store's folder. */
#pragma once

#include "segment/folder.h"

bool archive_is_at(const char *path);

/* Gives each member the stem ARCHIVE/BLOCK/NAME, where BLOCK counts the 512 bytes up to its header. No file
 * can have such a path. Fails with -EBADMSG if the archive is damaged or cut short. */
int archive_list(const char *path, struct folder_listing *ret, struct error *error);
int archive_load(const char *stem, const struct segment_query *query, struct segment *ret,
                 struct error *error);

/* These append to an archive's bytes. The same segments always give the same bytes. */
int archive_add(struct buffer *archive, const struct segment *segment, struct error *error);
void archive_end(struct buffer *archive);
