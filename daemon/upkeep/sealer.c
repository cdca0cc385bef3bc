#include "upkeep/sealer.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "segment/folder.h"
#include "upkeep/repack.h"

void sealer_set_aside(const char *stem, const char *suffix, const char *reason)
{
    static const char *const logs[] = {"-wal", ""};

    for (size_t i = 0; i < ARRAY_SIZE(logs); i++) {
        AUTO_FREE char *from = xasprintf("%s%s%s", stem, suffix, logs[i]);
        AUTO_FREE char *to = xasprintf("%s" SUFFIX_DAMAGED "%s", stem, logs[i]);

        (void)rename(from, to);
    }
    log_warning("%s; it is set aside as %s" SUFFIX_DAMAGED, reason, stem);
}

static bool exists(const char *stem, const char *suffix)
{
    AUTO_FREE char *path = segment_path(stem, suffix);

    return access(path, F_OK) == 0;
}

int sealer_seal(const char *folder, const char *stem, struct segment *segment, struct error *error)
{
    if (!segment_repack(segment))
        return error_set(error, -EBADMSG, "cannot seal %s" SUFFIX_OPEN ": one of its blocks is damaged",
                         stem);

    int r = segment_save(stem, SUFFIX_SEALED, segment, error);
    if (r < 0)
        return r;

    AUTO_CLOSE int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0)
        (void)fsync(fd); /* the new name must outlast a power cut before the old one goes */
    return 0;
}

static int seal_unless_empty(const char *folder, const char *stem, struct error *error)
{
    CLEANUP(segment_free) struct segment segment = {0};
    const struct segment_info *info = &segment.info;
    int r = segment_load(stem, &WHOLE_SEGMENT, &segment, error);

    if (r < 0 || (info->sample_rows == 0 && segment.problems.count == 0 && info->run == 0 &&
                  info->covered_since == info->covered_until))
        return r;
    return sealer_seal(folder, stem, &segment, error);
}

static void tidy_segment(const char *folder, const char *stem)
{
    int lock = segment_lock(stem), r = 0;
    struct error error;

    if (lock < 0)
        return;
    if (exists(stem, SUFFIX_OPEN) && !exists(stem, SUFFIX_SEALED))
        r = seal_unless_empty(folder, stem, &error);

    if (r == -EBADMSG)
        sealer_set_aside(stem, SUFFIX_OPEN, error.message);
    else if (r < 0)
        log_warning("%s; the segment stays unsealed", error.message);
    if (!exists(stem, SUFFIX_OPEN) || r == 0)
        segment_remove_open(stem);
    segment_unlock(stem, &lock);
}

void sealer_seal_folder(const char *folder)
{
    CLEANUP(folder_listing_free) struct folder_listing listing = {0};
    struct error error;

    if (folder_list(folder, &listing, &error) < 0)
        log_warning("%s", error.message);
    VECTOR_FOREACH(files, &listing.segments)
        if (files->unfinished && segment_has_own_name(files->stem))
            tidy_segment(folder, files->stem);
}
