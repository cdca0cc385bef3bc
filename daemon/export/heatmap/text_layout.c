#include "export/heatmap/text_layout.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/hash_map.h"
#include "export/heatmap/linker_map.h"

const char *band_name(enum band band)
{
    static const char *const names[BAND_COUNT] = {"hot", "normal", "startup", "exit", "unlikely"};

    return names[band];
}

/* Under -ffunction-sections a function's name follows, and it may well be "hotel". */
static bool is_in_group(struct map_name name, const char *group)
{
    return map_name_starts_with(name, group) &&
           (name.size == strlen(group) || name.text[strlen(group)] == '.');
}

static enum band classify(struct map_name name)
{
    static const struct {
        const char *group;
        enum band band;
    } groups[] = {
        {".text.hot", BAND_HOT},           {".text.startup", BAND_STARTUP}, {".text.exit", BAND_EXIT},
        {".text.unlikely", BAND_UNLIKELY}, {".text.split", BAND_UNLIKELY}, /* -fsplit-machine-functions */
        {".text.cold", BAND_UNLIKELY},                                     /* BOLT */
    };
    static const char suffix[] = "_unlikely";

    for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
        if (is_in_group(name, groups[i].group))
            return groups[i].band;
    if (map_name_starts_with(name, ".text.") && name.size > strlen(suffix) &&
        memcmp(name.text + name.size - strlen(suffix), suffix, strlen(suffix)) == 0)
        return BAND_UNLIKELY;
    return BAND_NORMAL;
}

static void add_range(struct text_layout *layout, struct map_name name, uint64_t address, uint64_t size)
{
    if (size <= UINT64_MAX - address)
        vector_push(&layout->ranges, (struct text_range){address, address + size, classify(name)});
}

static int compare_ranges(const void *left, const void *right)
{
    const struct text_range *a = left, *b = right;

    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->end, b->end);
}

/* Sorts the ranges, cuts their overlaps away, and adds up their sizes. */
static void finish_ranges(struct text_layout *layout)
{
    uint64_t end = 0;
    size_t kept = 0;

    vector_sort(&layout->ranges, compare_ranges);
    VECTOR_FOREACH(range, &layout->ranges) {
        range->start = MAX(range->start, end);
        if (range->start >= range->end)
            continue;
        end = range->end;
        layout->sizes[range->band] += range->end - range->start;
        layout->size += range->end - range->start;
        layout->ranges.items[kept++] = *range;
    }
    layout->ranges.count = kept;
}

void text_layout_from_sections(struct text_layout *layout, const struct stored_binary *binary)
{
    for (size_t i = 0; i < binary->section_count; i++) {
        const struct stored_section *section = &binary->sections[i];

        add_range(layout, (struct map_name){section->name, strlen(section->name)}, section->address,
                  section->size);
    }
    finish_ranges(layout);
}

/* A map file does not say which sections are executable. */
static bool is_code(const struct map_section *output, const struct stored_binary *binary)
{
    if (binary->section_count == 0)
        return is_in_group(output->name, ".text") || is_in_group(output->name, ".plt") ||
               map_name_is(output->name, ".init") || map_name_is(output->name, ".fini");
    for (size_t i = 0; i < binary->section_count; i++)
        if (output->address == binary->sections[i].address &&
            map_name_is(output->name, binary->sections[i].name))
            return true;
    return false;
}

static int check_section(const struct linker_map *map, const struct stored_section *section,
                         struct error *error)
{
    const struct map_section *namesake = NULL;

    VECTOR_FOREACH(output, &map->outputs) {
        if (!map_name_is(output->name, section->name))
            continue;
        if (output->address == section->address && output->size == section->size)
            return 0;
        namesake = output;
    }
    if (!namesake)
        return error_set(error, -EBADMSG, "it lacks the section %s, or is cut short", section->name);
    return error_set(error, -EBADMSG,
                     "it has %s at 0x%" PRIx64 " with %" PRIu64 " bytes, and the binary at 0x%" PRIx64
                     " with %" PRIu64,
                     section->name, namesake->address, namesake->size, section->address, section->size);
}

/* Another order of the same functions leaves the sections as they were. A map lacks most local symbols, and
 * may have another of their names, so only global ones can tell. */
static int check_symbols(const struct linker_map *map, const struct leaf_profile *profile,
                         struct error *error)
{
    CLEANUP(hash_map_free) struct hash_map suspects = {0};

    VECTOR_FOREACH(leaf, &profile->leaves) {
        const struct function *function = leaf_function(leaf);
        const char *name = function->linkage_name;

        if (function->named && !function->local && function->start != 0)
            hash_map_put(&suspects, hash_text(name, 0))->number = function->start;
    }
    VECTOR_FOREACH(symbol, &map->symbols) {
        const struct hash_entry *entry =
            hash_map_find(&suspects, hash_bytes(symbol->name.text, symbol->name.size, 0));

        if (entry && entry->number == symbol->address)
            hash_map_remove(&suspects, entry->key);
    }
    VECTOR_FOREACH(symbol, &map->symbols) {
        const struct hash_entry *entry =
            hash_map_find(&suspects, hash_bytes(symbol->name.text, symbol->name.size, 0));

        if (entry)
            return error_set(error, -EBADMSG, "it has %.*s at 0x%" PRIx64 ", and the binary at 0x%" PRIx64,
                             (int)MIN(symbol->name.size, 200), symbol->name.text, symbol->address,
                             entry->number);
    }
    return 0;
}

static bool covers(const struct text_layout *layout, uint64_t address)
{
    size_t index = text_layout_seek(layout, address);

    return index < layout->ranges.count && layout->ranges.items[index].start <= address;
}

/* Without the binary's sections, the samples are the only evidence. */
static int check_samples(const struct text_layout *layout, const struct leaf_profile *profile,
                         struct error *error)
{
    uint64_t outside = 0;

    VECTOR_FOREACH(leaf, &profile->leaves)
        outside += covers(layout, leaf->location->address) ? 0 : leaf->samples;
    if (outside <= profile->samples / 100)
        return 0;
    return error_set(error, -EBADMSG, "%" PRIu64 " of %" PRIu64 " samples lie outside its code%s", outside,
                     profile->samples,
                     profile->binary->address_kind == ADDRESS_RUN_TIME
                         ? "; perf script prints run-time addresses or file offsets, so import the perf.data"
                         : "");
}

static int check_match(const struct text_layout *layout, const struct linker_map *map,
                       const struct leaf_profile *profile, struct error *error)
{
    const struct stored_binary *binary = profile->binary;

    if (binary->section_count == 0)
        return check_samples(layout, profile, error);
    for (size_t i = 0; i < binary->section_count; i++) {
        int r = binary->sections[i].size > 0 ? check_section(map, &binary->sections[i], error) : 0;

        if (r < 0)
            return r;
    }
    return check_symbols(map, profile, error);
}

int text_layout_from_map(struct text_layout *layout, const struct buffer *map_file,
                         const struct leaf_profile *profile, struct error *error)
{
    CLEANUP(linker_map_free) struct linker_map map = {0};
    const struct stored_binary *binary = profile->binary;

    if (binary->address_kind != ADDRESS_VIRTUAL && binary->address_kind != ADDRESS_RUN_TIME)
        return error_set(error, -ENODATA,
                         "a map file needs link-time addresses, and the samples in %s have only offsets%s",
                         binary->path, binary->kernel ? "" : ", because the file could not be read");
    int r = linker_map_parse(map_file->data, map_file->size, &map, error);
    if (r < 0)
        return r;

    VECTOR_FOREACH(input, &map.inputs)
        if (is_code(&map.outputs.items[input->output], binary))
            add_range(layout, input->name, input->address, input->size);
    finish_ranges(layout);

    r = check_match(layout, &map, profile, error);
    if (r < 0)
        error_prefix(error, "the map file does not belong to %.300s", binary->path);
    return r;
}

void text_layout_free(struct text_layout *layout)
{
    vector_free(&layout->ranges);
}

size_t text_layout_seek(const struct text_layout *layout, uint64_t address)
{
    return VECTOR_PARTITION(&layout->ranges, range, range->end <= address);
}

enum band text_layout_band(const struct text_layout *layout, uint64_t address)
{
    return covers(layout, address) ? layout->ranges.items[text_layout_seek(layout, address)].band
                                   : BAND_NORMAL;
}
