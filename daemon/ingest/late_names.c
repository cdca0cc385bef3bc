#include "ingest/late_names.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/text.h"
#include "ingest/namer.h"
#include "ingest/recovery.h"
#include "segment/archive.h"
#include "upkeep/repack.h"
#include "upkeep/sealer.h"

#define SYMBOL_MEMORY (256 * MIB)
#define MOST_OPEN_BINARIES 256
#define LOCK_PATIENCE (30 * SECOND)
#define PAUSE (20 * MILLISECOND)
#define MOST_NOTES 8

struct late_names {
    struct late_names_options options;
    struct symbolizer *symbolizer;
    struct hash_map binaries; /* by a hash of their rows */
    size_t passed_over;
};

static atomic_bool is_under_way;

static int await_source(void *context, struct reader build_id)
{
    const struct late_names_options *options = context;
    int fd;

    while ((fd = options->source.open(options->source.context, build_id)) == -EINPROGRESS &&
           !*options->cancelled)
        usleep(PAUSE / MICROSECOND);
    return fd;
}

int late_names_create(const struct late_names_options *options, struct late_names **ret, struct error *error)
{
    if (atomic_exchange(&is_under_way, true))
        return error_set(error, -EBUSY, "another symbolize is under way; try again when it has ended");

    struct late_names *names = *ret = NEW(struct late_names);
    names->options = *options;
    names->symbolizer = symbolizer_create(&(struct symbolizer_options){
        .memory = SYMBOL_MEMORY,
        .source = {options->source.open ? await_source : NULL, &names->options},
        .cache = options->cache,
        .is_late = true,
    });
    return 0;
}

static void close_binaries(struct late_names *names)
{
    HASH_MAP_FOREACH(entry, &names->binaries) {
        ((struct binary *)entry->pointer)->retired = true;
        binary_release(entry->pointer);
    }
    hash_map_free(&names->binaries);
    symbolizer_trim(names->symbolizer);
}

void late_names_destroy(struct late_names *names)
{
    if (!names)
        return;
    close_binaries(names);
    symbolizer_destroy(names->symbolizer);
    free(names);
    is_under_way = false;
}

static bool is_wanted(const struct late_names *names, const struct binary_row *row)
{
    VECTOR_FOREACH(build_id, names->options.build_ids)
        if (text_equal(*build_id, row->build_id))
            return late_names_can_name(row);
    return names->options.build_ids->count == 0 && late_names_can_name(row);
}

/* Valid until the next call. */
static struct binary *binary_of_row(struct late_names *names, const struct binary_row *row)
{
    uint64_t key = hash_text(row->path, hash_text(row->build_id, (uint64_t)row->fingerprint));
    struct binary *binary = hash_map_pointer(&names->binaries, key);

    if (binary)
        return binary;
    if (names->binaries.count >= MOST_OPEN_BINARIES)
        close_binaries(names);
    binary = hash_map_put(&names->binaries, key)->pointer = recovery_reopen_binary(row);
    if (!binary->image)
        binary->file_identity = key; /* so that the watchdog sees a lookup that hangs */
    return binary;
}

struct binary *late_names_find_binary(struct late_names *names, const char *path, const char *build_id)
{
    struct binary_row row = {.path = path, .build_id = build_id, .address_kind = ADDRESS_VIRTUAL};
    struct symbol unused;

    if (!is_wanted(names, &row))
        return NULL;

    struct binary *binary = binary_of_row(names, &row);
    late_names_look_up(names, &(struct frame){binary, .address = 0}, &unused);
    return unused.problem == PROBLEM_FILE_UNAVAILABLE ? NULL : binary;
}

void late_names_look_up(struct late_names *names, const struct frame *frame, struct symbol *ret)
{
    symbolizer_find(names->symbolizer, frame, ret);
}

/* The functions of scripts have all that there is to know. */
static enum symbol_detail stored_detail(const struct dictionary *dictionary,
                                        const struct location_entry *location)
{
    if (location->line_count == 0)
        return SYMBOL_NAMELESS;

    const struct line_entry *lines = &dictionary->lines.items[location->first_line];
    const struct function_entry *real =
        &dictionary->functions.items[lines[location->line_count - 1].function];
    return real->kind != CODE_NATIVE
               ? SYMBOL_WITH_LINES
               : symbol_detail_from(real->name > 0, location->line_count, lines[0].number, real->line);
}

/* Thinning drops locations and keeps their counts, so those cannot simply be lowered by what was named. */
static void recount_problems(struct segment *segment, const u64_vector *nameless, bool overload_is_over)
{
    const char *overload = problem_describe(PROBLEM_NAMING_OVERLOAD)->name;
    size_t kept = 0;

    VECTOR_FOREACH(row, &segment->problems) {
        uint64_t left = 0;
        bool is_of_binary = false;

        if (problem_describe(problem_from_name(row->name))->kind == PROBLEM_KIND_UNNAMED)
            VECTOR_FOREACH(binary, &segment->binaries)
                if (text_equal(binary->path, row->subject)) {
                    is_of_binary = true;
                    left += nameless->items[binary->id];
                }
        if (is_of_binary || (overload_is_over && text_equal(row->name, overload)))
            row->count = MIN(row->count, (int64_t)left);
        if (row->count != 0)
            segment->problems.items[kept++] = *row;
    }
    segment->problems.count = kept;
}

/* Returns 1 if a location has gained, 0 if none has, or a negative errno value. */
static int name_segment(struct late_names *names, struct segment *segment, const char *stem,
                        struct error *error)
{
    CLEANUP(dictionary_free) struct dictionary dictionary = {0};
    CLEANUP(u64_vector_free) u64_vector nameless = {0}; /* by binary */
    struct frame frame = {0};
    uint32_t current = 0;
    bool has_gained = false, has_nameless = false;

    if (!dictionary_unpack(segment, &dictionary))
        return error_set(error, -EBADMSG, "cannot read the segment %s: one of its blocks is damaged", stem);

    struct namer *namer = namer_create_after(&dictionary);
    vector_at(&nameless, segment->binaries.count);
    for (uint32_t id = 1; id < dictionary.locations.count && !*names->options.cancelled; id++) {
        const struct location_entry *location = &dictionary.locations.items[id];
        const struct binary_row *row = &segment->binaries.items[location->binary - 1];
        enum symbol_detail before = stored_detail(&dictionary, location), after = before;

        if (before < SYMBOL_WITH_LINES && location->binary != current) {
            current = location->binary;
            frame.binary = is_wanted(names, row) ? binary_of_row(names, row) : NULL;
        }
        if (before < SYMBOL_WITH_LINES && frame.binary) {
            frame.address = location->address;
            after = namer_improve(namer, names->symbolizer, id, &frame, before, segment);
            name_gains_count(names->options.gains, &frame, before, after);
        }
        has_gained |= after > before;
        has_nameless |= after == SYMBOL_NAMELESS && row->address_kind != ADDRESS_NONE;
        nameless.items[location->binary] += after == SYMBOL_NAMELESS;
    }
    namer_flush(namer, segment);
    namer_destroy(namer);
    if (*names->options.cancelled)
        return error_set(error, -ECANCELED, "symbolize was cancelled");
    recount_problems(segment, &nameless, !has_nameless);
    return has_gained;
}

static int take_lock(const struct late_names *names, const char *stem, int64_t patience)
{
    int64_t end = clock_monotonic() + patience;
    int lock;

    while ((lock = segment_lock(stem)) == -EWOULDBLOCK && clock_monotonic() < end &&
           !*names->options.cancelled)
        usleep(PAUSE / MICROSECOND);
    return lock;
}

/* A file that a person has named keeps its whole name as the stem, so that its lock and its new copy are no
 * other file of theirs. */
static char *stem_to_lock(const struct segment_entry *entry)
{
    if (entry->sealed)
        return segment_path(entry->stem, segment_has_own_name(entry->stem) ? "" : SUFFIX_SEALED);

    static const char *const suffixes[] = {SUFFIX_SEALED, SUFFIX_OPEN};
    for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++)
        if (text_ends_with(entry->stem, suffixes[i])) {
            AUTO_FREE char *stem = xstrndup(entry->stem, strlen(entry->stem) - strlen(suffixes[i]));

            if (segment_has_own_name(stem))
                return TAKE(stem);
        }
    return xstrdup(entry->stem);
}

static int repack(const char *stem, struct segment *segment, struct error *error)
{
    return segment_repack(segment)
               ? 0
               : error_set(error, -EBADMSG, "cannot read %s: one of its blocks is damaged", stem);
}

static int save(const char *stem, struct segment *segment, struct error *error)
{
    if (!segment_has_own_name(stem))
        return repack(stem, segment, error) ?: segment_save(stem, "", segment, error);

    AUTO_FREE char *folder = xasprintf("%.*s.", (int)(text_base_name(stem) - stem), stem);
    int r = sealer_seal(folder, stem, segment, error);
    if (r == 0)
        segment_remove_open(stem);
    return r;
}

/* The sealed file would belong to the caller, and the daemon that owns the store could not read it. */
static bool is_open_for_another_user(const char *stem)
{
    AUTO_FREE char *path = segment_path(stem, SUFFIX_OPEN);
    struct stat status;

    return segment_size(stem, SUFFIX_SEALED) == 0 && stat(path, &status) == 0 && status.st_uid != geteuid();
}

/* Returns as name_segment(), and -EWOULDBLOCK if it is another's to change. */
static int name_file(struct late_names *names, const struct segment_entry *entry, struct error *error)
{
    CLEANUP(segment_free) struct segment segment = {0};
    AUTO_FREE char *stem = stem_to_lock(entry);
    bool is_open = segment_has_own_name(stem) ? segment_size(stem, SUFFIX_SEALED) == 0
                                              : text_ends_with(stem, SUFFIX_OPEN) || access(stem, F_OK) < 0;
    bool is_out_of_reach = is_open && (!segment_has_own_name(stem) || is_open_for_another_user(stem));
    int lock = is_out_of_reach ? -EWOULDBLOCK : take_lock(names, stem, is_open ? 0 : LOCK_PATIENCE);

    if (lock == -EWOULDBLOCK)
        return error_set(error, lock, "%s is still being written", entry->stem);
    if (lock < 0)
        return error_set(error, -EIO, "cannot change %s: %s", entry->stem, strerror(-lock));

    int r = segment_load(stem, &WHOLE_SEGMENT, &segment, error);
    if (r == 0)
        r = name_segment(names, &segment, stem, error);
    if (r > 0)
        r = save(stem, &segment, error) ?: 1;
    segment_unlock(stem, &lock);
    return r;
}

/* In doubt it has, so that whatever is wrong with it gets reported. */
static bool has_wanted_binary(const struct late_names *names, const struct segment_entry *entry)
{
    CLEANUP(segment_free) struct segment segment = {0};
    struct error ignored;

    if (segment_load(entry->stem, &(struct segment_query){.tables = true}, &segment, &ignored) < 0)
        return true;
    VECTOR_FOREACH(row, &segment.binaries)
        if (is_wanted(names, row))
            return true;
    return false;
}

static void pass_over(struct late_names *names, const char *reason)
{
    if (names->passed_over++ < MOST_NOTES)
        vector_push(names->options.notes, xasprintf("warning: %s; its frames stay as they are", reason));
}

static int name_files(struct late_names *names, struct catalog *catalog, struct error *error)
{
    CLEANUP(segment_list_free) segment_list segments = {0};
    int r = catalog_list(catalog, &segments, error), changed = 0;

    if (r < 0)
        return r;
    VECTOR_FOREACH(entry, &segments) {
        if (entry->trouble)
            r = error_set(error, -EBADMSG, "%s", entry->trouble);
        else
            r = has_wanted_binary(names, entry) ? name_file(names, entry, error) : 0;
        if (r == -EWOULDBLOCK && !entry->sealed && entry->info.run == 0 && catalog_is_live(catalog))
            continue;
        if (r == -EBADMSG || r == -EWOULDBLOCK)
            pass_over(names, error->message);
        else if (r < 0 && r != -ENOENT)
            return r;
        changed += r > 0;
    }
    if (names->passed_over > MOST_NOTES)
        vector_push(names->options.notes,
                    xasprintf("warning: %zu segments in all were passed over", names->passed_over));
    return changed;
}

static int write_out(int fd, struct buffer *bytes, struct error *error)
{
    int r = file_write_all(fd, bytes->data, bytes->size);

    bytes->size = 0;
    return r < 0 ? error_set(error, -EIO, "cannot write the new archive: %s", strerror(-r)) : 0;
}

/* Returns how many members have changed. One that cannot be read would be lost, so it is a failure. */
static int copy_members(struct late_names *names, struct catalog *catalog, int fd, struct error *error)
{
    CLEANUP(segment_list_free) segment_list members = {0};
    CLEANUP(buffer_free) struct buffer bytes = {0};
    int r = catalog_list(catalog, &members, error), changed = 0;

    for (size_t i = 0; r == 0 && i < members.count; i++) {
        CLEANUP(segment_free) struct segment segment = {0};
        const char *stem = members.items[i].stem;

        r = segment_load(stem, &WHOLE_SEGMENT, &segment, error) ?: name_segment(names, &segment, stem, error);
        changed += r > 0;
        if (r > 0)
            r = repack(stem, &segment, error);
        if (r == 0)
            r = archive_add(&bytes, &segment, error) ?: write_out(fd, &bytes, error);
    }
    archive_end(&bytes);
    return r ?: write_out(fd, &bytes, error) ?: changed;
}

static int name_archive(struct late_names *names, struct catalog *catalog, struct error *error)
{
    const char *path = catalog_path(catalog);
    AUTO_FREE char *temporary = segment_path(path, SUFFIX_NEW);
    int lock = take_lock(names, path, LOCK_PATIENCE);

    if (lock < 0)
        return error_set(error, -EIO, "cannot change %s: %s", path, strerror(-lock));

    AUTO_CLOSE int fd = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
    int r = fd < 0 ? error_set(error, -EIO, "cannot create %s: %m", temporary)
                   : copy_members(names, catalog, fd, error);
    if (r > 0)
        file_take_owner_and_mode(fd, path);
    if (r > 0 && (fsync(fd) < 0 || rename(temporary, path) < 0))
        r = error_set(error, -EIO, "cannot write %s: %m", path);
    (void)unlink(temporary);
    segment_unlock(path, &lock);
    return r;
}

int late_names_name_store(struct late_names *names, struct catalog *catalog, struct error *error)
{
    return catalog_is_archive(catalog) ? name_archive(names, catalog, error)
                                       : name_files(names, catalog, error);
}
