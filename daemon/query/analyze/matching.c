#include "query/analyze/matching.h"

#include "base/buffer.h"
#include "base/hash.h"
#include "base/text.h"
#include "symbols/name_cache.h"

static uint64_t build_key(const struct stored_binary *binary)
{
    const char *identity = *binary->build_id ? binary->build_id : binary->path;

    return hash_text(identity, binary->address_kind + 1);
}

static uint64_t name_key(const struct stored_binary *binary)
{
    return hash_text(binary->name, 0);
}

static bool on_both_sides(const struct hash_map *sides, uint64_t key)
{
    const struct hash_entry *entry = hash_map_find(sides, key);

    return entry && entry->number == BOTH_SIDES;
}

/* Without a build ID there is no telling whether a file was rebuilt. */
static bool addresses_hold(const struct stored_binary *binary, const struct hash_map *sides)
{
    return binary->address_kind == ADDRESS_NONE ||
           (*binary->build_id && on_both_sides(sides, build_key(binary)));
}

static bool is_in_script(const struct function *function)
{
    return function->named && code_kind_is_script(function->kind);
}

/* Gives the name to show, and the key that is equal for one function. */
static uint32_t identify(struct matching *matching, const struct function *function, uint64_t key[static 3])
{
    CLEANUP(buffer_free) struct buffer name = {0};
    const struct stored_binary *binary = function->binary;
    const struct hash_map *sides = &matching->sides;
    bool by_address = !function->named && addresses_hold(binary, sides);

    if (function->named || by_address)
        buffer_add_text(&name, function->name);
    else if (on_both_sides(sides, name_key(binary)))
        buffer_printf(&name, "%s+[unnamed]", binary->name);
    else
        buffer_add_text(&name, "[unnamed]");

    char *text = buffer_text(&name);
    if (function->named && !code_kind_is_of_runtime(function->kind))
        name_remove_decoration(text);

    uint32_t id = string_table_intern(&matching->names, text, NULL);
    uint32_t script = is_in_script(function) ? moved_files_identify(&matching->scripts, function->file) : 0;
    key[0] = by_address ? build_key(binary) : id;
    key[1] = by_address ? function->start : (uint64_t)script << 32 | function->kind;
    return id;
}

static uint32_t intern_match(struct matching *matching, const uint64_t *key, struct match match)
{
    bool added;
    uint32_t index = key_table_intern(&matching->keys, key, &added) - 1;

    if (added)
        vector_push(&matching->matches, match);
    return index;
}

/* place tells the lines of a function apart. */
static uint32_t match_function(struct matching *matching, const struct subject *subject, uint64_t place)
{
    const struct function *function = subject->function;
    uint64_t key[3] = {[2] = place};
    const char *name = string_table_text(&matching->names, identify(matching, function, key));

    return intern_match(matching, key,
                        (struct match){name, is_in_script(function) ? function->full_name : name, *subject});
}

uint32_t matching_find(struct matching *matching, const struct function *function)
{
    return match_function(matching, &(struct subject){.function = function, .binary = function->binary}, 0);
}

static uint64_t process_key(const struct subject *subject)
{
    const struct stored_process *process = subject->process;
    uint32_t tid = subject->thread ? subject->thread->tid : 0;
    const char *name = tid > 0 ? "" : subject->name;
    uint64_t numbers[] = {process->pid, (uint64_t)process->start_time, process->exec_count, tid,
                          hash_text(name, 0)};

    return hash_text(process->host, hash_bytes(numbers, sizeof(numbers), 0));
}

static uint32_t match_subject(struct matching *matching, struct grouping grouping, struct subject subject)
{
    if (subject.function) {
        const char *file = grouping.kind == BY_LINE ? text_base_name(subject.file) : NULL;

        return match_function(matching, &subject, file ? hash_text(file, subject.line) : 0);
    }

    uint64_t key[3] = {subject.process ? process_key(&subject) : 0};
    if (!subject.process || !on_both_sides(&matching->sides, key[0])) {
        key[0] = 0;
        key[1] = string_table_intern(&matching->names, subject.name, NULL);
        key[2] = string_table_intern(&matching->names, subject.namespace, NULL);
        subject.process = NULL;
        subject.thread = NULL;
    }
    return intern_match(matching, key, (struct match){subject.name, subject.name, subject});
}

static void note_side(struct matching *matching, const struct subject *subject, enum side side)
{
    if (subject->process)
        hash_map_put(&matching->sides, process_key(subject))->number |= 1U << side;
    if (!subject->function)
        return;
    hash_map_put(&matching->sides, build_key(subject->binary))->number |= 1U << side;
    hash_map_put(&matching->sides, name_key(subject->binary))->number |= 1U << side;
    if (is_in_script(subject->function))
        moved_files_add(&matching->scripts, subject->function->file, side);
}

void matching_build(const struct cost_tree trees[static SIDE_COUNT], struct matching *ret)
{
    *ret = (struct matching){.keys = KEY_TABLE(3)};
    for (enum side side = 0; side < SIDE_COUNT; side++)
        VECTOR_FOREACH(subject, &trees[side].subjects)
            note_side(ret, subject, side);
    moved_files_pair(&ret->scripts);
    for (enum side side = SIDE_COUNT; side-- > 0;)
        VECTOR_FOREACH(subject, &trees[side].subjects)
            vector_push(&ret->match_of_subject[side], match_subject(ret, trees[side].grouping, *subject));
}

void matching_free(struct matching *matching)
{
    vector_free(&matching->matches);
    for (enum side side = 0; side < SIDE_COUNT; side++)
        vector_free(&matching->match_of_subject[side]);
    string_table_free(&matching->names);
    key_table_free(&matching->keys);
    moved_files_free(&matching->scripts);
    hash_map_free(&matching->sides);
}
