#include "fleet/clickhouse_writer.h"

#include "base/embed.h"
#include "base/log.h"
#include "fleet/clickhouse.h"
#include "fleet/encoder.h"

EMBED_TEXT(fleet_schema, "schema/fleet.sql");
EMBED_TEXT(fleet_ttl, "schema/fleet-ttl.sql");

struct writer {
    struct clickhouse server;
    struct sent_ids sent;
};

static int create_tables(const struct writer *writer, struct error *error)
{
    int r = clickhouse_run_script(&writer->server, fleet_schema, error);

    if (r < 0) {
        error_prefix(error, "cannot create the tables of fleet.sql");
        return r;
    }
    log_info("created the tables of the fleet store");
    if (clickhouse_run_script(&writer->server, fleet_ttl, error) < 0)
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

    /* They may not have arrived, or the server that comes back may be an empty one. */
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
    r = create_tables(writer, error);
    return r < 0 ? r : send_batch(writer, batch, error);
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
    *ret = (struct outbox_destination){
        .name = "clickhouse", .url = endpoint->url, .context = writer, .ship = ship, .destroy = destroy};
    return 0;
}
