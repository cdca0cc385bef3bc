#include "segment/head_index.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash.h"
#include "base/reader.h"
#include "segment/segment_file.h"

#define INDEX_NAME ".index"
#define FEWEST_HEADS 16
#define LARGEST_INDEX (64 * MIB)

/* The seed makes the index of another format look damaged. */
static uint64_t checksum(const void *data, size_t size)
{
    return hash_bytes(data, size, (uint64_t)SEGMENT_FORMAT_VERSION << 32 | sizeof(struct segment_info));
}

static bool decode_head(struct reader *reader, struct indexed_head *head)
{
    head->name = reader_string(reader);
    head->version = reader_u64(reader);
    reader_copy(reader, &head->info, sizeof(head->info));
    SEGMENT_INFO_FOREACH_TEXT(text, &head->info)
        *text = reader_string(reader);
    return !reader->failed && segment_is_consistent(&(struct segment){.info = head->info});
}

void head_index_load(const char *folder, struct head_index *ret)
{
    AUTO_FREE char *path = xasprintf("%s/" INDEX_NAME, folder);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    struct indexed_head head;

    *ret = (struct head_index){0};
    if (fd < 0 || file_read_all(fd, LARGEST_INDEX, &ret->bytes) < 0)
        return;

    struct reader reader = reader_of(ret->bytes.data, ret->bytes.size);
    uint64_t expected = reader_u64(&reader);
    if (reader.failed || expected != checksum(reader.data + reader.position, reader_left(&reader)))
        return;
    while (reader_left(&reader) > 0 && decode_head(&reader, &head))
        vector_push(&ret->heads, head);
}

static void add_string(struct buffer *out, const char *text)
{
    buffer_add(out, text, strlen(text) + 1);
}

static void encode(const struct head_index *index, struct buffer *out)
{
    uint64_t sum = 0;

    buffer_add(out, &sum, sizeof(sum));
    VECTOR_FOREACH(head, &index->heads) {
        struct segment_info numbers = head->info;

        SEGMENT_INFO_FOREACH_TEXT(text, &numbers)
            *text = NULL;
        add_string(out, head->name);
        buffer_add_little_endian(out, head->version, sizeof(head->version));
        buffer_add(out, &numbers, sizeof(numbers));
        SEGMENT_INFO_FOREACH_TEXT(text, &head->info)
            add_string(out, *text);
    }
    sum = checksum(out->data + sizeof(sum), out->size - sizeof(sum));
    memcpy(out->data, &sum, sizeof(sum));
}

/* Two writers at once could mix their bytes, which the checksum would show. */
void head_index_save(const char *folder, const struct head_index *index)
{
    AUTO_FREE char *path = xasprintf("%s/" INDEX_NAME, folder), *temporary = xasprintf("%s.new", path);
    CLEANUP(buffer_free) struct buffer bytes = {0};

    if (index->heads.count < FEWEST_HEADS) {
        (void)unlink(path);
        return;
    }
    encode(index, &bytes);

    AUTO_CLOSE int fd = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (fd >= 0 && (file_write_all(fd, bytes.data, bytes.size) < 0 || rename(temporary, path) < 0))
        (void)unlink(temporary);
}

void head_index_free(struct head_index *index)
{
    vector_free(&index->heads);
    buffer_free(&index->bytes);
}
