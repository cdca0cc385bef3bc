#include "symbols/debug_files.h"

#include <libdeflate.h>
#include <limits.h>

#include "base/file.h"
#include "base/text.h"

#define DEBUG_ROOT "/usr/lib/debug"
#define MAX_CHECKSUMMED_SIZE (4 * GIB)

char *path_beside(const char *path, const char *name)
{
    int folder_length = name[0] == '/' ? 0 : (int)(text_base_name(path) - path);

    return xasprintf("%.*s%.*s", folder_length, path, PATH_MAX, name);
}

struct elf_file *debug_files_open(const struct debug_search *search, const char *path)
{
    if (!search->open || path[0] != '/' || strlen(path) >= PATH_MAX)
        return NULL;

    AUTO_CLOSE int fd = search->open(search->context, path);
    return fd < 0 ? NULL : elf_file_open(fd);
}

static char *build_id_path(struct reader build_id)
{
    char hex[2 * ELF_LONGEST_BUILD_ID + 1];

    if (build_id.size < 2 || build_id.size > ELF_LONGEST_BUILD_ID)
        return xstrdup("");
    format_hex(hex, build_id.data, build_id.size);
    return xasprintf(DEBUG_ROOT "/.build-id/%.2s/%s.debug", hex, hex + 2);
}

/* Closes file unless it has this build ID. */
static struct elf_file *verified(struct elf_file *file, struct reader build_id)
{
    if (file && elf_file_has_build_id(file, build_id))
        return file;
    elf_file_close(file);
    return NULL;
}

static struct elf_file *ask_source(const struct debug_search *search, struct reader build_id)
{
    if (!search->source.open || build_id.size == 0 || build_id.size > ELF_LONGEST_BUILD_ID)
        return NULL;

    AUTO_CLOSE int fd = search->source.open(search->source.context, build_id);
    return fd < 0 ? NULL : verified(elf_file_open(fd), build_id);
}

static bool has_checksum(const struct elf_file *file, uint32_t checksum)
{
    uint32_t sum = 0;

    if (file->size > MAX_CHECKSUMMED_SIZE)
        return false;
    for (struct reader image = reader_of(file->image, file->size); reader_left(&image) > 0;) {
        struct reader piece = reader_slice(&image, MIN(reader_left(&image), 4 * MIB));

        sum = libdeflate_crc32(sum, piece.data, piece.size);
        elf_file_release(file, piece);
    }
    return sum == checksum;
}

enum symbol_detail debug_files_detail(const struct elf_file *file)
{
    if (file && elf_file_section(file, ".debug_info"))
        return SYMBOL_WITH_LINES;
    return file && elf_file_section(file, ".symtab") ? SYMBOL_NAMED : SYMBOL_NAMELESS;
}

/* A link may lead back to the binary, or to another stripped copy of it. */
static bool adds_something(const struct elf_file *file, const struct elf_file *binary)
{
    return debug_files_detail(file) > debug_files_detail(binary);
}

static bool is_link_target(const struct elf_file *file, const struct elf_file *binary, uint32_t checksum)
{
    if (binary->build_id.size > 0 && file->build_id.size > 0)
        return elf_file_has_build_id(file, binary->build_id);
    return has_checksum(file, checksum);
}

static struct elf_file *follow_link(const struct debug_search *search, struct elf_file *binary,
                                    const char *path, char **ret_path)
{
    static const struct {
        const char *root, *subfolder;
    } places[] = {{"", ""}, {"", ".debug/"}, {DEBUG_ROOT, ""}};
    struct reader link = elf_file_read_named(binary, ".gnu_debuglink");
    const char *name = reader_string(&link);
    AUTO_FREE char *folder = path_beside(path, "");

    reader_bytes(&link, -link.position & 3);

    uint32_t checksum = reader_u32(&link);
    if (link.failed || strlen(name) > NAME_MAX || strchr(name, '/') || folder[0] != '/')
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
        AUTO_FREE char *candidate = xasprintf("%s%s%s%s", places[i].root, folder, places[i].subfolder, name);
        CLEANUP(elf_file_closep) struct elf_file *file = debug_files_open(search, candidate);

        if (file && adds_something(file, binary) && is_link_target(file, binary, checksum)) {
            *ret_path = TAKE(candidate);
            return TAKE(file);
        }
    }
    return NULL;
}

static struct elf_file *open_installed(const struct debug_search *search, struct reader build_id,
                                       char **ret_path)
{
    AUTO_FREE char *path = build_id_path(build_id);
    struct elf_file *file = verified(debug_files_open(search, path), build_id);

    *ret_path = file ? TAKE(path) : NULL;
    return file;
}

struct elf_file *debug_files_find(const struct debug_search *search, struct elf_file *binary,
                                  const char *path, char **ret_path)
{
    struct elf_file *file = open_installed(search, binary->build_id, ret_path);

    if (!file)
        file = follow_link(search, binary, path, ret_path);
    return file ? file : ask_source(search, binary->build_id);
}

struct elf_file *debug_files_find_by_id(const struct debug_search *search, struct reader build_id,
                                        char **ret_path)
{
    struct elf_file *file = open_installed(search, build_id, ret_path);

    return file ? file : ask_source(search, build_id);
}

/* Reads .debug_sup, the form that DWARF 5 gave to .gnu_debugaltlink. Both files have the checksum. */
static struct reader read_supplement(struct elf_file *file, const char **ret_name)
{
    struct reader section = elf_file_read_named(file, ".debug_sup");

    reader_bytes(&section, 3); /* the version, and which of the two files this is */
    *ret_name = reader_string(&section);
    return reader_slice(&section, reader_varint(&section));
}

static struct elf_file *open_shared(const struct debug_search *search, const char *path, struct reader id)
{
    struct elf_file *file = debug_files_open(search, path);
    const char *unused;

    if (file && file->build_id.size == 0)
        file->build_id = read_supplement(file, &unused);
    return verified(file, id);
}

struct elf_file *debug_files_find_shared(const struct debug_search *search, struct elf_file *file,
                                         const char *path)
{
    struct reader link = elf_file_read_named(file, ".gnu_debugaltlink");
    const char *name = reader_string(&link);
    struct reader id = link.failed ? read_supplement(file, &name) : reader_slice(&link, reader_left(&link));

    if (id.size == 0)
        return NULL;

    /* A relative name counts from where the debug file really is, which a symbolic link may hide. */
    const char *in_common_folder = strstr(name, "/.dwz/");
    char *candidates[] = {
        path_beside(path ? path : "", name),
        build_id_path(id),
        in_common_folder ? xasprintf(DEBUG_ROOT "%.*s", PATH_MAX, in_common_folder) : xstrdup(""),
    };
    struct elf_file *shared = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
        if (!shared)
            shared = open_shared(search, candidates[i], id);
        free(candidates[i]);
    }
    return shared ? shared : ask_source(search, id);
}
