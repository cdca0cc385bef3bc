#include "upkeep/run_transfer.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "segment/catalog.h"
#include "segment/folder.h"
#include "upkeep/repack.h"

/* A copy is a .new file until all are written. Its lock keeps sealers from clearing it away. */
struct copy {
    char *stem;
    int lock;
};

struct transfer {
    const char *store;
    char *existing; /* the deepest folder on the way to the store that was there before */
    int folder;
    int64_t run, sequence;
    VECTOR(struct copy) copies;
    bool done;
};

static void step_up(char *path)
{
    size_t length = strlen(path);

    while (length > 1 && path[length - 1] == '/')
        length--;
    while (length > 0 && path[length - 1] != '/')
        length--;
    path[length] = '\0';
}

/* "" for the current folder. */
static char *existing_part(const char *store)
{
    char *path = xstrdup(store);

    while (*path && access(path, F_OK) < 0 && errno == ENOENT)
        step_up(path);
    return path;
}

int run_transfer_check(const char *store, struct error *error)
{
    AUTO_FREE char *existing = existing_part(store);
    AUTO_FREE char *folder = xasprintf("%s/", *existing ? existing : ".");

    if (access(folder, W_OK | X_OK) < 0)
        return error_set(error, -EIO, "cannot write the store %s: %m", store);
    return 0;
}

static void transfer_end(struct transfer *transfer)
{
    AUTO_FREE char *path = xstrdup(transfer->store);

    VECTOR_FOREACH(copy, &transfer->copies) {
        if (!transfer->done) {
            segment_remove_file(copy->stem, SUFFIX_NEW);
            segment_remove_file(copy->stem, SUFFIX_SEALED);
        }
        segment_unlock(copy->stem, &copy->lock);
        free(copy->stem);
    }
    for (; !transfer->done && strlen(path) > strlen(transfer->existing); step_up(path))
        (void)rmdir(path);
    vector_free(&transfer->copies);
    closep(&transfer->folder);
    free(transfer->existing);
}

static int take_numbers(struct transfer *transfer, struct error *error)
{
    CLEANUP(catalog_closep) struct catalog *catalog = NULL;
    CLEANUP(segment_list_free) segment_list segments = {0};

    transfer->folder = folder_lock(transfer->store, error);

    int r = transfer->folder < 0 ? transfer->folder : catalog_open(transfer->store, &catalog, error);
    if (r == 0)
        r = catalog_list(catalog, &segments, error);
    segment_list_numbers(&segments, &transfer->sequence, &transfer->run);
    return r;
}

static int copy_segment(struct transfer *transfer, const char *original, struct error *error)
{
    CLEANUP(segment_free) struct segment segment = {0};
    int r = segment_load(original, &WHOLE_SEGMENT, &segment, error);

    if (r < 0)
        return r;
    if (!segment_repack(&segment))
        return error_set(error, -EBADMSG, "cannot seal %s: one of its blocks is damaged", original);
    segment.info.run = transfer->run;
    segment.info.sequence = ++transfer->sequence;

    char *stem = segment_new_stem(transfer->store, segment.info.sequence, clock_wall());
    AUTO_FREE char *path = segment_path(stem, SUFFIX_NEW);
    int lock = segment_lock(stem);

    vector_push(&transfer->copies, (struct copy){stem, lock});
    if (lock < 0)
        return error_set(error, -EIO, "cannot create %s: %s", path, strerror(-lock));
    return segment_save(stem, SUFFIX_NEW, &segment, error);
}

static int publish(struct transfer *transfer, struct error *error)
{
    VECTOR_FOREACH(copy, &transfer->copies) {
        AUTO_FREE char *from = segment_path(copy->stem, SUFFIX_NEW),
                       *to = segment_path(copy->stem, SUFFIX_SEALED);

        if (rename(from, to) < 0)
            return error_set(error, -EIO, "cannot write %s: %m", to);
    }
    (void)fsync(transfer->folder);
    transfer->done = true;
    return 0;
}

int run_transfer(const char *scratch, const char *store, bool (*proceed)(void *context), void *context,
                 uint32_t *ret_run, struct error *error)
{
    CLEANUP(transfer_end) struct transfer transfer = {store, existing_part(store), .folder = -1};
    CLEANUP(folder_listing_free) struct folder_listing listing = {0};
    int r = folder_list(scratch, &listing, error);

    if (r == 0)
        r = take_numbers(&transfer, error);
    for (size_t i = 0; r == 0 && i < listing.segments.count; i++) {
        r = copy_segment(&transfer, listing.segments.items[i].stem, error);
        if (r == 0 && !proceed(context))
            r = error_set(error, -ECANCELED, "the import was interrupted");
    }
    *ret_run = (uint32_t)transfer.run;
    return r < 0 ? r : publish(&transfer, error);
}
