#include "import/recorded_files.h"

#include "base/hash.h"
#include "base/text.h"

#define DELETED " (deleted)"

struct recorded_file {
    struct binary_finder finder;
    struct recorded_files *files;
    struct binary *binary;
    const char *recorded_path;
    uint64_t inode;
    bool is_32_bit_vdso;
};

void recorded_files_free(struct recorded_files *files)
{
    HASH_MAP_FOREACH(entry, &files->files)
        binary_release(((struct recorded_file *)entry->pointer)->binary);
    hash_map_free(&files->files);
    hash_map_free(&files->build_ids);
    arena_free(&files->arena);
}

void recorded_files_identify(struct recorded_files *files, const struct mmap_record *mmap)
{
    char *hex = arena_allocate(&files->arena, 2 * mmap->build_id_size + 1);

    format_hex(hex, mmap->build_id, mmap->build_id_size);
    hash_map_put(&files->build_ids, hash_text(mmap->path, 0))->pointer = hex;
}

const char *recorded_files_build_id(const struct recorded_files *files, const char *path)
{
    return hash_map_pointer(&files->build_ids, hash_text(path, 0)) ?: "";
}

static int find_file(struct binary_finder *finder, struct binary *binary)
{
    struct recorded_file *file = (struct recorded_file *)finder;
    struct recorded_files *files = file->files;

    if (!*binary->build_id)
        text_copy(binary->build_id, sizeof(binary->build_id),
                  recorded_files_build_id(files, file->recorded_path));
    if (file->is_32_bit_vdso && !*binary->build_id)
        return -1;

    int fd = file_search_binary(files->search, binary->path, binary->build_id, file->inode);
    if (fd < 0 && binary->path[0] == '/' && files->missing++ == 0)
        files->first_missing = binary->path;
    return fd;
}

struct binary *recorded_files_find(struct recorded_files *files, const struct mmap_record *mmap)
{
    bool is_32_bit_vdso = text_equal(mmap->path, "[vdso]") && mmap->start <= UINT32_MAX;
    char build_id[2 * LONGEST_BUILD_ID + 1];

    format_hex(build_id, mmap->build_id, mmap->build_id_size);

    uint64_t key = hash_text(mmap->path, hash_text(build_id, mmap->inode + is_32_bit_vdso));
    struct recorded_file *file = hash_map_pointer(&files->files, key);
    if (file)
        return file->binary;

    size_t length = strlen(mmap->path);
    AUTO_FREE char *path =
        xstrndup(mmap->path, length - (text_ends_with(mmap->path, DELETED) ? strlen(DELETED) : 0));

    file = ARENA_NEW(&files->arena, struct recorded_file);
    *file = (struct recorded_file){{find_file},
                                   files,
                                   binary_of_finder(path, &file->finder),
                                   arena_copy(&files->arena, mmap->path, length),
                                   mmap->inode,
                                   is_32_bit_vdso};
    text_copy(file->binary->build_id, sizeof(file->binary->build_id), build_id);
    hash_map_put(&files->files, key)->pointer = file;
    return file->binary;
}
