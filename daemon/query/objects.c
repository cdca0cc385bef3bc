#include "query/objects.h"

#include "base/hash.h"
#include "base/intern.h"
#include "base/text.h"
#include "model/label_set.h"
#include "query/function_name.h"

/* Objects of one kind, by a key of ids and numbers. */
struct object_table {
    struct key_table keys;
    VECTOR(void *) objects;
};

struct objects {
    struct arena arena;
    struct buffer scratch;
    struct string_table text, names, files;
    struct object_table events, label_sets, processes, threads, binaries, functions, locations;
};

struct objects *objects_create(void)
{
    struct objects *objects = NEW(struct objects);

    objects->events.keys = KEY_TABLE(2);
    objects->label_sets.keys = KEY_TABLE(2);
    objects->processes.keys = KEY_TABLE(5);
    objects->threads.keys = KEY_TABLE(3);
    objects->binaries.keys = KEY_TABLE(4);
    objects->functions.keys = KEY_TABLE(5);
    objects->locations.keys = KEY_TABLE(2);
    return objects;
}

void objects_destroy(struct objects *objects)
{
    if (!objects)
        return;

    struct object_table *tables[] = {&objects->events,   &objects->label_sets, &objects->processes,
                                     &objects->threads,  &objects->binaries,   &objects->functions,
                                     &objects->locations};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        key_table_free(&tables[i]->keys);
        vector_free(&tables[i]->objects);
    }
    string_table_free(&objects->text);
    string_table_free(&objects->names);
    string_table_free(&objects->files);
    buffer_free(&objects->scratch);
    arena_free(&objects->arena);
    free(objects);
}

/* The object with this key. If there was none it is zeroed, and *new_id is its id; else *new_id is 0. */
static void *find_object(struct objects *objects, struct object_table *table, const uint64_t *key,
                         size_t size, uint32_t *new_id)
{
    bool added;
    uint32_t id = key_table_intern(&table->keys, key, &added);

    if (added)
        vector_push(&table->objects, arena_allocate(&objects->arena, size));
    *new_id = added ? id : 0;
    return table->objects.items[id - 1];
}

static uint32_t intern_printable(struct objects *objects, struct string_table *table, const char *text)
{
    objects->scratch.size = 0;
    buffer_add_text(&objects->scratch, text);
    text_make_printable(buffer_text(&objects->scratch));
    return string_table_intern_bytes(table, objects->scratch.data, objects->scratch.size, NULL);
}

const char *objects_text(struct objects *objects, const char *text)
{
    return string_table_text(&objects->text, intern_printable(objects, &objects->text, text));
}

struct stored_event *objects_event(struct objects *objects, const struct event_row *row)
{
    const char *name = objects_text(objects, row->name);
    uint64_t key[] = {(uintptr_t)name, (uint64_t)row->kind};
    uint32_t id;
    struct stored_event *event = find_object(objects, &objects->events, key, sizeof(*event), &id);

    if (id)
        *event = (struct stored_event){
            id,        name,     (enum event_kind)row->kind, (enum event_unit)row->unit, 0, 0, INT64_MAX,
            INT64_MIN, INT64_MAX};
    return event;
}

static uint64_t hash_label(const char *name, const char *value, uint64_t seed)
{
    return hash_text(value, hash_text(name, seed));
}

static uint64_t hash_daemon_labels(const struct segment *segment)
{
    uint64_t hash = 0;

    VECTOR_FOREACH(label, &segment->labels)
        hash = hash_label(label->name, label->value, hash);
    return hash;
}

/* The list has room. */
static void add_label(struct objects *objects, param_list *list, const char *name, const char *value)
{
    list->items[list->count++] =
        (struct param){(char *)objects_text(objects, name), (char *)objects_text(objects, value)};
}

/* In the fleet's answers a daemon's labels come before the thread's own, and may have the same names. */
static bool is_repeated(const label_set_rows *set, const struct label_set_row *label)
{
    for (const struct label_set_row *later = label + 1; later < set->items + set->count; later++)
        if (text_equal(later->name, label->name))
            return true;
    return false;
}

static void fill_labels(struct objects *objects, const struct segment *segment, const label_set_rows *own,
                        struct stored_labels *labels)
{
    labels->others.items =
        arena_allocate(&objects->arena, (segment->labels.count + own->count) * sizeof(struct param));
    VECTOR_FOREACH(label, &segment->labels)
        add_label(objects, &labels->others, label->name, label->value);
    labels->daemon_count = labels->others.count;
    VECTOR_FOREACH(label, own) {
        const char **place = text_equal(label->name, LABEL_CGROUP)      ? &labels->cgroup
                             : text_equal(label->name, LABEL_UNIT)      ? &labels->unit
                             : text_equal(label->name, LABEL_CONTAINER) ? &labels->container
                                                                        : NULL;

        if (place && !is_repeated(own, label))
            *place = objects_text(objects, label->value);
        else if (!params_get(&labels->others, label->name))
            add_label(objects, &labels->others, label->name, label->value);
    }
}

static const struct stored_labels *find_labels(struct objects *objects, const struct segment *segment,
                                               int64_t label_set)
{
    label_set_rows own = segment_label_set(segment, label_set);
    uint64_t key[] = {hash_daemon_labels(segment), 0};
    uint32_t id;

    /* A sum, because the order of a thread's labels means nothing. */
    VECTOR_FOREACH(label, &own)
        key[1] += hash_label(label->name, label->value, 0);

    struct stored_labels *labels = find_object(objects, &objects->label_sets, key, sizeof(*labels), &id);
    if (id) {
        *labels = (struct stored_labels){.id = id, .cgroup = "", .unit = "", .container = ""};
        fill_labels(objects, segment, &own, labels);
    }
    return labels;
}

static const char *name_or_unknown(struct objects *objects, const char *name)
{
    return objects_text(objects, *name ? name : "[unknown]");
}

static const struct stored_process *find_process(struct objects *objects, const struct segment *segment,
                                                 const struct process_row *row)
{
    struct stored_process made = {
        .pid = (uint32_t)row->pid,
        .parent_pid = (uint32_t)row->parent_pid,
        .start_time = row->start_time,
        .exec_count = (uint32_t)row->exec_count,
        .name = name_or_unknown(objects, row->name),
        .executable = objects_text(objects, row->executable),
        .command_line = objects_text(objects, row->command_line),
        .host = objects_text(objects, *row->host ? row->host : segment->info.host),
    };
    const void *texts[] = {made.name, made.host};
    uint64_t key[] = {(uint64_t)made.pid << 32 | made.exec_count, (uint64_t)made.start_time,
                      hash_bytes(texts, sizeof(texts), 0), hash_daemon_labels(segment),
                      (uint64_t)segment->info.run};
    struct stored_process *process = find_object(objects, &objects->processes, key, sizeof(made), &made.id);

    if (made.id) {
        *process = made;
    } else if (!*process->command_line && *made.command_line) { /* it was read late */
        process->executable = made.executable;
        process->command_line = made.command_line;
    }
    return process;
}

const struct stored_thread *objects_thread(struct objects *objects, const struct segment *segment,
                                           const struct thread_row *row)
{
    struct stored_thread made = {0, (uint32_t)row->tid, name_or_unknown(objects, row->name),
                                 find_process(objects, segment, &segment->processes.items[row->process - 1]),
                                 find_labels(objects, segment, row->label_set)};
    uint64_t key[] = {(uint64_t)made.process->id << 32 | made.tid, (uintptr_t)made.name, made.labels->id};
    struct stored_thread *thread = find_object(objects, &objects->threads, key, sizeof(made), &made.id);

    if (made.id)
        *thread = made;
    return thread;
}

static int compare_sections(const void *a, const void *b)
{
    return COMPARE(((const struct stored_section *)a)->address, ((const struct stored_section *)b)->address);
}

static void add_sections(struct objects *objects, const struct segment *segment, int64_t id,
                         struct stored_binary *binary)
{
    size_t first = VECTOR_PARTITION(&segment->sections, row, row->binary < id);
    size_t end = VECTOR_PARTITION(&segment->sections, row, row->binary <= id);
    struct stored_section *sections =
        arena_allocate(&objects->arena, (MAX(end, first) - first) * sizeof(*sections));

    for (size_t i = first; i < end; i++) {
        const struct section_row *row = &segment->sections.items[i];

        sections[binary->section_count++] = (struct stored_section){
            objects_text(objects, row->name), (uint64_t)row->address, (uint64_t)row->size};
    }
    qsort(sections, binary->section_count, sizeof(*sections), compare_sections);
    binary->sections = sections;
}

const struct stored_binary *objects_binary(struct objects *objects, const struct segment *segment,
                                           const struct binary_row *row)
{
    const char *path = objects_text(objects, row->path), *build_id = objects_text(objects, row->build_id);
    uint64_t key[] = {(uintptr_t)path, (uintptr_t)build_id, (uint64_t)row->fingerprint,
                      (uint64_t)row->address_kind << 1 | (row->kernel != 0)};
    uint32_t id;
    struct stored_binary *binary = find_object(objects, &objects->binaries, key, sizeof(*binary), &id);

    if (id) {
        *binary = (struct stored_binary){
            id,   path, text_base_name(path), build_id, (enum address_kind)row->address_kind, row->kernel,
            NULL, 0};
        add_sections(objects, segment, row->id, binary);
    }
    return binary;
}

static uint32_t intern_function_name(struct objects *objects, const struct stored_binary *binary,
                                     const char *name, uint64_t start)
{
    if (*name)
        return intern_printable(objects, &objects->names, name);
    objects->scratch.size = 0;
    function_name_of_address(&objects->scratch, binary->name, binary->address_kind, start);
    return string_table_intern_bytes(&objects->names, objects->scratch.data, objects->scratch.size, NULL);
}

const struct function *objects_function(struct objects *objects, const struct stored_binary *binary,
                                        const struct dictionary *dictionary,
                                        const struct function_entry *entry)
{
    const char *name = dictionary_string(dictionary, entry->name);
    struct function made = {
        .name_id = intern_function_name(objects, binary, name, entry->start),
        .file = objects_text(objects, dictionary_string(dictionary, entry->file)),
        .line = entry->line,
        .start = entry->start,
        .size = entry->size,
        .named = *name,
        .local = entry->local,
        .kind = entry->kind == CODE_NATIVE && binary->kernel ? CODE_KERNEL : entry->kind,
        .binary = binary,
    };

    made.name = string_table_text(&objects->names, made.name_id);
    if (code_kind_is_script(made.kind) && *made.file) {
        objects->scratch.size = 0;
        function_name_in_file(&objects->scratch, made.name, made.file);
        made.name_id = string_table_intern(&objects->names, buffer_text(&objects->scratch), NULL);
    }
    made.full_name = string_table_text(&objects->names, made.name_id);
    made.linkage_name = entry->linkage_name
                            ? objects_text(objects, dictionary_string(dictionary, entry->linkage_name))
                            : made.name;

    uint64_t key[] = {(uint64_t)binary->id << 32 | made.name_id, (uintptr_t)made.linkage_name,
                      (uint64_t)(uintptr_t)made.file * CODE_KIND_COUNT + made.kind, made.start,
                      made.size << 32 | made.line};
    struct function *function = find_object(objects, &objects->functions, key, sizeof(made), &made.id);
    if (made.id)
        *function = made;
    return function;
}

void objects_file(struct objects *objects, const char *file, struct source_line *line)
{
    line->file_id = intern_printable(objects, &objects->files, file);
    line->file = string_table_text(&objects->files, line->file_id);
}

const struct location *objects_location(struct objects *objects, const struct stored_binary *binary,
                                        uint64_t address, const struct source_line *lines, size_t count)
{
    uint64_t key[] = {address, binary->id};
    uint32_t id;

    for (size_t i = 0; i < count; i++)
        key[1] = hash_u64(hash_u64(key[1]) + ((uint64_t)lines[i].function->id << 32 | lines[i].line)) +
                 lines[i].file_id;

    /* The lines lie right behind the location, which spares a format a cache miss for each frame. */
    struct location *location =
        find_object(objects, &objects->locations, key, sizeof(*location) + count * sizeof(*lines), &id);
    if (id)
        *location = (struct location){id, binary, address, count,
                                      memcpy(location + 1, lines, count * sizeof(*lines))};
    return location;
}
