/* The upper half of the heat map. From left to right, on one address axis: the grid, the bands, the
 * histogram, and the names of the hottest functions. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "export/heatmap/heatmap.h"
#include "export/heatmap/svg.h"

enum {
    TOP = 104,
    HEIGHT = 480,
    BOTTOM = TOP + HEIGHT,
    GRID_LEFT = 150,
    GRID_WIDTH = 610,
    BANDS_LEFT = GRID_LEFT + GRID_WIDTH + 6,
    BANDS_WIDTH = 58,
    BARS_LEFT = BANDS_LEFT + BANDS_WIDTH + 6,
    BARS_WIDTH = 130,
    NAMES_LEFT = BARS_LEFT + BARS_WIDTH + 10,
    NAME_WIDTH = 31, /* characters */
    MOST_NAMES = 16,
    LINE_HEIGHT = 14,
    TICK_SPACING = 36,
};

/* Darker with each step, so that it also reads in grey and to the colour-blind. */
static const char *const heat_colours[] = {"#fbd06b", "#f9a242", "#ef7434", "#d8483e",
                                           "#ad2a5a", "#781c6d", "#45106a", "#160b39"};

/* A logarithmic scale: the least count of each colour. */
struct heat_scale {
    uint64_t from[ARRAY_SIZE(heat_colours)];
    size_t count;
    uint64_t most;
};

const char *heatmap_band_colour(enum band band)
{
    static const char *const colours[BAND_COUNT] = {"#c8372d", "#737d8a", "#1b8a5a", "#8a56b8", "#2474c4"};

    return colours[band];
}

static double row_height(const struct heatmap *heatmap)
{
    return (double)HEIGHT / (double)heatmap->row_count;
}

/* Of the lower edge of a row. */
static double row_y(const struct heatmap *heatmap, double row)
{
    return BOTTOM - row * row_height(heatmap);
}

static uint64_t span_base(const struct heatmap *heatmap, const struct address_span *span)
{
    return span->first - span->first % heatmap->row_size;
}

static struct heat_scale make_scale(const struct heatmap *heatmap)
{
    const size_t levels = ARRAY_SIZE(heat_colours);
    struct heat_scale scale = {.from = {1}, .count = 1, .most = 1};

    for (size_t row = 0; row < heatmap->row_count; row++)
        for (size_t column = 0; column < heatmap->column_count; column++)
            scale.most = MAX(scale.most, heatmap->rows[row].cells[column]);
    for (size_t i = 1; i < levels && scale.from[i - 1] < scale.most; i++) {
        uint64_t from = (uint64_t)pow((double)scale.most, (double)i / (double)levels);

        scale.from[scale.count++] = MAX(from, scale.from[i - 1] + 1);
    }
    return scale;
}

/* A short scale still goes from the lightest colour to a dark one. */
static const char *level_colour(const struct heat_scale *scale, size_t level)
{
    return heat_colours[scale->count > 1 ? level * (ARRAY_SIZE(heat_colours) - 1) / (scale->count - 1) : 3];
}

static bool has_level(const struct heat_scale *scale, size_t level, uint64_t samples)
{
    return samples >= scale->from[level] && (level + 1 == scale->count || samples < scale->from[level + 1]);
}

/* One path for each colour, in units of cells: at most 18 bytes a cell. */
static void draw_cells(const struct heatmap *heatmap, const struct heat_scale *scale, struct buffer *svg)
{
    buffer_printf(svg,
                  "<svg x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %f %zu\" "
                  "preserveAspectRatio=\"none\" shape-rendering=\"crispEdges\" id=\"cells\">\n",
                  GRID_LEFT, TOP, GRID_WIDTH, HEIGHT,
                  (double)heatmap->duration / (double)heatmap->column_time, heatmap->row_count);
    for (size_t level = 0; level < scale->count; level++) {
        buffer_printf(svg, "<path fill=\"%s\" d=\"", level_colour(scale, level));
        for (size_t row = 0; row < heatmap->row_count; row++)
            for (size_t column = 0; column < heatmap->column_count; column++)
                if (has_level(scale, level, heatmap->rows[row].cells[column]))
                    buffer_printf(svg, "M%zu %zuh1v1h-1z", column, heatmap->row_count - 1 - row);
        buffer_add_text(svg, "\"/>\n");
    }
    buffer_add_text(svg, "</svg>\n");
}

static struct short_text format_count(uint64_t count)
{
    struct short_text result;

    if (count < 10000)
        snprintf(result.text, sizeof(result.text), "%" PRIu64, count);
    else if (count < 1000000)
        snprintf(result.text, sizeof(result.text), "%.0fk", (double)count / 1e3);
    else
        snprintf(result.text, sizeof(result.text), "%.3gM", (double)count / 1e6);
    return result;
}

/* The largest unit that time reaches. Seconds are used from a tenth of one. */
static int64_t time_unit(uint64_t time, const char **name)
{
    static const struct {
        int64_t from, length;
        const char *name;
    } units[] = {{DAY, DAY, "d"},
                 {HOUR, HOUR, "h"},
                 {MINUTE, MINUTE, "min"},
                 {SECOND / 10, SECOND, "s"},
                 {0, MILLISECOND, "ms"}};
    size_t i = 0;

    while (time < (uint64_t)units[i].from)
        i++;
    *name = units[i].name;
    return units[i].length;
}

static void draw_legend(const struct heatmap *heatmap, const struct heat_scale *scale, struct buffer *svg)
{
    const double width = 34, left = GRID_LEFT + GRID_WIDTH - width * (double)scale->count;
    const char *unit;
    double time = (double)heatmap->column_time / (double)time_unit(heatmap->column_time, &unit);

    svg_text(svg, left - 10, TOP - 9, "small end", "Samples in a cell of %g %s × %s", time, unit,
             format_size(heatmap->row_size).text);
    for (size_t level = 0; level < scale->count; level++) {
        double x = left + width * (double)level;
        bool open_ended = level + 1 == scale->count && scale->most > scale->from[level];

        svg_rectangle(svg, x, TOP - 18, width, 10, level_colour(scale, level));
        svg_text(svg, x, TOP - 22, "small", "%s%s", format_count(scale->from[level]).text,
                 open_ended ? "+" : "");
    }
}

static void draw_time_axis(const struct heatmap *heatmap, struct buffer *svg)
{
    uint64_t step = heatmap_time_step(heatmap->duration, 10);
    const char *unit;
    double length = (double)time_unit(step, &unit);

    for (uint64_t i = 0; i <= heatmap->duration / step; i++) {
        double x = GRID_LEFT + GRID_WIDTH * (double)(i * step) / (double)heatmap->duration;

        svg_line(svg, x, BOTTOM, 0, 5, "axis");
        svg_text(svg, x, BOTTOM + 18, "small middle", "%g", (double)(i * step) / length);
    }
    svg_text(svg, GRID_LEFT + GRID_WIDTH / 2.0, BOTTOM + 38, "middle", "Time since the first sample (%s)",
             unit);
}

static void draw_address_tick(double y, uint64_t address, struct buffer *svg)
{
    svg_line(svg, GRID_LEFT - 5, y, 5, 0, "axis");
    svg_text(svg, GRID_LEFT - 8, y + 4, "small code end", "0x%" PRIx64, address);
}

static void draw_span(const struct heatmap *heatmap, const struct address_span *span, struct buffer *svg)
{
    uint64_t base = span_base(heatmap, span), step = 1;
    double bottom = row_y(heatmap, (double)span->first_row), gap = HEATMAP_SPAN_GAP * row_height(heatmap);

    while ((double)step * row_height(heatmap) < TICK_SPACING)
        step *= 2;
    if (span->first_row > 0)
        svg_rectangle(svg, GRID_LEFT, bottom + gap / 3, GRID_WIDTH, gap / 3, "#d5d9de");
    draw_address_tick(bottom, base, svg);
    for (size_t row = 1; row < span->rows; row++)
        if ((base / heatmap->row_size + row) % step == 0 && (double)row * row_height(heatmap) >= LINE_HEIGHT)
            draw_address_tick(row_y(heatmap, (double)(span->first_row + row)), base + row * heatmap->row_size,
                              svg);
}

static void draw_address_axis(const struct heatmap *heatmap, struct buffer *svg)
{
    static const char *const titles[] = {
        [ADDRESS_VIRTUAL] = "Address in the ELF file",
        [ADDRESS_FILE_OFFSET] = "Offset in the file",
        [ADDRESS_RUN_TIME] = "Address as recorded",
        [ADDRESS_KERNEL] = "Offset in the kernel's code",
    };
    uint64_t highest = heatmap->spans[heatmap->span_count - 1].last;
    int digits = snprintf(NULL, 0, "0x%" PRIx64, highest);

    for (size_t i = 0; i < heatmap->span_count; i++)
        draw_span(heatmap, &heatmap->spans[i], svg);
    buffer_printf(svg, "<g transform=\"translate(%d %d) rotate(-90)\">", MAX(GRID_LEFT - 24 - 7 * digits, 14),
                  TOP + HEIGHT / 2);
    svg_text(svg, 0, 0, "middle", "%s%s", titles[heatmap->profile.binary->address_kind],
             heatmap->span_count > 1 ? ", skipping the gaps marked grey" : "");
    buffer_add_text(svg, "</g>\n");
}

/* The band with most bytes at a line of pixels, counted from the bottom; BAND_COUNT if there is no code.
 * Drawing by pixel keeps the picture small however many ranges there are. */
static enum band band_at(const struct heatmap *heatmap, int line)
{
    const struct text_layout *layout = &heatmap->layout;
    unsigned __int128 size = (unsigned __int128)heatmap->row_size * heatmap->row_count;
    uint64_t start = span_base(heatmap, heatmap->spans) + (uint64_t)(size * (unsigned)line / HEIGHT);
    uint64_t end = start + (uint64_t)(size / HEIGHT) + 1, bytes[BAND_COUNT + 1] = {0};
    enum band best = BAND_COUNT;

    for (size_t i = text_layout_seek(layout, start); i < layout->ranges.count; i++) {
        const struct text_range *range = &layout->ranges.items[i];

        if (range->start >= end)
            break;
        bytes[range->band] += MIN(range->end, end) - MAX(range->start, start);
        if (bytes[range->band] > bytes[best])
            best = range->band;
    }
    return best;
}

static void draw_band(enum band band, int top, int height, struct buffer *svg)
{
    svg_rectangle(svg, BANDS_LEFT, top, BANDS_WIDTH, height, heatmap_band_colour(band));
    if (height >= LINE_HEIGHT - 2)
        svg_text(svg, BANDS_LEFT + BANDS_WIDTH / 2.0, top + height / 2.0 + 4, "small middle white", "%s",
                 band_name(band));
    if (band == BAND_NORMAL)
        return;
    buffer_add_text(svg, "<g opacity=\"0.09\">");
    svg_rectangle(svg, GRID_LEFT, top, GRID_WIDTH, height, heatmap_band_colour(band));
    buffer_add_text(svg, "</g>\n");
}

/* Padding is drawn as part of what lies below it. */
static void draw_bands(const struct heatmap *heatmap, struct buffer *svg)
{
    enum band current = BAND_COUNT;
    int start = 0, end = 0;

    if (heatmap->layout.size == 0)
        return;
    svg_text(svg, BANDS_LEFT + BANDS_WIDTH / 2.0, TOP - 9, "small middle", "Band");
    for (int line = 0; line <= HEIGHT; line++) {
        enum band band = line < HEIGHT ? band_at(heatmap, line) : BAND_COUNT;

        if (band == BAND_COUNT && line < HEIGHT)
            continue;
        if (band != current || line - end > LINE_HEIGHT) {
            if (band != BAND_COUNT && line - end <= LINE_HEIGHT)
                end = line;
            if (current != BAND_COUNT)
                draw_band(current, BOTTOM - end, end - start, svg);
            current = band;
            start = line;
        }
        end = line + 1;
    }
}

static double bar_length(uint64_t samples, uint64_t most)
{
    return samples > 0 ? MAX(BARS_WIDTH * (double)samples / (double)most, 1) : 0;
}

static void draw_bar(const struct heatmap *heatmap, size_t index, uint64_t address, uint64_t most,
                     struct buffer *svg)
{
    const struct heatmap_row *row = &heatmap->rows[index];
    double x = BARS_LEFT;
    AUTO_FREE char *tip = xasprintf("0x%" PRIx64 ": %" PRIu64 " samples (%s)", address, row->samples,
                                    heatmap_share(row->samples, heatmap->profile.samples).text);

    buffer_add_text(svg, "<g class=\"bar\"><title>");
    svg_escape(svg, tip, SIZE_MAX);
    buffer_add_text(svg, "</title>\n");
    for (enum band band = 0; band < BAND_COUNT; band++) {
        double length = bar_length(row->bands[band], most);

        if (length > 0)
            svg_rectangle(svg, x, row_y(heatmap, (double)index + 1), length, row_height(heatmap),
                          heatmap_band_colour(band));
        x += length;
    }
    buffer_add_text(svg, "</g>\n");
}

/* The hottest first, each at its hottest instruction, unless a hotter one has taken the place. */
static void draw_names(const struct heatmap *heatmap, uint64_t most, struct buffer *svg)
{
    double taken[MOST_NAMES];
    size_t count = 0;

    VECTOR_FOREACH(total, &heatmap->report.functions) {
        int row = heatmap_row_of(heatmap, total->address);
        double y = row_y(heatmap, row + 0.5);
        bool fits = row >= 0 && heatmap->rows[row].samples > 0;

        if (count == MOST_NAMES || total->samples < heatmap->profile.samples / 200)
            return;
        for (size_t i = 0; i < count; i++)
            fits &= fabs(taken[i] - y) >= LINE_HEIGHT - 2;
        if (!fits)
            continue;
        taken[count++] = y;

        AUTO_FREE char *label = xasprintf(
            "%s %s", heatmap_share(total->samples, heatmap->profile.samples).text, total->function->name);
        double x = BARS_LEFT + bar_length(heatmap->rows[row].samples, most) + 3;
        svg_line(svg, x, y, NAMES_LEFT - 3 - x, 0, "leader");
        svg_name(svg, NAMES_LEFT, y + 4, "small code", label, NAME_WIDTH);
    }
}

static void draw_histogram(const struct heatmap *heatmap, struct buffer *svg)
{
    uint64_t most = 2;

    for (size_t row = 0; row < heatmap->row_count; row++)
        most = MAX(most, heatmap->rows[row].samples);
    for (const struct address_span *span = heatmap->spans; span < heatmap->spans + heatmap->span_count;
         span++)
        for (size_t row = 0; row < span->rows; row++)
            if (heatmap->rows[span->first_row + row].samples > 0)
                draw_bar(heatmap, span->first_row + row, span_base(heatmap, span) + row * heatmap->row_size,
                         most, svg);

    const uint64_t ticks[] = {0, most / 2, most};
    for (size_t i = 0; i < ARRAY_SIZE(ticks); i++) {
        double x = BARS_LEFT + bar_length(ticks[i], most);

        svg_line(svg, x, BOTTOM, 0, 5, "axis");
        svg_text(svg, x, BOTTOM + 18, "small middle", "%s", format_count(ticks[i]).text);
    }
    svg_line(svg, BARS_LEFT, TOP, 0, HEIGHT, "axis");
    svg_line(svg, BARS_LEFT, BOTTOM, BARS_WIDTH, 0, "axis");
    svg_text(svg, BARS_LEFT + BARS_WIDTH / 2.0, BOTTOM + 38, "middle", "Samples in %s",
             format_size(heatmap->row_size).text);
    svg_text(svg, BARS_LEFT, TOP - 9, "small", "Histogram");
    svg_text(svg, NAMES_LEFT, TOP - 9, "small", "Hottest functions");
    draw_names(heatmap, most, svg);
}

void heatmap_draw_plot(const struct heatmap *heatmap, struct buffer *svg)
{
    struct heat_scale scale = make_scale(heatmap);

    draw_bands(heatmap, svg);
    draw_cells(heatmap, &scale, svg);
    draw_legend(heatmap, &scale, svg);
    draw_time_axis(heatmap, svg);
    draw_address_axis(heatmap, svg);
    buffer_printf(svg, "<path d=\"M%d %dh%dv%dh-%dz\" class=\"axis\"/>\n", GRID_LEFT, TOP, GRID_WIDTH, HEIGHT,
                  GRID_WIDTH);
    draw_histogram(heatmap, svg);
}
