#include "segment/catalog.h"

#include <pthread.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/hash_map.h"
#include "base/text.h"
#include "segment/archive.h"
#include "segment/folder.h"
#include "segment/head_index.h"

/* A segment's info and problems. */
struct head {
    struct segment segment;
    char *trouble;
    uint64_t version; /* of the sealed file that it was read from; 0 if it must be read again */
    bool from_index;  /* so it lacks the problems */
};

struct catalog {
    char *path;
    const char *name; /* or NULL */
    bool is_file, is_archive, is_live;
    pthread_mutex_t lock;
    struct hash_map heads; /* by the hash of the stem */
};

typedef void (*head_visitor)(void *context, const struct segment_files *files, const struct head *head);

static uint64_t key_of(const char *stem)
{
    return hash_text(stem, 0);
}

static void load_index(struct catalog *catalog)
{
    CLEANUP(head_index_free) struct head_index index = {0};

    head_index_load(catalog->path, &index);
    VECTOR_FOREACH(indexed, &index.heads) {
        AUTO_FREE char *stem = xasprintf("%s/%s", catalog->path, indexed->name);
        struct hash_entry *entry = hash_map_put(&catalog->heads, key_of(stem));

        if (entry->pointer)
            continue;

        struct head *head = entry->pointer = NEW(struct head);
        *head = (struct head){.segment.info = indexed->info, .version = indexed->version, .from_index = true};
        SEGMENT_INFO_FOREACH_TEXT(text, &head->segment.info)
            *text = segment_text(&head->segment, *text);
    }
}

int catalog_open(const char *path, struct catalog **ret, struct error *error)
{
    struct stat status;

    if (stat(path, &status) < 0)
        return error_set(error, negative_errno(), "cannot open the store %s: %m", path);
    *ret = NEW(struct catalog);
    (*ret)->path = xstrdup(path);
    (*ret)->is_file = !S_ISDIR(status.st_mode);
    (*ret)->is_archive = S_ISREG(status.st_mode) && archive_is_at(path);
    pthread_mutex_init(&(*ret)->lock, NULL);
    if (!(*ret)->is_file)
        load_index(*ret);
    return 0;
}

static void head_destroy(struct head *head)
{
    if (!head)
        return;
    segment_free(&head->segment);
    free(head->trouble);
    free(head);
}

static void free_heads(struct hash_map *heads)
{
    HASH_MAP_FOREACH(entry, heads)
        head_destroy(entry->pointer);
    hash_map_free(heads);
}

void catalog_close(struct catalog *catalog)
{
    if (!catalog)
        return;
    free_heads(&catalog->heads);
    free(catalog->path);
    free(catalog);
}

const char *catalog_name(const struct catalog *catalog)
{
    return catalog->name ? catalog->name : catalog->path;
}

void catalog_set_name(struct catalog *catalog, const char *name)
{
    catalog->name = name;
}

bool catalog_is_live(const struct catalog *catalog)
{
    return catalog->is_live;
}

void catalog_set_live(struct catalog *catalog, bool live)
{
    catalog->is_live = live;
}

const char *catalog_path(const struct catalog *catalog)
{
    return catalog->path;
}

bool catalog_is_file(const struct catalog *catalog)
{
    return catalog->is_file;
}

bool catalog_is_archive(const struct catalog *catalog)
{
    return catalog->is_archive;
}

/* NULL if it has gone meanwhile. */
static struct head *read_head(const struct segment_files *files)
{
    struct head *head = NEW(struct head);
    struct error error;
    int r;

    if (files->damaged && !files->sealed && !files->open)
        r = error_set(&error, -EBADMSG, "%s" SUFFIX_DAMAGED " is damaged, and has been set aside",
                      files->stem);
    else
        r = segment_load(files->stem, &(struct segment_query){0}, &head->segment, &error);
    if (r == -ENOENT) {
        head_destroy(head);
        return NULL;
    }
    if (r < 0) {
        head->trouble = xstrdup(error.message);
        SEGMENT_INFO_FOREACH_TEXT(text, &head->segment.info)
            *text = "";
    }
    head->version = r == 0 ? files->version : 0;
    return head;
}

static int list_files(const struct catalog *catalog, bool measures, struct folder_listing *ret,
                      struct error *error)
{
    struct stat status;

    if (catalog->is_archive)
        return archive_list(catalog->path, ret, error);
    if (!catalog->is_file) {
        int r = (measures ? folder_measure : folder_list)(catalog->path, ret, error);

        return r == -ENOENT && catalog->is_live ? 0 : r; /* its next segment makes it again */
    }
    if (stat(catalog->path, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(error, -ENOENT, "cannot read %s: it is neither a store's folder nor a segment",
                         catalog->path);
    ret->bytes = (uint64_t)status.st_size;
    vector_push(&ret->segments, (struct segment_files){xstrdup(catalog->path), ret->bytes, .open = true});
    return 0;
}

/* With in_full, the heads have their problems, and bytes includes the folders below. */
static int visit_heads(struct catalog *catalog, bool in_full, head_visitor visit, void *context,
                       uint64_t *bytes, struct error *error)
{
    CLEANUP(folder_listing_free) struct folder_listing listing = {0};
    struct hash_map present = {0};
    int r = list_files(catalog, in_full, &listing, error);

    if (r < 0)
        return r;
    *bytes = listing.bytes;

    pthread_mutex_lock(&catalog->lock);
    VECTOR_FOREACH(files, &listing.segments) {
        uint64_t key = key_of(files->stem);
        struct hash_entry *known = hash_map_find(&catalog->heads, key);
        struct head *head = known ? TAKE(known->pointer) : NULL;

        /* One with only a lock may have been sealed while the folder was being listed. */
        if (!head || head->version == 0 || head->version != files->version || (in_full && head->from_index)) {
            head_destroy(head);
            head = read_head(files);
        }
        if (head) {
            hash_map_put(&present, key)->pointer = head;
            visit(context, files, head);
        }
    }
    free_heads(&catalog->heads);
    catalog->heads = present;
    pthread_mutex_unlock(&catalog->lock);
    return 0;
}

bool segment_is_daemon_data(const struct segment_entry *entry)
{
    return !entry->trouble && entry->info.run == 0 && entry->is_own;
}

struct segment_entry segment_entry_copy(const struct segment_entry *entry)
{
    struct segment_entry copy = *entry;

    copy.stem = xstrdup(entry->stem);
    copy.trouble = entry->trouble ? xstrdup(entry->trouble) : NULL;
    SEGMENT_INFO_FOREACH_TEXT(text, &copy.info)
        *text = xstrdup(*text ?: "");
    return copy;
}

static void add_entry(void *context, const struct segment_files *files, const struct head *head)
{
    struct segment_entry entry = {.stem = files->stem,
                                  .trouble = head->trouble,
                                  .sealed = files->sealed,
                                  .is_own = segment_has_own_name(files->stem),
                                  .bytes = files->bytes,
                                  .stamp = files->stamp,
                                  .info = head->segment.info};
    segment_list *segments = context;

    vector_push(segments, segment_entry_copy(&entry));
}

int catalog_list(struct catalog *catalog, segment_list *ret, struct error *error)
{
    uint64_t bytes;

    *ret = (segment_list){0};
    return visit_heads(catalog, false, add_entry, ret, &bytes, error);
}

void segment_list_free(segment_list *segments)
{
    VECTOR_FOREACH(entry, segments) {
        free(entry->stem);
        free(entry->trouble);
        SEGMENT_INFO_FOREACH_TEXT(text, &entry->info)
            free((char *)*text);
        if (entry->in_memory)
            segment_free(entry->in_memory);
        free(entry->in_memory);
    }
    vector_free(segments);
}

void segment_list_numbers(const segment_list *segments, int64_t *last_sequence, int64_t *next_run)
{
    *last_sequence = 0;
    *next_run = 1;
    VECTOR_FOREACH(segment, segments) {
        *last_sequence = MAX(*last_sequence, segment->info.sequence);
        *next_run = MAX(*next_run, segment->info.run + 1);
    }
}

struct indexing {
    struct head_index index;
    struct arena text;
};

static const char *keep_text(struct indexing *indexing, const char *text)
{
    return arena_copy(&indexing->text, text, strlen(text));
}

static void add_to_index(void *context, const struct segment_files *files, const struct head *head)
{
    struct indexing *indexing = context;
    struct indexed_head indexed = {keep_text(indexing, text_base_name(files->stem)), head->version,
                                   head->segment.info};

    SEGMENT_INFO_FOREACH_TEXT(text, &indexed.info)
        *text = keep_text(indexing, *text);
    if (head->version != 0)
        vector_push(&indexing->index.heads, indexed);
}

void catalog_save_index(struct catalog *catalog)
{
    struct indexing indexing = {0};
    struct error ignored;
    uint64_t bytes;

    if (visit_heads(catalog, false, add_to_index, &indexing, &bytes, &ignored) == 0)
        head_index_save(catalog->path, &indexing.index);
    head_index_free(&indexing.index);
    arena_free(&indexing.text);
}

struct visit {
    catalog_visitor visitor;
    void *context;
};

static void show_head(void *context, const struct segment_files *files, const struct head *head)
{
    const struct visit *visit = context;

    (void)files;
    visit->visitor(visit->context, &head->segment, head->trouble);
}

int catalog_visit(struct catalog *catalog, catalog_visitor visit, void *context, uint64_t *bytes,
                  struct error *error)
{
    return visit_heads(catalog, true, show_head, &(struct visit){visit, context}, bytes, error);
}
