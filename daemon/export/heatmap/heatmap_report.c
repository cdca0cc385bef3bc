/* What the heat map means for the layout of the code: the samples of each band, the functions that run
 * although they are in cold sections, and how many pages the running code is spread over. */
#include <inttypes.h>
#include <stdio.h>

#include "base/hash_map.h"
#include "export/heatmap/heatmap.h"

#define PAGES_IN_A_NOTE 8

struct short_text heatmap_share(uint64_t part, uint64_t whole)
{
    struct short_text result = {"<0.1%"};
    double percent = whole > 0 ? 100 * (double)part / (double)whole : 0;

    if (part == 0 || percent >= 0.05)
        snprintf(result.text, sizeof(result.text), "%.1f%%", percent);
    return result;
}

char *heatmap_function_label(const struct function *function)
{
    bool split = function->linkage_name != function->name && strstr(function->linkage_name, ".cold");

    return xasprintf("%s%s", function->name, split ? ".cold" : "");
}

static int compare_functions(const void *left, const void *right)
{
    const struct function_total *a = left, *b = right;

    return a->samples != b->samples ? COMPARE(b->samples, a->samples) : COMPARE(a->address, b->address);
}

static void sum_functions(struct heatmap *heatmap)
{
    CLEANUP(hash_map_free) struct hash_map places = {0};
    struct heatmap_report *report = &heatmap->report;

    VECTOR_FOREACH(leaf, &heatmap->profile.leaves) {
        const struct function *function = leaf_function(leaf);
        enum band band = text_layout_band(&heatmap->layout, leaf->location->address);
        struct hash_entry *place = hash_map_put(&places, (uint64_t)function->id * BAND_COUNT + band);

        if (place->number == 0)
            place->number = places.count;
        struct function_total *total = vector_at(&report->functions, place->number - 1);
        if (leaf->samples > total->peak)
            *total = (struct function_total){function, leaf->location->address, total->samples, leaf->samples,
                                             band};
        total->samples += leaf->samples;
        report->band_samples[band] += leaf->samples;
    }
    vector_sort(&report->functions, compare_functions);
    VECTOR_FOREACH(total, &report->functions)
        if (total->band >= BAND_STARTUP && report->cold_count < HEATMAP_COLD_FUNCTIONS)
            report->cold[report->cold_count++] = total;
}

static int compare_pages(const void *left, const void *right)
{
    const struct page_total *a = left, *b = right;

    return a->samples != b->samples ? COMPARE(b->samples, a->samples) : COMPARE(a->address, b->address);
}

static void sum_pages(struct heatmap *heatmap)
{
    static const unsigned percents[HEATMAP_PAGE_SETS] = {50, 90, 99};
    struct heatmap_report *report = &heatmap->report;
    struct page_total *page = NULL;
    uint64_t held = 0;
    size_t count = 0;

    VECTOR_FOREACH(leaf, &heatmap->profile.leaves) {
        uint64_t address = leaf->location->address / HEATMAP_PAGE_SIZE * HEATMAP_PAGE_SIZE;

        if (!page || page->address != address)
            page = vector_at(&report->pages, report->pages.count);
        *page = (struct page_total){address, page->samples + leaf->samples};
    }
    vector_sort(&report->pages, compare_pages);
    for (size_t i = 0; i < HEATMAP_PAGE_SETS; i++) {
        while (count < report->pages.count &&
               100 * (double)held < percents[i] * (double)heatmap->profile.samples)
            held += report->pages.items[count++].samples;
        report->page_sets[i] = (struct page_set){percents[i], count};
    }
}

static uint64_t count_code_pages(const struct text_layout *layout)
{
    uint64_t count = 0, next = 0;

    VECTOR_FOREACH(range, &layout->ranges) {
        uint64_t end = (range->end - 1) / HEATMAP_PAGE_SIZE + 1;

        count += end - MAX(next, range->start / HEATMAP_PAGE_SIZE);
        next = end;
    }
    return count;
}

void heatmap_report_make(struct heatmap *heatmap)
{
    sum_functions(heatmap);
    sum_pages(heatmap);
    heatmap->report.code_pages = count_code_pages(&heatmap->layout);
}

void heatmap_list_pages(const struct heatmap_report *report, size_t set, size_t most, struct buffer *text)
{
    size_t first = set > 0 ? report->page_sets[set - 1].count : 0, end = report->page_sets[set].count;

    if (set > 0)
        buffer_add_text(text, first == end ? "the same" : "also ");
    for (size_t i = first; i < MIN(end, first + most); i++)
        buffer_printf(text, "%s0x%" PRIx64, i > first ? ", " : "", report->pages.items[i].address);
    if (end > first + most)
        buffer_printf(text, " and %zu more", end - first - most);
}

static void note_bands(const struct heatmap *heatmap, struct cursor *cursor)
{
    const struct heatmap_report *report = &heatmap->report;
    uint64_t samples = heatmap->profile.samples;

    for (enum band band = 0; band < BAND_COUNT; band++)
        if (heatmap->layout.sizes[band] > 0)
            cursor_note(cursor, "%s text: %s, %" PRIu64 " samples (%s)", band_name(band),
                        format_size(heatmap->layout.sizes[band]).text, report->band_samples[band],
                        heatmap_share(report->band_samples[band], samples).text);
    for (size_t i = 0; i < report->cold_count; i++) {
        AUTO_FREE char *label = heatmap_function_label(report->cold[i]->function);

        cursor_note(cursor, "runs in %s text: %.300s, %" PRIu64 " samples (%s)",
                    band_name(report->cold[i]->band), label, report->cold[i]->samples,
                    heatmap_share(report->cold[i]->samples, samples).text);
    }
}

void heatmap_report_note(const struct heatmap *heatmap, struct cursor *cursor)
{
    if (heatmap->hidden > 0)
        cursor_note(cursor, "%" PRIu64 " samples lie beyond --max-x or --max-y; the report still counts them",
                    heatmap->hidden);
    if (heatmap_has_bands(heatmap))
        note_bands(heatmap, cursor);
    else if (heatmap->profile.binary->address_kind == ADDRESS_VIRTUAL)
        cursor_note(cursor,
                    "no hot or cold sections are known; a linker's map file (--mapfile) shows any there are");

    for (size_t i = 0; i < HEATMAP_PAGE_SETS; i++) {
        CLEANUP(buffer_free) struct buffer pages = {0};
        const struct page_set *set = &heatmap->report.page_sets[i];

        heatmap_list_pages(&heatmap->report, i, PAGES_IN_A_NOTE, &pages);
        cursor_note(cursor, "%u%% of the samples lie in %zu page%s (%s): %s", set->percent, set->count,
                    set->count == 1 ? "" : "s", format_size(set->count * HEATMAP_PAGE_SIZE).text,
                    buffer_text(&pages));
    }
}
