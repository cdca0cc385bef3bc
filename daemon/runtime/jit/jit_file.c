#include "runtime/jit/jit_file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "host/relay.h"
#include "model/symbol.h"
#include "runtime/jit/perf_map.h"

/* Also the longest line, and the most that is read of one function's line numbers. */
#define CHUNK_SIZE (256 * KIB)
#define MARK_SIZE KIB

/* Files are stamped by a clock that moves only at the kernel's tick. */
#define STAMP_LAG (20 * MILLISECOND)

/* A snapshot counts as whole once nothing has been added for this long. */
#define SNAPSHOT_PAUSE (100 * MILLISECOND)

/* Records of other kinds, or of other threads, can come between a function's lines and its load. */
#define MAX_RECORDS_BETWEEN 16

void jit_file_init(struct jit_file *file, enum jit_format format, int64_t born)
{
    *file = (struct jit_file){.format = format, .fd = -1, .born = born, .ended = INT64_MAX};
}

void jit_file_free(struct jit_file *file)
{
    closep(&file->fd);
    code_index_free(&file->index);
    file->size = 0;
}

void jit_file_attach(struct jit_file *file, int fd)
{
    closep(&file->fd);
    file->fd = fd;
    file->is_relayed = is_relay(fd);
    file->is_new = true;
    file->unlinked = file->abandoned = false;
    file->size = file->position;
}

/* The file is never mapped, because its owner could truncate it. */
static struct reader read_at(const struct jit_file *file, uint64_t offset, size_t size, struct buffer *buffer)
{
    ssize_t count = (file->is_relayed ? relay_read : pread)(file->fd, buffer_reserve(buffer, size + 1), size,
                                                            (off_t)offset);

    return reader_of(buffer->data, (size_t)MAX(count, 0));
}

static uint32_t hash_name(const char *name, size_t size)
{
    return (uint32_t)hash_bytes(name, MIN(size, SYMBOL_MAX_NAME), 0) ?: 1;
}

static uint64_t mark_of(const struct jit_file *file)
{
    CLEANUP(buffer_free) struct buffer buffer = {0};
    size_t size = MIN(file->position, MARK_SIZE);
    struct reader bytes = read_at(file, 0, size, &buffer);
    uint64_t hash = hash_bytes(bytes.data, bytes.size, 0);

    bytes = read_at(file, file->position - size, size, &buffer);
    return hash_bytes(bytes.data, bytes.size, hash);
}

static bool was_rewritten(const struct jit_file *file, uint64_t size)
{
    if (file->is_new || size < file->position)
        return true;
    if (file->format == JIT_SNAPSHOTS && file->complete == file->latest)
        return true;
    if (file->format == JIT_DUMP || file->position == 0)
        return false;
    return (file->stale && size == file->position) || mark_of(file) != file->mark;
}

static void take_change(struct jit_file *file, uint64_t size, int64_t written, int64_t now)
{
    bool stale = file->format != JIT_RECORDED && written + STAMP_LAG < file->born;
    bool rewritten = was_rewritten(file, size);

    file->earliest = file->format == JIT_SNAPSHOTS ? file->complete : file->looked;
    file->latest = written + STAMP_LAG < file->looked ? now : MIN(written + STAMP_LAG, now);

    /* The stamp is the last line's, unless it is that of a write that has only begun. */
    file->last_line_earliest = file->format == JIT_PERF_MAP && written + STAMP_LAG < now
                                   ? MAX(written, file->earliest)
                                   : file->earliest;
    if (file->format == JIT_RECORDED)
        file->latest = INT64_MAX;

    if (rewritten) {
        if (file->index.entries.count > file->index.withdrawn)
            code_index_withdraw(&file->index, file->latest);
        file->position = 0;
    }
    file->is_new = false;
    file->size = size;
    file->stale = stale;
    if (stale) {
        /* Some runtimes append to what they find. */
        file->position = size;
        file->mark = mark_of(file);
    }
}

static void note_progress(struct jit_file *file)
{
    if (jit_file_is_behind(file))
        return;
    if (file->format == JIT_RECORDED)
        file->complete = INT64_MAX;
    else if (file->format == JIT_PERF_MAP || (file->format == JIT_DUMP && !file->header.has_times))
        file->complete = file->looked;
    else if (file->format == JIT_SNAPSHOTS && file->looked - file->latest > SNAPSHOT_PAUSE &&
             file->index.entries.count > file->index.withdrawn && file->complete < file->latest) {
        file->complete = file->latest;
        file->changed = true;
    }
}

void jit_file_look(struct jit_file *file)
{
    int64_t before = clock_monotonic();
    struct stat status;

    if (jit_file_is_behind(file))
        return;
    if (file->fd >= 0) {
        if ((file->is_relayed ? relay_stat : fstat)(file->fd, &status) < 0)
            return;

        int64_t modified =
            MIN(MAX(status.st_mtim.tv_sec, 0), INT64_MAX / SECOND / 2) * SECOND + status.st_mtim.tv_nsec;

        file->unlinked = status.st_nlink == 0;
        if (file->is_new || modified != file->modified || (uint64_t)status.st_size > file->size) {
            int64_t written = modified - clock_wall_offset(), now = clock_monotonic();

            /* A clock that was set back, or another machine's, makes stamps in the future. */
            if (written <= file->ended || written > now)
                take_change(file, (uint64_t)status.st_size, MIN(written, now), now);
            file->modified = modified;
        }
    }
    file->looked = before;
    note_progress(file);
}

static void add_piece(struct jit_file *file, const struct code_piece *piece)
{
    if (piece->size > 0 && !code_index_add(&file->index, piece))
        file->malformed++;
}

static void abandon(struct jit_file *file)
{
    file->malformed++;
    file->abandoned = true;

    /* What cannot be read may replace anything. */
    code_index_withdraw(&file->index, file->earliest);
}

/* Returns how many bytes it has used. */
static size_t index_lines(struct jit_file *file, struct reader bytes)
{
    for (;;) {
        uint64_t offset = file->position + bytes.position;
        struct perf_map_line line;
        int r = perf_map_parse_line(&bytes, &line);
        bool is_last = file->position + bytes.position == file->size;

        if (r == -EAGAIN)
            return bytes.position;
        if (r < 0)
            file->malformed++;
        if (r > 0)
            add_piece(file, &(struct code_piece){
                                line.start, line.size, offset, hash_name(line.name, line.name_size),
                                is_last ? file->last_line_earliest : file->earliest, file->latest});
    }
}

static void index_record(struct jit_file *file, const struct jitdump_record *record, uint64_t offset)
{
    struct code_piece piece = {record->address, record->code_size, offset, 0, file->earliest, file->latest};
    struct code_piece old;

    /* Not every writer uses the monotonic clock. */
    if (record->time > (uint64_t)file->latest + SECOND || (int64_t)record->time + SECOND < file->born)
        file->header.has_times = false;
    if (file->header.has_times)
        piece.earliest = piece.latest = file->complete = (int64_t)record->time;

    if (record->type == JITDUMP_LINES) {
        file->lines_offset = offset;
        file->lines_address = record->address;
    } else if (record->type == JITDUMP_LOAD) {
        if (file->lines_offset && file->lines_address == record->address)
            piece.offset = file->lines_offset;
        file->lines_offset = 0;
        piece.name_hash = *record->name ? hash_name(record->name, strlen(record->name)) : 0;
        add_piece(file, &piece);
    } else if (record->type == JITDUMP_MOVE) {
        if (code_index_find(&file->index, record->old_address, INT64_MAX, INT64_MAX, &old) == CODE_CERTAIN) {
            add_piece(file, &(struct code_piece){old.start, old.size, 0, 0, piece.earliest, piece.latest});
            piece.offset = old.offset;
            piece.name_hash = old.name_hash;
        }
        add_piece(file, &piece);
    }
}

static size_t index_records(struct jit_file *file, struct reader bytes)
{
    size_t used = 0;

    if (file->position == 0) {
        int r = jitdump_parse_header(bytes, &file->header);

        if (r == -EBADMSG)
            abandon(file);
        return r == 0 && file->header.size <= file->size ? file->header.size : 0;
    }
    while (used < bytes.size) {
        struct jitdump_record record;
        int r = jitdump_parse_record(reader_of(bytes.data + used, bytes.size - used), &record);

        if (r == -EAGAIN || record.size > file->size - file->position - used)
            break;
        if (record.size == 0) {
            abandon(file);
            break;
        }
        if (r == 0)
            index_record(file, &record, file->position + used);
        else
            file->malformed++;
        used += record.size;
    }
    return used;
}

bool jit_file_read(struct jit_file *file)
{
    CLEANUP(buffer_free) struct buffer buffer = {0};
    struct reader bytes =
        read_at(file, file->position, MIN(file->size - file->position, CHUNK_SIZE), &buffer);
    size_t used = file->format == JIT_DUMP ? index_records(file, bytes) : index_lines(file, bytes);

    file->position += used;
    if (used > 0) {
        file->changed = true;
        if (file->format != JIT_DUMP)
            file->mark = mark_of(file);
    } else if (bytes.size == CHUNK_SIZE && file->format != JIT_DUMP) {
        abandon(file);
    } else if (bytes.size == 0 && file->is_relayed) {
        /* There was no answer, so the last look is taken back. */
        file->size = file->position;
        file->looked = file->earliest;
        return false;
    } else {
        file->size = file->position; /* the rest is half written */
    }
    note_progress(file);
    return used > 0;
}

static bool read_line_label(const struct jit_file *file, const struct code_piece *piece, struct arena *text,
                            struct code_label *ret)
{
    CLEANUP(buffer_free) struct buffer buffer = {0};
    struct reader bytes = read_at(file, piece->offset, SYMBOL_MAX_NAME + 128, &buffer);
    struct perf_map_line line;

    buffer.data[bytes.size++] = '\n'; /* cuts a name that is too long */
    if (perf_map_parse_line(&bytes, &line) <= 0 || line.start != piece->start)
        return false;
    ret->name = arena_copy(text, line.name, MIN(line.name_size, SYMBOL_MAX_NAME));
    return true;
}

static int read_record(const struct jit_file *file, uint64_t offset, struct buffer *buffer,
                       struct jitdump_record *ret)
{
    int r = jitdump_parse_record(read_at(file, offset, KIB, buffer), ret);

    if (ret->size > KIB && (r == -EAGAIN || ret->type == JITDUMP_LINES))
        r = jitdump_parse_record(read_at(file, offset, MIN(ret->size, CHUNK_SIZE), buffer), ret);
    return r;
}

static bool read_record_label(const struct jit_file *file, const struct code_piece *piece, uint64_t address,
                              struct arena *text, struct code_label *ret)
{
    CLEANUP(buffer_free) struct buffer buffer = {0};
    struct jitdump_record record;
    uint64_t offset = piece->offset;

    for (int i = 0; i < MAX_RECORDS_BETWEEN && read_record(file, offset, &buffer, &record) == 0; i++) {
        if (record.type == JITDUMP_LOAD) {
            ret->name = arena_copy(text, record.name, strnlen(record.name, SYMBOL_MAX_NAME));
            return true;
        }
        if (record.type == JITDUMP_LINES) {
            /* The lines are of where the code was loaded, which it may have left. */
            uint64_t original = address - piece->start + record.address + file->header.line_bias;
            const char *source;

            ret->line = jitdump_find_line(record.lines, original, &source);
            ret->file = source ? arena_copy(text, source, strnlen(source, SYMBOL_MAX_NAME)) : NULL;
        }
        offset += record.size;
    }
    return false;
}

bool jit_file_label(const struct jit_file *file, const struct code_piece *piece, uint64_t address,
                    struct arena *text, struct code_label *ret)
{
    *ret = (struct code_label){.start = piece->start, .size = piece->size};
    if (!(file->format == JIT_DUMP ? read_record_label(file, piece, address, text, ret)
                                   : read_line_label(file, piece, text, ret)))
        return false;

    uint64_t identity[] = {piece->name_hash, piece->start, piece->size, ret->line};
    ret->hash = (uint32_t)hash_bytes(identity, sizeof(identity), 0) ?: 1;
    return hash_name(ret->name, strlen(ret->name)) == piece->name_hash;
}
