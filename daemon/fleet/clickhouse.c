#include "fleet/clickhouse.h"

#include <inttypes.h>

#include "base/hash.h"
#include "base/random.h"
#include "base/text.h"
#include "protocol/protocol.h"

#define WRITE_TIMEOUT MINUTE
#define READ_TIMEOUT (5 * MINUTE)
#define KILL_TIMEOUT SECOND
#define MAX_MESSAGE_SIZE MIB
#define MAX_ROWS_SIZE (256 * MIB)

/* Without wait_end_of_query, an error can follow a status of 200. Without the other setting, a server whose
 * profile says otherwise would answer from the shards that happen to be up. */
#define READ_PATH "/?wait_end_of_query=1&skip_unavailable_shards=0"

static const char *const headers[] = {"Content-Type: application/octet-stream", NULL};

static bool lacks_table(struct http_reply *reply)
{
    const char *code = text_after(buffer_text(&reply->body), "Code: ");
    long number = code ? strtol(code, NULL, 10) : 0;

    return number == 60 /* UNKNOWN_TABLE */ || number == 81 /* UNKNOWN_DATABASE */;
}

static int post(const struct clickhouse *server, struct http_call request, struct buffer *rows,
                struct error *error)
{
    CLEANUP(http_reply_free) struct http_reply reply = {0};

    request.headers = request.headers ?: headers;
    request.timeout = rows ? READ_TIMEOUT : WRITE_TIMEOUT;
    request.reply_limit = rows ? MAX_ROWS_SIZE : MAX_MESSAGE_SIZE;
    request.cancelled = server->cancelled;

    int r = http_client_send(server->http, &request, &reply, error);
    if (r < 0)
        return r == -EREMOTEIO && lacks_table(&reply) ? -ENOENT : r;

    /* Taking any web server's 200 for a receipt would move the mark past samples that nobody has. */
    if (!rows && reply.body.size > 0)
        return error_set(error, -EPROTO, "the server does not answer as ClickHouse does; check the URL");
    if (rows) {
        *rows = reply.body;
        reply.body = (struct buffer){0};
    }
    return 0;
}

int clickhouse_insert(const struct clickhouse *server, const char *into, const struct buffer *rows,
                      struct error *error)
{
    AUTO_FREE char *statement = xasprintf("INSERT INTO %s FORMAT RowBinary", into);
    CLEANUP(buffer_free) struct buffer path = {0};

    if (rows->size == 0)
        return 0;
    buffer_add_text(&path, "/?insert_distributed_sync=1&query=");
    percent_encode(&path, statement);
    return post(server, (struct http_call){.path = buffer_text(&path), .body = rows}, NULL, error);
}

/* Sends the ids as a file upload, which unlike a list in the query has no limit on its size and needs no
 * parsing. */
static int select_wanted(const struct clickhouse *server, const char *start_of_path, const char *statement,
                         const u64_vector *ids, struct buffer *rows, struct error *error)
{
    CLEANUP(buffer_free) struct buffer path = {0}, body = {0};
    size_t size = ids->count * sizeof(*ids->items);
    AUTO_FREE char *boundary = xasprintf("perfconv%016" PRIx64, hash_bytes(ids->items, size, 0));
    AUTO_FREE char *type = xasprintf("Content-Type: multipart/form-data; boundary=%s", boundary);

    buffer_printf(&path, "%s&wanted_structure=id+UInt64&wanted_format=RowBinary&query=", start_of_path);
    percent_encode(&path, statement);
    buffer_printf(&body,
                  "--%s\r\nContent-Disposition: form-data; name=\"wanted\"; filename=\"wanted\"\r\n\r\n",
                  boundary);
    buffer_add(&body, ids->items, size);
    buffer_printf(&body, "\r\n--%s--\r\n", boundary);

    struct http_call request = {
        .path = buffer_text(&path), .headers = (const char *[]){type, NULL}, .body = &body};
    return post(server, request, rows, error);
}

/* A server runs a query to its end even if its client has gone. The setting against that is unknown to old
 * servers, and only holds for read-only users. Any user may kill its own queries. */
static void kill_query(const struct clickhouse *server, const char *id)
{
    CLEANUP(buffer_free) struct buffer statement = {0};
    CLEANUP(http_reply_free) struct http_reply reply = {0};
    struct http_call request = {.path = "/",
                                .headers = headers,
                                .body = &statement,
                                .timeout = KILL_TIMEOUT,
                                .reply_limit = MAX_MESSAGE_SIZE};
    struct error ignored; /* the caller has the reason for giving up */

    buffer_printf(&statement, "KILL QUERY WHERE query_id = '%s' ASYNC", id);
    (void)http_client_send(server->http, &request, &reply, &ignored);
}

int clickhouse_select(const struct clickhouse *server, const char *query, const u64_vector *ids,
                      struct buffer *rows, struct error *error)
{
    CLEANUP(buffer_free) struct buffer statement = {0};
    AUTO_FREE char *id = xasprintf("perfconv-%" PRIx64 "-%" PRIx64, (uint64_t)clock_wall(), random_number());
    AUTO_FREE char *path = xasprintf(READ_PATH "&query_id=%s", id);

    buffer_printf(&statement, "%s FORMAT RowBinary", query);

    int r = ids ? select_wanted(server, path, buffer_text(&statement), ids, rows, error)
                : post(server, (struct http_call){.path = path, .body = &statement}, rows, error);
    if (r == -ECANCELED || r == -ETIMEDOUT)
        kill_query(server, id);
    return r;
}

int clickhouse_run_script(const struct clickhouse *server, const char *script, const char *about,
                          struct error *error)
{
    int r = 0;

    for (const char *end; r == 0 && (end = strstr(script, ";\n")); script = end + 2) {
        CLEANUP(buffer_free) struct buffer statement = {0};

        buffer_add(&statement, script, (size_t)(end - script));
        if (strstr(buffer_text(&statement), about))
            r = post(server, (struct http_call){.path = "/", .body = &statement}, NULL, error);
    }
    return r;
}

int clickhouse_malformed(struct error *error)
{
    return error_set(error, -EBADMSG,
                     "its answer is malformed; are its tables those of this version's fleet.sql?");
}
