/* The heat map's page: a heading, the plot, and the report as three tables. */
#include <inttypes.h>

#include "base/time_text.h"
#include "export/heatmap/heatmap.h"
#include "export/heatmap/svg.h"

enum {
    WIDTH = 1200,
    MARGIN = 30,
    COLUMN_WIDTH = 550,
    RIGHT_COLUMN = WIDTH - MARGIN - COLUMN_WIDTH,
    TABLES_TOP = 664,
    HEADING_HEIGHT = 22,
    ROW_HEIGHT = 19,
    TITLE_WIDTH = 90, /* characters */
    DETAILS_WIDTH = 165,
    NAME_WIDTH = 46,
};

static const char style[] =
    "<style>\n"
    "text{font-family:system-ui,'DejaVu Sans',sans-serif;font-size:12px;fill:#1f2630}\n"
    ".title{font-size:20px;font-weight:bold}.heading{font-size:14px;font-weight:bold}\n"
    ".small{font-size:11px}.quiet{fill:#5b6573}.white{fill:#fff}\n"
    ".code{font-family:ui-monospace,'DejaVu Sans Mono',monospace}\n"
    ".middle{text-anchor:middle}.end{text-anchor:end}\n"
    ".axis{fill:none;stroke:#5b6573}.rule{stroke:#d5d9de}.leader{stroke:#9aa3ae;stroke-dasharray:1 2}\n"
    "rect{shape-rendering:crispEdges}\n"
    "</style>\n";

/* A negative x is where a column ends that is aligned to the right. */
struct column {
    int x;
    const char *title;
};

struct table {
    struct buffer *svg;
    int left, y;
    const struct column *columns, *next;
};

static void add_cell(struct table *table, const char *classes, const char *text)
{
    AUTO_FREE char *all = xasprintf("%s%s", classes, table->next->x < 0 ? " end" : "");

    svg_text(table->svg, table->left + abs(table->next->x), table->y, all, "%s", text);
    table->next++;
}

static void add_number(struct table *table, uint64_t number)
{
    AUTO_FREE char *text = xasprintf("%" PRIu64, number);

    add_cell(table, "", text);
}

static void add_band(struct table *table, enum band band)
{
    svg_rectangle(table->svg, table->left + table->next->x - 16, table->y - 10, 11, 11,
                  heatmap_band_colour(band));
    add_cell(table, "", band_name(band));
}

static void begin_row(struct table *table)
{
    table->y += ROW_HEIGHT;
    table->next = table->columns;
}

/* columns end with an empty one. */
static void begin_table(struct table *table, const char *heading, const struct column *columns)
{
    svg_text(table->svg, table->left, table->y, "heading", "%s", heading);
    table->y += HEADING_HEIGHT;
    for (table->next = table->columns = columns; table->next->title;)
        add_cell(table, "small quiet", table->next->title);
    svg_line(table->svg, table->left, table->y + 5, COLUMN_WIDTH, 0, "rule");
}

static void add_remark(struct table *table, const char *text)
{
    begin_row(table);
    svg_text(table->svg, table->left, table->y, "quiet", "%s", text);
}

static void draw_bands(const struct heatmap *heatmap, struct table *table)
{
    static const struct column columns[] = {{16, "Band"},
                                            {-190, "Size"},
                                            {-310, "Share of code"},
                                            {-420, "Samples"},
                                            {-COLUMN_WIDTH, "Share of samples"},
                                            {0}};
    const struct text_layout *layout = &heatmap->layout;

    begin_table(table, "Bands of text", columns);
    if (layout->size == 0)
        add_remark(table, "The sections of this code are not known.");
    for (enum band band = 0; band < BAND_COUNT; band++) {
        if (layout->sizes[band] == 0)
            continue;
        begin_row(table);
        add_band(table, band);
        add_cell(table, "", format_size(layout->sizes[band]).text);
        add_cell(table, "", heatmap_share(layout->sizes[band], layout->size).text);
        add_number(table, heatmap->report.band_samples[band]);
        add_cell(table, "", heatmap_share(heatmap->report.band_samples[band], heatmap->profile.samples).text);
    }
}

static void draw_pages(const struct heatmap *heatmap, struct table *table)
{
    static const struct column columns[] = {{0, "Samples"},    {-105, "Pages"},        {-190, "Size"},
                                            {-260, "Of code"}, {280, "Hottest first"}, {0}};
    const struct heatmap_report *report = &heatmap->report;
    size_t listed = heatmap->spans[heatmap->span_count - 1].last >> 28 ? 1 : 2;

    begin_table(table, "The fewest 4 KiB pages that hold the samples", columns);
    for (size_t i = 0; i < HEATMAP_PAGE_SETS; i++) {
        CLEANUP(buffer_free) struct buffer pages = {0};
        const struct page_set *set = &report->page_sets[i];
        AUTO_FREE char *percent = xasprintf("%u%%", set->percent);

        heatmap_list_pages(report, i, listed, &pages);
        begin_row(table);
        add_cell(table, "", percent);
        add_number(table, set->count);
        add_cell(table, "", format_size(set->count * HEATMAP_PAGE_SIZE).text);
        add_cell(table, "", report->code_pages ? heatmap_share(set->count, report->code_pages).text : "–");
        add_cell(table, "small code", buffer_text(&pages));
    }
}

static void draw_cold_functions(const struct heatmap *heatmap, struct table *table)
{
    static const struct column columns[] = {
        {0, "Function"}, {366, "Band"}, {-490, "Samples"}, {-COLUMN_WIDTH, "Share"}, {0}};
    const struct heatmap_report *report = &heatmap->report;

    begin_table(table, "Hottest functions in cold sections", columns);
    if (!heatmap_has_bands(heatmap))
        add_remark(table, "No cold sections are known. A linker's map file (--mapfile) shows any there are.");
    else if (report->cold_count == 0)
        add_remark(table, "None: no sample lies in startup, exit or unlikely text.");
    for (size_t i = 0; i < report->cold_count; i++) {
        AUTO_FREE char *label = heatmap_function_label(report->cold[i]->function);

        begin_row(table);
        svg_name(table->svg, table->left, table->y, "code", label, NAME_WIDTH);
        table->next++;
        add_band(table, report->cold[i]->band);
        add_number(table, report->cold[i]->samples);
        add_cell(table, "", heatmap_share(report->cold[i]->samples, heatmap->profile.samples).text);
    }
}

/* Returns where they end. */
static int draw_tables(const struct heatmap *heatmap, struct buffer *svg)
{
    struct table left = {.svg = svg, .left = MARGIN, .y = TABLES_TOP};
    struct table right = {.svg = svg, .left = RIGHT_COLUMN, .y = TABLES_TOP};

    draw_bands(heatmap, &left);
    left.y += 2 * ROW_HEIGHT;
    draw_pages(heatmap, &left);
    draw_cold_functions(heatmap, &right);
    return MAX(left.y, right.y);
}

static void draw_heading(const struct heatmap *heatmap, const char *title, struct buffer *svg)
{
    CLEANUP(buffer_free) struct buffer details = {0};
    const struct stored_binary *binary = heatmap->profile.binary;

    buffer_printf(&details, "%" PRIu64 " samples of %s", heatmap->profile.samples,
                  heatmap->survey->events[0]->name);
    if (heatmap->hidden > 0)
        buffer_printf(&details, " (%" PRIu64 " beyond the axes)", heatmap->hidden);
    if (heatmap->survey->has_wall_clock)
        buffer_printf(&details, " from %s", format_time(heatmap->survey->first_time).text);
    if (*binary->build_id)
        buffer_printf(&details, " · build %.12s", binary->build_id);
    buffer_printf(&details, " · %s", binary->path);
    svg_name(svg, MARGIN, 36, "title", title, TITLE_WIDTH);
    svg_name(svg, MARGIN, 57, "quiet", buffer_text(&details), DETAILS_WIDTH);
}

void heatmap_draw_page(const struct heatmap *heatmap, struct buffer *svg)
{
    CLEANUP(buffer_free) struct buffer tables = {0};
    AUTO_FREE char *title =
        heatmap->title ? xstrdup(heatmap->title) : xasprintf("Heat map of %s", heatmap->profile.binary->name);
    int height = draw_tables(heatmap, &tables) + MARGIN;

    buffer_printf(svg,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d "
                  "%d\">\n<title>",
                  WIDTH, height, WIDTH, height);
    svg_escape(svg, title, TITLE_WIDTH);
    buffer_printf(svg, "</title>\n%s", style);
    svg_rectangle(svg, 0, 0, WIDTH, height, "#fff");
    draw_heading(heatmap, title, svg);
    heatmap_draw_plot(heatmap, svg);
    buffer_add(svg, tables.data, tables.size);
    buffer_add_text(svg, "</svg>\n");
}
