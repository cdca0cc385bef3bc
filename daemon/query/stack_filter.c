#include "query/stack_filter.h"

#include "base/text.h"
#include "query/filter.h"
#include "query/function_name.h"

/* A function, a location or a stack has a mark for each glob of --through that it meets, counted from bit 0,
 * and this one if it meets any of --without. */
#define UNWANTED (1U << SELECTION_MAX_FUNCTIONS)
#define MARKED (UNWANTED << 1) /* of a function whose marks are known */

struct marker {
    const struct selection *selection;
    const struct segment *segment;
    const struct dictionary *dictionary;
    u32_vector functions; /* marks, by id */
    struct buffer name;
};

/* A name with a path in it is only for globs that have a slash, or '*cart*' would match folders. */
static bool matches(const char *glob, const char *name, bool has_path)
{
    return (!has_path || strchr(glob, '/')) && filter_matches(glob, name);
}

static uint32_t mark_name(const struct selection *selection, const char *name, bool has_path)
{
    uint32_t marks = 0;

    for (size_t i = 0; i < selection->through.count; i++)
        marks |= (uint32_t)matches(selection->through.items[i], name, has_path) << i;
    VECTOR_FOREACH(glob, &selection->without)
        marks |= matches(*glob, name, has_path) ? UNWANTED : 0;
    return marks;
}

static uint32_t mark_address(struct marker *marker, const struct location_entry *location, uint64_t start)
{
    const struct binary_row *binary = &marker->segment->binaries.items[location->binary - 1];

    marker->name.size = 0;
    function_name_of_address(&marker->name, text_base_name(binary->path),
                             (enum address_kind)binary->address_kind, start);
    return mark_name(marker->selection, buffer_text(&marker->name), false);
}

static uint32_t mark_function(struct marker *marker, const struct location_entry *location, uint32_t id)
{
    const struct dictionary *dictionary = marker->dictionary;
    const struct function_entry *function = &dictionary->functions.items[id];
    const char *name = dictionary_string(dictionary, function->name),
               *file = dictionary_string(dictionary, function->file);
    uint32_t *marks = vector_at(&marker->functions, id);

    if (!*name)
        return mark_address(marker, location, function->start);
    if (*marks)
        return *marks;

    *marks = MARKED | mark_name(marker->selection, name, false);
    marker->name.size = 0;
    if (code_kind_is_script(function->kind) && *file) {
        buffer_printf(&marker->name, "%s (%s)", name, file);
        *marks |= mark_name(marker->selection, buffer_text(&marker->name), true);
        marker->name.size = 0;
        function_name_in_file(&marker->name, name, file);
    } else if (function->kind == CODE_NATIVE) {
        function_name_shorten(&marker->name, name);
    }
    if (marker->name.size > 0 && !text_equal(buffer_text(&marker->name), name))
        *marks |= mark_name(marker->selection, buffer_text(&marker->name), false);
    return *marks;
}

static uint32_t mark_location(struct marker *marker, const struct location_entry *location)
{
    uint32_t marks = location->line_count == 0 ? mark_address(marker, location, location->address) : 0;

    for (uint32_t level = 0; level < location->line_count; level++)
        marks |= mark_function(marker, location,
                               marker->dictionary->lines.items[location->first_line + level].function);
    return marks & ~MARKED;
}

static void filter_by_functions(const struct selection *selection, const struct segment *segment,
                                const struct dictionary *dictionary, stack_flags *flags)
{
    struct marker marker = {.selection = selection, .segment = segment, .dictionary = dictionary};
    CLEANUP(u32_vector_free) u32_vector locations = {0}, stacks = {0};
    uint32_t wanted = (1U << selection->through.count) - 1;

    vector_at(&locations, dictionary->locations.count);
    for (size_t id = 1; id < dictionary->locations.count; id++)
        locations.items[id] = mark_location(&marker, &dictionary->locations.items[id]);
    vector_free(&marker.functions);
    buffer_free(&marker.name);

    vector_at(&stacks, dictionary->nodes.count);
    for (size_t id = 1; id < dictionary->nodes.count; id++) {
        const struct node_entry *node = &dictionary->nodes.items[id];

        stacks.items[id] = stacks.items[node->parent] | locations.items[node->location];
        flags->items[id] &= stacks.items[id] == wanted;
    }
}

static bool looks_at_functions(const struct selection *selection)
{
    return selection->through.count > 0 || selection->without.count > 0;
}

bool filter_looks_at_stacks(const struct selection *selection)
{
    return selection->binary || looks_at_functions(selection);
}

void filter_stacks(const struct selection *selection, const struct segment *segment,
                   const struct dictionary *dictionary, stack_flags *ret)
{
    VECTOR(bool) binaries = {0};

    VECTOR_FOREACH(binary, &segment->binaries)
        *vector_at(&binaries, (size_t)binary->id) = filter_accepts_leaf(selection, binary);
    vector_at(ret, dictionary->nodes.count);
    for (size_t node = 1; node < dictionary->nodes.count; node++)
        ret->items[node] =
            *vector_at(&binaries, dictionary->locations.items[dictionary->nodes.items[node].location].binary);
    vector_free(&binaries);
    if (looks_at_functions(selection))
        filter_by_functions(selection, segment, dictionary, ret);
}
