#include "fleet/clickhouse_writer.h"

#include "base/embed.h"
#include "base/log.h"
#include "base/reader.h"
#include "fleet/clickhouse.h"
#include "fleet/coverage_encoder.h"
#include "fleet/encoder.h"

EMBED_TEXT(fleet_schema, "schema/fleet.sql");
EMBED_TEXT(fleet_ttl, "schema/fleet-ttl.sql");

/* A day is a partition, and this is the default of max_partitions_per_insert_block. */
#define MOST_DAYS_IN_AN_INSERT 100

struct writer {
    struct clickhouse server;
    struct sent_ids sent;
};

/* Only the statements that contain `about` are run, so that the TTL of other tables stays as it was set. */
static int create_tables(const struct writer *writer, const char *about, struct error *error)
{
    int r = clickhouse_run_script(&writer->server, fleet_schema, about, error);

    if (r < 0) {
        error_prefix(error, "cannot create the tables of fleet.sql");
        return r;
    }
    log_info("created %s in the fleet store", *about ? about : "the tables");
    if (clickhouse_run_script(&writer->server, fleet_ttl, about, error) < 0)
        log_warning("the fleet store will keep everything unless you run fleet-expire.sql daily, because "
                    "setting a TTL failed: %.160s",
                    error->message);
    return 0;
}

/* In this order, no reader meets an id that it cannot look up. */
static int send_batch(struct writer *writer, const struct outbox_batch *batch, struct error *error)
{
    CLEANUP(encoded_rows_free) struct encoded_rows rows = {0};
    int r = encoder_encode(batch, &writer->sent, &rows, error);

    if (r == 0)
        r = clickhouse_insert(&writer->server, "perfconv.frames (day, " FRAME_COLUMNS ")", &rows.frames,
                              error);
    if (r == 0)
        r = clickhouse_insert(&writer->server, "perfconv.stacks (day, id, frame_ids)", &rows.stacks, error);
    if (r == 0)
        r = clickhouse_insert(&writer->server, "perfconv.samples (" SAMPLE_COLUMNS ")", &rows.samples, error);

    /* The stacks and frames may not have arrived, or the server that comes back may be an empty one. */
    if (r < 0)
        sent_ids_free(&writer->sent);
    return r;
}

static int ship(void *context, const struct outbox_batch *batch, struct error *error)
{
    struct writer *writer = context;

    writer->server.cancelled = batch->cancelled;

    int r = send_batch(writer, batch, error);
    if (r != -ENOENT)
        return r;
    cursor_rewind(batch->cursor);
    r = create_tables(writer, "", error);
    return r < 0 ? r : send_batch(writer, batch, error);
}

/* The tables that release 0.1.0 made lack this one. */
static int create_coverage_table(const struct writer *writer, struct error *error)
{
    CLEANUP(buffer_free) struct buffer rows = {0};
    int r = clickhouse_select(&writer->server,
                              "SELECT countIf(name = 'samples'), countIf(name = 'samples_shard')"
                              " FROM system.tables WHERE database = 'perfconv'",
                              NULL, &rows, error);
    struct reader row = reader_of(rows.data, rows.size);
    bool has_samples = reader_u64(&row) > 0, is_cluster = reader_u64(&row) > 0;

    if (r < 0)
        return r;

    /* It would be a table of this one server, which the others cannot see. */
    if (is_cluster)
        return error_set(error, -ENOENT,
                         "the cluster lacks the table coverage; run fleet.sql and then "
                         "fleet-cluster-upgrade.sql on each server");
    return create_tables(writer, has_samples ? "perfconv.coverage" : "", error);
}

static int insert_coverage(const struct writer *writer, const struct buffer *rows, struct error *error)
{
    static const char into[] = "perfconv.coverage (" COVERAGE_COLUMNS ")";
    int r = clickhouse_insert(&writer->server, into, rows, error);

    if (r != -ENOENT)
        return r;
    r = create_coverage_table(writer, error);
    return r < 0 ? r : clickhouse_insert(&writer->server, into, rows, error);
}

static int ship_coverage(void *context, const coverage_reports *reports, const atomic_bool *cancelled,
                         struct error *error)
{
    struct writer *writer = context;
    int r = 0;

    writer->server.cancelled = cancelled;
    for (size_t next = 0; r == 0 && next < reports->count;) {
        CLEANUP(buffer_free) struct buffer rows = {0};

        for (size_t count = 0; count + COVERAGE_MOST_DAYS <= MOST_DAYS_IN_AN_INSERT && next < reports->count;)
            count += coverage_encode(&reports->items[next++], &rows);
        r = insert_coverage(writer, &rows, error);
    }
    return r;
}

static void destroy(void *context)
{
    struct writer *writer = context;

    http_client_destroy(writer->server.http);
    sent_ids_free(&writer->sent);
    free(writer);
}

int clickhouse_writer_create(const struct endpoint *endpoint, struct outbox_destination *ret,
                             struct error *error)
{
    struct http_client *http;
    int r = http_client_create(endpoint, &http, error);

    if (r < 0)
        return r;

    struct writer *writer = NEW(struct writer);
    writer->server.http = http;
    *ret = (struct outbox_destination){.name = "clickhouse",
                                       .url = endpoint->url,
                                       .context = writer,
                                       .ship = ship,
                                       .ship_coverage = ship_coverage,
                                       .destroy = destroy};
    return 0;
}
