/* perfconvctl top. */
#include <stdio.h>

#include "base/time_text.h"
#include "client/cost_text.h"
#include "client/display.h"
#include "client/follow.h"
#include "client/request_options.h"
#include "client/source.h"
#include "client/subject_table.h"

#define REFRESH_INTERVAL SECOND
#define LIVE_WINDOW (10 * SECOND)

/* The notes, heading, titles and last line, and the shell's prompt. */
#define LINES_BESIDE_ROWS 7
#define FEWEST_ROWS 5

/* A key that fetch() adds to a reply for the table. */
#define CHOSE_APP_FRAMES "chose_app_frames"

static const struct option_spec options[] = {
    {"by", "WHAT", GROUPINGS_HELP, .kind = OPTION_SENT},
    {"sort", "self|total", "the cost to sort by (default: self)", .kind = OPTION_SENT},
    {"limit", "N", "rows to show, or 0 for all (default: what fits the\nterminal, else 100)",
     .kind = OPTION_SENT},
    {"follow", .help = "refresh every second, until q or Ctrl-C"},
    {"json", .help = "print JSON; with --follow, one line for each refresh"},
    {0},
};

struct view {
    const json_t *reply;
    bool has_cores, has_totals, has_kernel;
    struct table table;
};

static void add_columns(struct view *view)
{
    struct table *table = &view->table;

    table_add_column(table, view->has_totals ? "SELF" : "COST", true, 0);
    table_add_column(table, view->has_totals ? "SELF%" : "SHARE", true, 2);
    if (view->has_cores)
        table_add_column(table, "CORES", true, 4);
    if (view->has_totals) {
        table_add_column(table, "TOTAL", true, 1);
        table_add_column(table, "TOTAL%", true, 6);
    }
    if (view->has_kernel) {
        table_add_column(table, "USER", true, 5);
        table_add_column(table, "KERNEL", true, 3);
    }
    subjects_add_columns(table, view->reply, text_equal(json_text_of(view->reply, "by"), "line") ? 5 : 3);
}

static void add_cost(struct view *view, double cost)
{
    double whole = json_number_of(view->reply, "cost");
    enum style style = cost > 0 ? STYLE_PLAIN : STYLE_FAINT;

    table_add_cell(&view->table, style, "%s", cost_text(view->reply, cost).text);
    table_add_cell(&view->table, style, "%.1f%%", whole > 0 ? 100 * cost / whole : 0);
}

static void add_row(struct view *view, const json_t *row, const char *name)
{
    struct table *table = &view->table;
    double self = json_number_of(row, "self");

    add_cost(view, self);
    if (view->has_cores)
        table_add_cell(table, self > 0 ? STYLE_PLAIN : STYLE_FAINT, "%.3f",
                       json_number_of(row, "self_cores"));
    if (view->has_totals)
        add_cost(view, json_number_of(row, "total"));
    if (view->has_kernel) {
        table_add_cell(table, STYLE_PLAIN, "%s", cost_text(view->reply, json_number_of(row, "user")).text);
        table_add_cell(table, STYLE_PLAIN, "%s", cost_text(view->reply, json_number_of(row, "kernel")).text);
    }
    subjects_add_cells(table, view->reply, row, name);
}

static void render(const json_t *reply, const struct screen *screen, bool following, struct buffer *out)
{
    CLEANUP(buffer_free) struct buffer heading = {0};
    CLEANUP(string_vector_free) string_vector names = {0};
    const json_t *rows = json_object_get(reply, "rows");
    struct view view = {reply, .has_cores = json_object_get(reply, "cores"),
                        .has_totals = subjects_have_totals(reply),
                        .has_kernel = json_object_get(json_array_get(rows, 0), "kernel")};
    double left_out = json_number_of(reply, "row_count") - (double)json_array_size(rows);

    cost_describe(reply, &heading);
    if (following) {
        AUTO_FREE char *until = display_value(json_object_get(reply, "until"), CELL_TIME);

        buffer_printf(&heading, ", up to %s", until);
    }
    screen_add_text(screen, STYLE_PLAIN, buffer_text(&heading), out);
    if (view.has_totals && json_object_get(reply, CHOSE_APP_FRAMES))
        screen_add_text(screen, STYLE_FAINT, "With --frames app; --frames all adds the kernel and runtimes.",
                        out);

    add_columns(&view);
    subjects_name(reply, &names);
    for (size_t i = 0; i < names.count; i++)
        add_row(&view, json_array_get(rows, i), names.items[i]);
    table_render(&view.table, screen, out);
    table_free(&view.table);
    if (left_out > 0 && !following && screen->width != SIZE_MAX) {
        AUTO_FREE char *text = xasprintf("%.0f more; --limit 0 shows all", left_out);

        screen_add_text(screen, STYLE_FAINT, text, out);
    }
}

struct fetch {
    size_t rows;    /* unless the user chose; 0 leaves it to the daemon */
    int64_t window; /* to look back, or 0 */
    bool report;
};

static bool has_waits(const char *event)
{
    return event && (text_equal(event, "off-cpu") || text_equal(event, "wall"));
}

/* Fails with -EINVAL if the daemon is too old to know the parameter. */
static int get_with_app_frames(struct source *source, const struct request *plain, bool report, json_t **ret,
                               struct error *error)
{
    CLEANUP(request_free) struct request request = {.path = plain->path};

    VECTOR_FOREACH(param, &plain->params)
        params_add(&request.params, param->name, param->value);
    params_add(&request.params, "frames", "app");

    int r = source_get_json(source, &request, report, ret, error);
    if (r >= 0)
        json_object_set_new(*ret, CHOSE_APP_FRAMES, json_true());
    return r;
}

/* Every wait ends in the kernel's scheduler, so a table of waits by all frames has one row that counts.
 * Without --event, only the reply tells that the selection has nothing but waits. */
static int get_for_table(struct source *source, const struct request *request, bool report, json_t **ret,
                         struct error *error)
{
    const char *event = params_get(&request->params, "event");
    int r = has_waits(event) ? get_with_app_frames(source, request, report, ret, error) : -EINVAL;

    if (r == -EINVAL)
        r = source_get_json(source, request, report, ret, error);
    if (r < 0 || event || !has_waits(json_text_of(*ret, "kind")) || !subjects_have_totals(*ret))
        return r;

    json_t *trimmed = NULL;
    if (get_with_app_frames(source, request, false, &trimmed, error) >= 0) {
        json_decref(*ret);
        *ret = trimmed;
    }
    return 0;
}

/* Times are read anew with each request, so that a window such as --since 1m slides. */
static int fetch(struct source *source, const struct arguments *arguments, struct fetch how, json_t **ret,
                 struct error *error)
{
    CLEANUP(request_free) struct request request = {.path = "/v1/top"};
    int r = request_add_options(&request, arguments, error);

    if (how.rows > 0 && !params_get(&request.params, "limit")) {
        AUTO_FREE char *rows = xasprintf("%zu", how.rows);

        params_add(&request.params, "limit", rows);
    }
    if (how.window > 0)
        params_add(&request.params, "since", format_time_exact(clock_wall() - how.window).text);
    if (r < 0)
        return r;
    if (params_flag(&arguments->options, "json") || params_get(&request.params, "frames"))
        return source_get_json(source, &request, how.report, ret, error);
    return get_for_table(source, &request, how.report, ret, error);
}

static int make_frame(struct source *source, const struct arguments *arguments, bool is_first,
                      struct buffer *frame, struct error *error)
{
    json_auto_t *reply = NULL;
    struct screen screen = screen_measure();
    bool as_json = params_flag(&arguments->options, "json"), in_place = !as_json && screen.width != SIZE_MAX;
    struct fetch how = {in_place ? screen.height : 0, follow_has_span(&arguments->options) ? 0 : LIVE_WINDOW,
                        is_first && !in_place};
    int r = fetch(source, arguments, how, &reply, error);

    if (r == -ENODATA && how.window > 0) {
        if (!as_json)
            screen_add_text(&screen, STYLE_STRONG, "Nothing in the last 10 s. Before that:", frame);
        how.window = 0;
        r = fetch(source, arguments, how, &reply, error);
    }
    if (r == -ENODATA) { /* samples may still come */
        frame->size = 0;
        if (as_json)
            reply = json_pack("{s:s}", "error", error->message);
        else
            screen_add_text(&screen, STYLE_PLAIN, error->message, frame);
    } else if (r < 0) {
        return r;
    }

    if (as_json) {
        AUTO_FREE char *line = json_dumps(reply, DISPLAY_PRECISION);

        buffer_add_text(frame, line ? line : "{}");
    } else if (reply) {
        render(reply, &screen, true, frame);
    }
    buffer_add_text(frame, in_place ? "" : "\n");
    return 0;
}

static int follow(struct source *source, const struct arguments *arguments, struct error *error)
{
    bool in_place = !params_flag(&arguments->options, "json") && screen_measure().width != SIZE_MAX;
    int r;

    for (bool is_first = true;; is_first = false) {
        CLEANUP(buffer_free) struct buffer frame = {0};
        int64_t start = clock_monotonic();

        r = make_frame(source, arguments, is_first, &frame, error);
        if (r < 0)
            break;
        if (is_first) /* only now, so that a mistake leaves the screen alone */
            follow_begin(in_place);
        follow_show(&frame);

        /* A costly selection is refreshed less often, so that watching does not load the machine. */
        int64_t pause = 4 * (clock_monotonic() - start);
        if (!follow_wait(MAX(REFRESH_INTERVAL, pause)))
            break;
    }
    follow_end();
    return r;
}

static int run(const struct arguments *arguments, struct error *error)
{
    CLEANUP(source_close) struct source source = SOURCE_EMPTY;
    CLEANUP(buffer_free) struct buffer text = {0};
    json_auto_t *reply = NULL;
    struct screen screen = screen_measure();
    struct fetch how = {.report = true};
    bool as_json = params_flag(&arguments->options, "json");
    int r = source_open(&source, arguments, error);

    if (r < 0)
        return r;
    if (params_flag(&arguments->options, "follow"))
        return follow(&source, arguments, error);

    if (!as_json && screen.height != SIZE_MAX)
        how.rows = MAX(screen.height, LINES_BESIDE_ROWS + FEWEST_ROWS) - LINES_BESIDE_ROWS;
    r = fetch(&source, arguments, how, &reply, error);
    if (r < 0)
        return r;
    if (as_json) {
        display_json(reply);
    } else {
        render(reply, &screen, false, &text);
        fputs(buffer_text(&text), stdout);
    }
    return 0;
}

const struct command command_top = {
    .name = "top",
    .synopsis = "[--by WHAT] [--limit N] [--follow] [--json] [SELECTION]",
    .summary = "Show what cost the most",
    .details = "SELF is the cost in a function itself, and TOTAL includes all that it calls.\n"
               "For off-cpu and wall, the table has --frames app unless you give --frames.\n"
               "--follow shows the last 10 seconds, unless the selection names a time or a run.\n",
    .options = options,
    .takes_selection = true,
    .run = run,
};
