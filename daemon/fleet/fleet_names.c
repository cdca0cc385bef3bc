#include "fleet/fleet_names.h"

#include "base/text.h"
#include "fleet/clickhouse.h"
#include "fleet/encoder.h"
#include "fleet/row_binary.h"
#include "fleet/sql_text.h"
#include "symbols/brought_files.h"

#define MOST_BUILDS 100000
#define MOST_FRAMES 10000000 /* of one build, counting each day's */
#define INSERT_SIZE (8 * MIB)

/* The rows that an ELF file could name. */
#define NATIVE_FRAMES_SQL \
    " FROM perfconv.frames WHERE address_kind = 1 AND kernel = 0 AND function_local < 16777216"
_Static_assert(ADDRESS_VIRTUAL == 1 && FRAME_KIND_SHIFT == 24, "the SQL has these numbers");

static void server_close(struct clickhouse *server)
{
    http_client_destroy(server->http);
}

static int list_builds(const struct clickhouse *server, param_list *ret, struct error *error)
{
    CLEANUP(buffer_free) struct buffer rows = {0};
    CLEANUP(arena_free) struct arena text = {0};
    AUTO_FREE char *sql = xasprintf("SELECT build_id, min(path)" NATIVE_FRAMES_SQL
                                    " AND path != '' AND " FRAME_DETAIL_SQL " < 2 GROUP BY build_id LIMIT %d",
                                    MOST_BUILDS + 1);
    int r = clickhouse_select(server, sql, NULL, &rows, error);
    struct reader reader = reader_of(rows.data, rows.size);
    size_t count = 0;

    if (r < 0)
        return r == -ENOENT ? 0 : r; /* its tables come with the first samples */
    for (; reader_left(&reader) > 0; count++) {
        const char *build_id = row_read_text(&reader, &text), *path = row_read_text(&reader, &text);

        if (is_build_id(build_id))
            params_add(ret, build_id, path);
    }
    if (count > MOST_BUILDS)
        return error_set(error, -E2BIG, "more than %d builds lack names or lines", MOST_BUILDS);
    return reader.failed ? clickhouse_malformed(error) : 0;
}

int fleet_names_list_builds(const struct endpoint *endpoint, const atomic_bool *cancelled, param_list *ret,
                            struct error *error)
{
    CLEANUP(server_close) struct clickhouse server = {.cancelled = cancelled};

    return http_client_create(endpoint, &server.http, error) ?: list_builds(&server, ret, error);
}

static void add_row(struct buffer *rows, uint16_t day, const struct frame *frame, const struct symbol *symbol)
{
    struct stored_binary binary = {
        .path = "", .build_id = frame->binary->build_id, .address_kind = ADDRESS_VIRTUAL};
    struct function functions[SYMBOL_MAX_FRAMES];
    struct source_line lines[SYMBOL_MAX_FRAMES];
    CLEANUP(arena_free) struct arena text = {0};

    for (size_t level = 0; level < symbol->frame_count; level++) {
        const struct symbol_frame *each = &symbol->frames[level];
        const char *texts[] = {each->name, each->linkage_name ?: each->name, each->declared_file, each->file};

        for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
            char *printable = arena_copy(&text, texts[i] ?: "", strnlen(texts[i] ?: "", SYMBOL_MAX_NAME));

            text_make_printable(printable);
            texts[i] = printable;
        }
        functions[level] = (struct function){.name = texts[0],
                                             .linkage_name = texts[1],
                                             .file = texts[2],
                                             .line = each->declared_line,
                                             .start = symbol->start,
                                             .size = MIN(symbol->size, UINT32_MAX),
                                             .named = true,
                                             .local = symbol->local};
        lines[level] = (struct source_line){&functions[level], texts[3], .line = each->line};
    }
    row_add_number(rows, day, 2);
    row_add_number(rows, fleet_names_id(binary.build_id, frame->address), 8);
    encoder_add_frame(rows, &(struct location){.binary = &binary,
                                               .address = frame->address,
                                               .line_count = symbol->frame_count,
                                               .lines = lines});
}

/* For each day and address: what the poorest of its frames shows, with any later names. */
static int select_frames(const struct clickhouse *server, const char *build_id, struct buffer *rows,
                         struct error *error)
{
    CLEANUP(buffer_free) struct buffer sql = {0};

    buffer_add_text(&sql, "SELECT day, address, toUInt8(greatest(min(if(path = '', 2, " FRAME_DETAIL_SQL
                          ")), max(if(path = '', " FRAME_DETAIL_SQL ", 0)))) AS detail" NATIVE_FRAMES_SQL
                          " AND build_id = ");
    sql_add_literal(&sql, build_id);
    buffer_printf(&sql, " GROUP BY day, address HAVING detail < 2 ORDER BY day, address LIMIT %d",
                  MOST_FRAMES);
    return clickhouse_select(server, buffer_text(&sql), NULL, rows, error);
}

static int insert_rows(const struct clickhouse *server, struct buffer *rows, struct error *error)
{
    int r = clickhouse_insert(server, "perfconv.frames (day, " FRAME_COLUMNS ")", rows, error);

    rows->size = 0;
    return r;
}

/* An insert has one day, as servers limit the partitions that it may touch. */
static int name_build(const struct clickhouse *server, struct late_names *names, struct binary *binary,
                      uint64_t *count, struct error *error)
{
    CLEANUP(buffer_free) struct buffer frames = {0};
    CLEANUP(buffer_free) struct buffer rows = {0};
    CLEANUP(hash_map_free) struct hash_map addresses = {0};
    int r = select_frames(server, binary->build_id, &frames, error);
    struct reader reader = reader_of(frames.data, frames.size);
    struct symbol symbol;

    for (uint16_t day_of_rows = 0; r == 0 && reader_left(&reader) > 0;) {
        uint16_t day = reader_u16(&reader);
        struct frame frame = {binary, .address = reader_u64(&reader)};
        enum symbol_detail before = reader_u8(&reader);

        if (reader.failed)
            return clickhouse_malformed(error);
        late_names_look_up(names, &frame, &symbol);
        if (symbol_detail(&symbol) <= before)
            continue;
        if (rows.size >= INSERT_SIZE || day != day_of_rows)
            r = insert_rows(server, &rows, error);
        day_of_rows = day;
        add_row(&rows, day, &frame, &symbol);
        hash_map_put(&addresses, frame.address);
    }
    *count += addresses.count;
    return r < 0 ? r : insert_rows(server, &rows, error);
}

int fleet_names_add(const struct endpoint *endpoint, const atomic_bool *cancelled, struct late_names *names,
                    uint64_t *count, struct error *error)
{
    CLEANUP(server_close) struct clickhouse server = {.cancelled = cancelled};
    CLEANUP(params_free) param_list builds = {0};
    int r = http_client_create(endpoint, &server.http, error) ?: list_builds(&server, &builds, error);

    for (size_t i = 0; r == 0 && i < builds.count; i++) {
        struct binary *binary = late_names_find_binary(names, builds.items[i].value, builds.items[i].name);

        if (binary)
            r = name_build(&server, names, binary, count, error);
    }
    return r;
}
