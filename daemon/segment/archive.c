#include "segment/archive.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>
#include <tar.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "segment/summary.h"

#define BLOCK_SIZE ((size_t)512)

/* Numbers are octal text. */
struct header {
    char name[100], mode[8], owner[8], group[8], size[12], time[12], checksum[8], type, link[100];
    char magic[TMAGLEN], version[TVERSLEN], unused[247];
};

_Static_assert(sizeof(struct header) == BLOCK_SIZE, "a header is one block");

static uint64_t blocks_for(uint64_t size)
{
    return (size + BLOCK_SIZE - 1) / BLOCK_SIZE;
}

static unsigned checksum_of(struct header header)
{
    unsigned sum = 0;

    memset(header.checksum, ' ', sizeof(header.checksum));
    for (size_t i = 0; i < sizeof(header); i++)
        sum += ((const uint8_t *)&header)[i];
    return sum;
}

static uint64_t read_number(const char *field, size_t size)
{
    AUTO_FREE char *text = xstrndup(field, size);

    return text[strspn(text, "01234567 ")] ? UINT64_MAX : strtoull(text, NULL, 8);
}

/* Returns 1 and the size of a member that the file holds whole, 0 at the end of the archive, or -EBADMSG. */
static int read_header(int fd, uint64_t block, struct header *header, uint64_t *size)
{
    struct stat status;

    if (fstat(fd, &status) < 0 || pread(fd, header, BLOCK_SIZE, (off_t)(block * BLOCK_SIZE)) != BLOCK_SIZE)
        return -EBADMSG;
    if (memcmp(header, &(struct header){0}, BLOCK_SIZE) == 0)
        return 0;
    *size = read_number(header->size, sizeof(header->size));
    return read_number(header->checksum, sizeof(header->checksum)) == checksum_of(*header) &&
                   *size <= (uint64_t)status.st_size - (block + 1) * BLOCK_SIZE
               ? 1
               : -EBADMSG;
}

static int open_archive(const char *path)
{
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* Call it before any segment is read: the file may be one, and closing it would drop SQLite's locks on it. */
bool archive_is_at(const char *path)
{
    AUTO_CLOSE int fd = open_archive(path);
    struct header header;

    return pread(fd, &header, BLOCK_SIZE, 0) == BLOCK_SIZE &&
           memcmp(header.magic, TMAGIC, strlen(TMAGIC)) == 0 &&
           memcmp(header.name, "SQLite format", strlen("SQLite format")) != 0;
}

int archive_list(const char *path, struct folder_listing *ret, struct error *error)
{
    AUTO_CLOSE int fd = open_archive(path);
    struct header header;
    struct stat status;
    uint64_t size = 0;
    int r;

    if (fd < 0 || fstat(fd, &status) < 0)
        return error_set(error, negative_errno(), "cannot read %s: %m", path);
    *ret = (struct folder_listing){.bytes = (uint64_t)status.st_size};
    for (uint64_t block = 0; (r = read_header(fd, block, &header, &size)) > 0;
         block += 1 + blocks_for(size)) {
        AUTO_FREE char *name = xstrndup(header.name, sizeof(header.name));

        if (header.type == REGTYPE && text_ends_with(name, SUFFIX_SEALED))
            vector_push(&ret->segments, (struct segment_files){
                                            xasprintf("%s/%" PRIu64 "/%s", path, block, text_base_name(name)),
                                            size, .sealed = true, .version = segment_version_of(&status)});
    }
    return r < 0 ? error_set(error, r, "cannot read %s: the archive is cut short or damaged", path) : 0;
}

/* Cuts the last part off a path, and returns it. */
static const char *cut_name(char *path)
{
    char *slash = strrchr(path, '/');

    if (slash)
        *slash = '\0';
    return slash ? slash + 1 : "";
}

int archive_load(const char *stem, const struct segment_query *query, struct segment *ret,
                 struct error *error)
{
    AUTO_FREE char *path = xstrdup(stem);
    struct header header;
    uint64_t block, size = 0;

    *ret = (struct segment){0};
    cut_name(path);
    if (parse_unsigned(cut_name(path), UINT32_MAX, &block) < 0)
        return error_set(error, -ENOENT, "cannot read %s: it has been deleted", stem);

    AUTO_CLOSE int fd = open_archive(path);
    if (fd < 0 || read_header(fd, block, &header, &size) <= 0)
        return error_set(error, -EIO, "cannot read %s: the archive has changed", stem);

    size_t start = (block + 1) * BLOCK_SIZE;
    uint8_t *bytes = mmap(NULL, start + size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes == MAP_FAILED)
        return error_set(error, -EIO, "cannot read %s: %m", stem);

    int r = segment_file_decode(reader_of(bytes + start, size), stem, query, ret, error);
    munmap(bytes, start + size);
    return r;
}

static void add_zeroes(struct buffer *archive, size_t count)
{
    memset(buffer_reserve(archive, count), 0, count);
    archive->size += count;
}

int archive_add(struct buffer *archive, const struct segment *segment, struct error *error)
{
    const struct segment_info *info = &segment->info;
    CLEANUP(buffer_free) struct buffer summary = {0};
    struct segment summarized = *segment;
    size_t start = archive->size + BLOCK_SIZE;

    summary_pack(segment, &summary);
    summarized.summaries.items = &summary;
    summarized.summaries.count = summary.size > 0;
    add_zeroes(archive, BLOCK_SIZE);

    int r = segment_file_encode(&summarized, archive, error);
    if (r < 0)
        return r;

    size_t size = archive->size - start;
    int64_t time =
        MAX((info->has_coverage ? info->covered_since : info->first_time) + info->wall_offset, SECOND);
    AUTO_FREE char *name =
        segment_name(info->sequence, time, (uint32_t)hash_bytes(archive->data + start, size, 0));
    struct header header = {
        .mode = "0000600", .owner = "0000000", .group = "0000000", .type = REGTYPE, .magic = TMAGIC};

    memcpy(header.version, TVERSION, TVERSLEN);
    snprintf(header.name, sizeof(header.name), "%.90s" SUFFIX_SEALED, name);
    snprintf(header.size, sizeof(header.size), "%011" PRIo32, (uint32_t)size);
    snprintf(header.time, sizeof(header.time), "%011" PRIo32, (uint32_t)(time / SECOND));
    snprintf(header.checksum, sizeof(header.checksum), "%07o", checksum_of(header) & 07777777);
    memcpy(archive->data + start - BLOCK_SIZE, &header, BLOCK_SIZE);
    add_zeroes(archive, blocks_for(size) * BLOCK_SIZE - size);
    return 0;
}

void archive_end(struct buffer *archive)
{
    add_zeroes(archive, 2 * BLOCK_SIZE);
}
