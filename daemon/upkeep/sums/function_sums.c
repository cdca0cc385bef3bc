#include "upkeep/sums/function_sums.h"

#include "base/hash.h"
#include "base/text.h"
#include "symbols/name_cache.h"

struct summed_function {
    uint32_t kin;  /* 0 until it is known */
    uint32_t node; /* the chain of it alone */
    bool is_named, is_of_runtime;
    uint64_t last_stack; /* that it was in */
};

struct chain_end {
    uint64_t stack;
    uint32_t node;
};

void function_sums_begin_input(struct function_sums *summing, const struct segment *segment,
                               const struct dictionary *dictionary)
{
    summing->segment = segment;
    summing->dictionary = dictionary;
    summing->runs.count = summing->run_of_location.count = 0;
    vector_at(&summing->run_of_location, dictionary->locations.count);
    vector_at(&summing->binaries, segment->binaries.count);
}

static void add_printable(struct buffer *buffer, const char *text)
{
    size_t start = buffer->size;

    buffer_add_text(buffer, text);
    text_make_printable(buffer_text(buffer) + start);
}

/* It must be equal for all functions that query/analyze/matching.c can match. */
static uint64_t key_of_kin(struct function_sums *summing, const struct function_entry *function)
{
    struct buffer *name = &summing->name;

    name->size = 0;
    add_printable(name, dictionary_string(summing->dictionary, function->name));
    if (name->size == 0)
        return hash_u64(function->start);
    if (code_kind_is_script(function->kind))
        add_printable(name, text_base_name(dictionary_string(summing->dictionary, function->file)));
    else if (!code_kind_is_of_runtime(function->kind))
        name_remove_decoration(buffer_text(name));
    return hash_text(buffer_text(name), 0);
}

static uint32_t find_function(struct function_sums *summing, uint32_t location, uint32_t level)
{
    const struct dictionary *dictionary = summing->dictionary;
    uint32_t id = merger_function(summing->merger, location, level);
    struct summed_function *function = vector_at(&summing->functions, id);

    if (function->kin == 0) {
        struct function_entry entry =
            dictionary_function(dictionary, &dictionary->locations.items[location], level);
        struct hash_entry *kin = hash_map_put(&summing->kin_by_key, key_of_kin(summing, &entry));

        kin->number = kin->number ?: summing->kin_by_key.count;
        vector_at(&summing->kin, kin->number);
        *function = (struct summed_function){.kin = (uint32_t)kin->number,
                                             .node = merger_node(summing->merger, 0, id),
                                             .is_named = *dictionary_string(dictionary, entry.name),
                                             .is_of_runtime = code_kind_is_of_runtime(entry.kind)};
    }
    return id;
}

/* The functions of a location, the outermost first. The list ends with 0. */
static const uint32_t *functions_of(struct function_sums *summing, uint32_t location)
{
    uint32_t *run = &summing->run_of_location.items[location];

    if (*run == 0) {
        *run = (uint32_t)summing->runs.count + 1;
        for (uint32_t level = MAX(summing->dictionary->locations.items[location].line_count, 1); level-- > 0;)
            vector_push(&summing->runs, find_function(summing, location, level));
        vector_push(&summing->runs, 0);
    }
    return &summing->runs.items[*run - 1];
}

static void add_cost(struct function_sums *summing, const struct stack_sum *sum, uint32_t node,
                     enum sum_role role)
{
    stack_sums_add(summing->sums, (struct stack_key){sum->key.event, sum->key.thread, node, role},
                   sum->amount);
}

static uint32_t extend_chain(struct function_sums *summing, struct chain_end *chain, uint32_t function)
{
    chain->node = chain->stack == summing->stacks ? merger_node(summing->merger, chain->node, function)
                                                  : summing->functions.items[function].node;
    chain->stack = summing->stacks;
    return chain->node;
}

/* Whether this is the first time in the present stack. */
static bool meet(const struct function_sums *summing, uint64_t *last_stack)
{
    bool is_first = *last_stack != summing->stacks;

    *last_stack = summing->stacks;
    return is_first;
}

void function_sums_add(struct function_sums *summing, const struct stack_sum *sum)
{
    const struct dictionary *dictionary = summing->dictionary;
    struct chain_end unnamed = {0};
    uint32_t leaf = 0, owner = 0;

    summing->stacks++;
    for (uint32_t node = sum->key.stack; node > 0; node = dictionary->nodes.items[node].parent)
        vector_push(&summing->path, dictionary->nodes.items[node].location);
    while (summing->path.count > 0) {
        uint32_t location = summing->path.items[--summing->path.count];

        for (const uint32_t *id = functions_of(summing, location); *id; id++) {
            struct summed_function *function = &summing->functions.items[*id];

            leaf = function->node;
            owner = function->is_of_runtime ? leaf : owner;
            if (!meet(summing, &function->last_stack))
                continue;
            add_cost(summing, sum, extend_chain(summing, &summing->kin.items[function->kin], *id), SUM_TOTAL);
            if (!function->is_named &&
                meet(summing, &summing->binaries.items[dictionary->locations.items[location].binary]))
                add_cost(summing, sum, extend_chain(summing, &unnamed, *id), SUM_UNNAMED_TOTAL);
        }
    }
    add_cost(summing, sum, leaf, SUM_SELF);
    add_cost(summing, sum, owner ?: leaf, SUM_OWN);
}

void function_sums_free(struct function_sums *summing)
{
    hash_map_free(&summing->kin_by_key);
    vector_free(&summing->functions);
    vector_free(&summing->kin);
    vector_free(&summing->binaries);
    vector_free(&summing->runs);
    vector_free(&summing->run_of_location);
    vector_free(&summing->path);
    buffer_free(&summing->name);
}
