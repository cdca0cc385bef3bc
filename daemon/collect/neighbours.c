#include "collect/neighbours.h"

#include "base/memory.h"
#include "base/text.h"

#define HUGE_PAGE (2 * MIB)

void neighbours_free(struct neighbours *neighbours)
{
    free(neighbours->file_path);
    free(neighbours->copy_path);
}

static void remember(struct mmap_record *kept, char **path, const struct mmap_record *mmap)
{
    *kept = *mmap;
    replace_string(path, mmap->path);
    kept->path = *path;
}

/* A copy is in anonymous memory, or in a file of huge pages, which its maker deletes at once. */
void neighbours_deliver(struct neighbours *last, struct record record, const struct record_sink *sink)
{
    struct mmap_record *mmap = &record.mmap;
    bool is_new_file =
        mmap->inode != 0 && (mmap->inode != last->file.inode || mmap->device != last->file.device);

    if (!mmap->is_data && (mmap->inode == 0 || (is_new_file && text_ends_with(mmap->path, " (deleted)")))) {
        remember(&last->copy, &last->copy_path, mmap);
        mmap->neighbour = last->file_end && mmap->start - last->file_end <= HUGE_PAGE ? &last->file : NULL;
    } else if (mmap->inode != 0) {
        if (is_new_file)
            remember(&last->file, &last->file_path, mmap);
        last->file_end = mmap->start + mmap->size;

        /* The beginning of this file may be in the memory before. */
        if (is_new_file && last->copy.size > 0 &&
            mmap->start - (last->copy.start + last->copy.size) <= HUGE_PAGE) {
            struct record again = record;

            again.mmap = last->copy;
            again.mmap.neighbour = &last->file;
            record_deliver(sink, &again);
        }
        last->copy.size = 0;
    }
    if (!mmap->is_data)
        record_deliver(sink, &record);
}
