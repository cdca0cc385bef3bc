/* The heat map: one binary's samples by address and time, as SVG. The first pass finds the binary and the
 * extent of its code, and the second fills the grid. */
#include "export/heatmap/heatmap.h"

#include <inttypes.h>

#include "base/time_text.h"
#include "export/format.h"

#define FEWEST_COLUMNS 20
#define SAMPLES_PER_COLUMN 4 /* with fewer, a busy loop looks like a dotted line */
#define SMALLEST_ROW 4
#define SMALLEST_SPAN 256 /* or one hot loop would fill the picture */
#define SKIPPED_GAP (64 * MIB)

/* 0 where there is none. */
struct axis_limits {
    int64_t duration;
    uint64_t size, address;
};

static void heatmap_destroy(struct heatmap *heatmap)
{
    leaf_profile_free(&heatmap->profile);
    text_layout_free(&heatmap->layout);
    vector_free(&heatmap->report.functions);
    vector_free(&heatmap->report.pages);
    free(heatmap);
}
DEFINE_CLEANUP(struct heatmap *, heatmap_destroy)

static bool parse_max_y(const char *text, struct axis_limits *limits)
{
    const char *digits = text_after(text, "0x");

    if (!digits)
        return parse_size(text, &limits->size) >= 0 && limits->size > 0;
    if (strlen(digits) > 16 || digits[strspn(digits, "0123456789abcdefABCDEF")])
        return false;
    limits->address = strtoull(digits, NULL, 16);
    return limits->address > 0;
}

static int parse_limits(const param_list *params, struct axis_limits *limits, struct error *error)
{
    const char *x = params_get(params, "max-x"), *y = params_get(params, "max-y");

    if (x && (parse_duration(x, &limits->duration) < 0 || limits->duration <= 0))
        return error_set(error, -EINVAL, "--max-x takes a duration, such as 30s; not '%.100s'", x);
    if (y && !parse_max_y(y, limits))
        return error_set(error, -EINVAL,
                         "--max-y takes a size, such as 2M, or an address, such as 0x401000; not '%.100s'",
                         y);
    return 0;
}

uint64_t heatmap_time_step(uint64_t duration, size_t parts)
{
    static const uint64_t clock_steps[] = {
        15 * SECOND, 30 * SECOND, MINUTE,   2 * MINUTE, 5 * MINUTE, 10 * MINUTE, 15 * MINUTE,
        30 * MINUTE, HOUR,        2 * HOUR, 3 * HOUR,   6 * HOUR,   12 * HOUR,
    };
    uint64_t least = (duration - 1) / parts + 1, step = MICROSECOND;

    if (least > 10 * SECOND) {
        for (size_t i = 0; i < ARRAY_SIZE(clock_steps); i++)
            if (clock_steps[i] >= least)
                return clock_steps[i];
        step = DAY;
    }
    while (5 * step < least)
        step *= 10;
    return step >= least ? step : 2 * step >= least ? 2 * step : 5 * step;
}

static void plan_columns(struct heatmap *heatmap, const struct axis_limits *limits)
{
    uint64_t sampled = (uint64_t)heatmap->survey->last_time - (uint64_t)heatmap->survey->first_time;
    uint64_t most = MIN(MAX(heatmap->profile.samples / SAMPLES_PER_COLUMN, FEWEST_COLUMNS), HEATMAP_COLUMNS);

    heatmap->duration = limits->duration ? (uint64_t)limits->duration : MIN(sampled, INT64_MAX) + 1;
    heatmap->column_time = heatmap_time_step(heatmap->duration, most);
    heatmap->column_count = (heatmap->duration - 1) / heatmap->column_time + 1;
    if (!limits->duration)
        heatmap->duration = heatmap->column_count * heatmap->column_time;
}

/* Takes addresses in rising order. When the spans run out, the two closest become one. */
static void include_address(struct heatmap *heatmap, uint64_t address)
{
    struct address_span *spans = heatmap->spans;
    size_t count = heatmap->span_count, closest = count;
    uint64_t gap = count > 0 ? address - spans[count - 1].last : UINT64_MAX;

    for (size_t i = 1; count == HEATMAP_SPANS && gap >= SKIPPED_GAP && i < count; i++)
        if (spans[i].first - spans[i - 1].last <
            (closest < count ? spans[closest].first - spans[closest - 1].last : gap))
            closest = i;
    if (closest < count) {
        spans[closest - 1].last = spans[closest].last;
        memmove(spans + closest, spans + closest + 1, (--count - closest) * sizeof(*spans));
    }
    if (gap < SKIPPED_GAP || count == HEATMAP_SPANS)
        spans[count - 1].last = address;
    else
        spans[count++] = (struct address_span){.first = address, .last = address};
    heatmap->span_count = count;
}

/* All of the code where its extent is known, else as much as was sampled. */
static void find_spans(struct heatmap *heatmap)
{
    const struct leaf_profile *profile = &heatmap->profile;
    const struct text_layout *layout = &heatmap->layout;

    if (layout->ranges.count == 0) {
        VECTOR_FOREACH(leaf, &profile->leaves)
            include_address(heatmap, leaf->location->address);
        for (size_t i = 0; i < heatmap->span_count; i++) {
            heatmap->spans[i].first &= ~(uint64_t)(SMALLEST_SPAN - 1);
            heatmap->spans[i].last |= SMALLEST_SPAN - 1;
        }
        return;
    }
    uint64_t lowest = profile->leaves.items[0].location->address;
    uint64_t highest = profile->leaves.items[profile->leaves.count - 1].location->address;
    heatmap->spans[heatmap->span_count++] = (struct address_span){
        .first = MIN(lowest, layout->ranges.items[0].start),
        .last = MAX(highest, layout->ranges.items[layout->ranges.count - 1].end - 1),
    };
}

static int limit_spans(struct heatmap *heatmap, const struct axis_limits *limits, struct error *error)
{
    uint64_t first = heatmap->spans[0].first;
    uint64_t end = limits->address ? limits->address : first + MIN(limits->size, UINT64_MAX - first);

    if (!limits->address && !limits->size)
        return 0;
    if (end <= first)
        return error_set(error, -EINVAL, "--max-y must lie above the start of the code, which is 0x%" PRIx64,
                         first);
    while (heatmap->spans[heatmap->span_count - 1].first >= end)
        heatmap->span_count--;
    heatmap->spans[heatmap->span_count - 1].last = end - 1;
    return 0;
}

/* Rows start at multiples of their size, so that they agree with cache lines and pages. */
static void plan_rows(struct heatmap *heatmap)
{
    for (heatmap->row_size = SMALLEST_ROW;; heatmap->row_size *= 2) {
        size_t next = 0;

        for (size_t i = 0; i < heatmap->span_count; i++) {
            struct address_span *span = &heatmap->spans[i];

            span->first_row = next;
            span->rows =
                MIN(span->last / heatmap->row_size - span->first / heatmap->row_size, HEATMAP_ROWS) + 1;
            next += span->rows + HEATMAP_SPAN_GAP;
        }
        heatmap->row_count = next - HEATMAP_SPAN_GAP;
        if (heatmap->row_count <= HEATMAP_ROWS)
            return;
    }
}

int heatmap_row_of(const struct heatmap *heatmap, uint64_t address)
{
    for (const struct address_span *span = heatmap->spans; span < heatmap->spans + heatmap->span_count;
         span++)
        if (address >= span->first && address <= span->last)
            return (int)(span->first_row + address / heatmap->row_size - span->first / heatmap->row_size);
    return -1;
}

static int fill_grid(struct heatmap *heatmap, struct cursor *cursor, struct error *error)
{
    const struct sample *sample;
    int r;

    cursor_rewind(cursor);
    while ((r = cursor_next(cursor, &sample, error)) > 0) {
        const struct location *leaf = cursor_leaf(cursor);

        if (leaf->binary != heatmap->profile.binary || sample->action != SAMPLE_TAKEN)
            continue;
        uint64_t time = (uint64_t)sample->time - (uint64_t)heatmap->survey->first_time;
        int index = heatmap_row_of(heatmap, leaf->address);
        if (index < 0 || time >= heatmap->duration) {
            heatmap->hidden += sample->count;
            continue;
        }
        struct heatmap_row *row = &heatmap->rows[index];
        row->cells[time / heatmap->column_time] += sample->count;
        row->bands[text_layout_band(&heatmap->layout, leaf->address)] += sample->count;
        row->samples += sample->count;
    }
    return r;
}

static int read_layout(struct heatmap *heatmap, const struct export_request *request, struct error *error)
{
    if (request->side_file)
        return text_layout_from_map(&heatmap->layout, request->side_file, &heatmap->profile, error);
    if (params_get(request->params, "mapfile"))
        return error_set(error, -EINVAL, "the map file is empty, or was not sent as the request's body");
    text_layout_from_sections(&heatmap->layout, heatmap->profile.binary);
    return 0;
}

static int count_samples(struct heatmap *heatmap, const struct export_request *request, struct error *error)
{
    struct axis_limits limits = {0};
    int r = parse_limits(request->params, &limits, error);

    if (r >= 0)
        r = leaf_profile_read(&heatmap->profile, request->cursor, "heatmap", error);
    if (r >= 0)
        r = read_layout(heatmap, request, error);
    if (r < 0)
        return r;
    find_spans(heatmap);
    r = limit_spans(heatmap, &limits, error);
    if (r < 0)
        return r;
    plan_rows(heatmap);
    plan_columns(heatmap, &limits);
    return fill_grid(heatmap, request->cursor, error);
}

static int heatmap_write(const struct export_request *request, struct error *error)
{
    CLEANUP(heatmap_destroyp) struct heatmap *heatmap = NEW(struct heatmap);

    heatmap->title = params_get(request->params, "title");
    heatmap->survey = cursor_survey(request->cursor);

    int r = count_samples(heatmap, request, error);
    if (r < 0)
        return r;
    heatmap_report_make(heatmap);
    heatmap_report_note(heatmap, request->cursor);
    heatmap_draw_page(heatmap, &request->output->buffer);
    return 0;
}

const struct format heatmap_format = {
    .name = "heatmap",
    .content_type = "image/svg+xml",
    .options = (const char *const[]){"title", "max-x", "max-y", "mapfile", NULL},
    .one_event = true,
    .of_instructions = true,
    .needs_times = true,
    .write = heatmap_write,
};
