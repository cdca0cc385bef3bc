#include "symbols/brought_files.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "protocol/protocol.h"
#include "symbols/debug_cache.h"
#include "symbols/debug_files.h"

struct brought_files {
    const char *_Atomic folder;
    char *temporary;
    pthread_mutex_t lock; /* one piece at a time, so that two files cannot be given the same room */
};

struct brought_files *brought_files_create(const char *folder)
{
    struct brought_files *files = NEW(struct brought_files);

    files->folder = folder;
    pthread_mutex_init(&files->lock, NULL);
    return files;
}

void brought_files_destroy(struct brought_files *files)
{
    if (!files)
        return;
    if (files->temporary) {
        debug_cache_trim(files->temporary, 0);
        (void)rmdir(files->temporary);
    }
    free(files->temporary);
    free(files);
}

const char *brought_files_folder(struct brought_files *files)
{
    return files->folder;
}

bool is_build_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef");

    return !text[length] && length >= 4 && length <= 2 * LONGEST_BUILD_ID && length % 2 == 0;
}

static int make_folder(struct brought_files *files, struct error *error)
{
    int r = files->folder ? file_make_folder(files->folder, 0700) : 0;

    if (r < 0)
        return error_set(error, -EIO, "cannot create %s: %s", files->folder, strerror(-r));
    if (!files->folder && (r = file_make_temporary_folder(&files->temporary, error)) == 0)
        files->folder = files->temporary;
    return r;
}

/* The file has its whole size at once, so that it counts against the budget while it is on its way. */
static int begin_file(const char *folder, const char *path, uint64_t size)
{
    int r = file_make_folder(folder, 0700);
    AUTO_CLOSE int fd = r < 0 ? -1 : open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);

    return r < 0 ? r : fd < 0 || ftruncate(fd, (off_t)size) < 0 ? negative_errno() : take_fd(&fd);
}

static enum symbol_detail detail_at(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    CLEANUP(elf_file_closep) struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd);

    return debug_files_detail(file);
}

static int finish_file(int fd, const char *folder, const char *path, const char *build_id,
                       struct error *error)
{
    CLEANUP(elf_file_closep) struct elf_file *file = elf_file_open(fd);
    char found[2 * LONGEST_BUILD_ID + 1] = "";

    if (!file)
        return error_set(error, -EINVAL, "it is not a little-endian ELF file");
    format_hex(found, file->build_id.data, MIN(file->build_id.size, LONGEST_BUILD_ID));
    if (!text_equal(found, build_id))
        return error_set(error, -EINVAL, "it is of another build: its build ID is '%s', not %s", found,
                         build_id);

    /* What dwz shares between files may be strings alone. */
    enum symbol_detail detail = debug_files_detail(file);
    bool has_dwarf = detail == SYMBOL_WITH_LINES || elf_file_section(file, ".debug_str");
    AUTO_FREE char *place = xasprintf("%s/%s", folder, has_dwarf ? CACHED_DEBUG_FILE : CACHED_WITHOUT_DWARF);
    if (detail < detail_at(place) ? unlink(path) < 0 : (fsync(fd) < 0 || rename(path, place) < 0))
        return error_set(error, -EIO, "cannot write %s: %m", place);
    return 0;
}

static int write_piece(const char *folder, const char *path, const struct file_piece *piece,
                       struct error *error)
{
    AUTO_CLOSE int fd = piece->offset == 0 ? begin_file(folder, path, piece->file_size)
                                           : open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW);
    struct stat status;

    if (piece->offset > 0 &&
        (fd < 0 || fstat(fd, &status) < 0 || (uint64_t)status.st_size != piece->file_size))
        return error_set(error, -EINVAL, "the earlier pieces of the file are not here; send it again");

    int r = fd < 0 ? fd
            : lseek(fd, (off_t)piece->offset, SEEK_SET) < 0
                ? negative_errno()
                : file_write_all(fd, piece->bytes.data, piece->bytes.size);
    if (r < 0)
        return error_set(error, -EIO, "cannot write %s: %s", path, strerror(-r));
    if (piece->offset + piece->bytes.size < piece->file_size)
        return 0;
    return finish_file(fd, folder, path, piece->build_id, error);
}

static int receive(const char *cache, const struct file_piece *piece, uint64_t room, struct error *error)
{
    AUTO_FREE char *folder = xasprintf("%s/%s", cache, piece->build_id);
    AUTO_FREE char *path = xasprintf("%s/incoming-%" PRIu64, folder, piece->upload);

    if (piece->offset == 0)
        debug_cache_trim(cache, room - piece->file_size);

    int r = write_piece(folder, path, piece, error);
    if (r < 0) {
        (void)unlink(path);
        (void)rmdir(folder);
    }
    return r;
}

int brought_files_receive(struct brought_files *files, const struct file_piece *piece, struct error *error)
{
    uint64_t room = debug_cache_room();

    if (!is_build_id(piece->build_id))
        return error_set(error, -EINVAL, "'%.80s' is not a build ID in lower-case hex", piece->build_id);
    if (piece->bytes.size == 0 || piece->offset > piece->file_size ||
        piece->bytes.size > piece->file_size - piece->offset)
        return error_set(error, -EINVAL, "the body is empty, or reaches beyond the size of the file");
    if (piece->file_size > room)
        return error_set(error, -E2BIG,
                         "it has %s, and the daemon has room for %s of such files; compress it with objcopy "
                         "--compress-debug-sections, or install it under /usr/lib/debug/.build-id",
                         format_size(piece->file_size).text, format_size(room).text);

    pthread_mutex_lock(&files->lock);
    int r = make_folder(files, error);
    if (r == 0)
        r = receive(files->folder, piece, room, error);
    pthread_mutex_unlock(&files->lock);
    return r;
}
