/* What the heat map's files share: heatmap.c counts samples into a grid, heatmap_report.c sums them up, and
 * heatmap_plot.c and heatmap_page.c draw. The grid and the report have fixed limits, and so has the SVG. */
#pragma once

#include "base/text.h"
#include "export/heatmap/text_layout.h"

enum {
    HEATMAP_COLUMNS = 220,
    HEATMAP_ROWS = 160,
    HEATMAP_SPANS = 8,
    HEATMAP_SPAN_GAP = 4, /* rows */
    HEATMAP_COLD_FUNCTIONS = 10,
    HEATMAP_PAGE_SIZE = 4096,
    HEATMAP_PAGE_SETS = 3,
};

/* A stretch of the address axis, which skips what lies between far-apart pieces of code. */
struct address_span {
    uint64_t first, last; /* inclusive */
    size_t first_row, rows;
};

struct heatmap_row {
    uint64_t cells[HEATMAP_COLUMNS];
    uint64_t bands[BAND_COUNT];
    uint64_t samples;
};

struct function_total {
    const struct function *function;
    uint64_t address; /* of its hottest instruction */
    uint64_t samples, peak;
    enum band band;
};

/* The fewest pages that hold some share of the samples: the first count of heatmap_report.pages. */
struct page_set {
    unsigned percent;
    size_t count;
};

struct page_total {
    uint64_t address, samples;
};

struct heatmap_report {
    uint64_t band_samples[BAND_COUNT];
    VECTOR(struct function_total) functions; /* most samples first */
    const struct function_total *cold[HEATMAP_COLD_FUNCTIONS];
    size_t cold_count;
    VECTOR(struct page_total) pages; /* most samples first */
    struct page_set page_sets[HEATMAP_PAGE_SETS];
    uint64_t code_pages; /* 0 if the layout is unknown */
};

struct heatmap {
    const char *title; /* NULL for the default */
    const struct survey *survey;
    struct leaf_profile profile;
    struct text_layout layout;
    struct heatmap_report report;

    uint64_t duration, column_time;
    size_t column_count;
    struct address_span spans[HEATMAP_SPANS];
    size_t span_count;
    uint64_t row_size; /* bytes; a power of two */
    size_t row_count;
    struct heatmap_row rows[HEATMAP_ROWS]; /* from the lowest address */
    uint64_t hidden;                       /* samples beyond --max-x or --max-y */
};

/* -1 if the address is not on the axis. */
int heatmap_row_of(const struct heatmap *heatmap, uint64_t address);

/* The least round length of time that cuts duration into at most that many parts. */
uint64_t heatmap_time_step(uint64_t duration, size_t parts);

void heatmap_report_make(struct heatmap *heatmap);
void heatmap_report_note(const struct heatmap *heatmap, struct cursor *cursor);

/* Whether anything is known to be hot or cold. */
static inline bool heatmap_has_bands(const struct heatmap *heatmap)
{
    return heatmap->layout.size > heatmap->layout.sizes[BAND_NORMAL];
}

/* The addresses of the hottest pages that this set adds to the one before. */
void heatmap_list_pages(const struct heatmap_report *report, size_t set, size_t most, struct buffer *text);

/* The caller frees it. The cold part that a compiler split off a function is NAME.cold. */
char *heatmap_function_label(const struct function *function);

/* 12.5%; never 0.0% of something. */
struct short_text heatmap_share(uint64_t part, uint64_t whole);

const char *heatmap_band_colour(enum band band);
void heatmap_draw_plot(const struct heatmap *heatmap, struct buffer *svg);
void heatmap_draw_page(const struct heatmap *heatmap, struct buffer *svg);
