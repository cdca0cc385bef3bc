#include "segment/database_image.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

#if SQLITE_VERSION_NUMBER >= 3036000

bool database_image_load(sqlite3 *database, struct reader bytes)
{
    return sqlite3_deserialize(database, "main", (uint8_t *)bytes.data, (int64_t)bytes.size,
                               (int64_t)bytes.size, SQLITE_DESERIALIZE_READONLY) == SQLITE_OK;
}

bool database_image_save(sqlite3 *database, struct buffer *bytes)
{
    sqlite3_int64 size = 0;
    uint8_t *image = sqlite3_serialize(database, "main", &size, 0);
    bool is_made = image;

    if (is_made)
        buffer_add(bytes, image, (size_t)size);
    sqlite3_free(image);
    return is_made;
}

#else

static bool copy_pages(sqlite3 *to, sqlite3 *from)
{
    sqlite3_backup *backup = sqlite3_backup_init(to, "main", from, "main");
    bool is_done = backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE;

    return sqlite3_backup_finish(backup) == SQLITE_OK && is_done;
}

/* Loads from contents, or if saved is not NULL, saves to that. */
static bool copy_through_file(sqlite3 *database, struct reader contents, struct buffer *saved)
{
    AUTO_FREE char *path = xasprintf("%s/perfconv-segment-XXXXXX", file_scratch_folder());
    AUTO_CLOSE int fd = mkostemp(path, O_CLOEXEC);
    sqlite3 *file = NULL;

    if (fd < 0)
        return false;

    bool good = file_write_all(fd, contents.data, contents.size) == 0 &&
                sqlite3_open_v2(path, &file, SQLITE_OPEN_READWRITE, NULL) == SQLITE_OK &&
                (saved ? sqlite3_exec(file, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", NULL, NULL,
                                      NULL) == SQLITE_OK &&
                             copy_pages(file, database)
                       : copy_pages(database, file));
    sqlite3_close(file);
    unlink(path);
    return good && (!saved || file_read_all(fd, SIZE_MAX / 2, saved) == 0);
}

bool database_image_load(sqlite3 *database, struct reader bytes)
{
    return copy_through_file(database, bytes, NULL);
}

bool database_image_save(sqlite3 *database, struct buffer *bytes)
{
    return copy_through_file(database, (struct reader){0}, bytes);
}

#endif
