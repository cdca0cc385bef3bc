/* Talking to ClickHouse over HTTP. Rows go both ways in the format of row_binary.h. */
#pragma once

#include "base/clock.h"
#include "base/vector.h"
#include "fleet/http_client.h"

/* See the column period in schema/fleet.sql. */
#define CLICKHOUSE_PERIOD (5 * MINUTE)

struct clickhouse {
    struct http_client *http;
    const atomic_bool *cancelled; /* may be NULL */
};

/* These fail as http_client_send() does, or with -ENOENT if the database or a table is missing. */

/* into is a table with its columns. Returns once every shard has its rows. */
int clickhouse_insert(const struct clickhouse *server, const char *into, const struct buffer *rows,
                      struct error *error);

/* If there are ids, the query can read them as the table `wanted`. The rows come whole or not at all. */
int clickhouse_select(const struct clickhouse *server, const char *query, const u64_vector *ids,
                      struct buffer *rows, struct error *error);

/* Statements each end with a semicolon at the end of a line. Runs those that contain the text `about`. */
int clickhouse_run_script(const struct clickhouse *server, const char *script, const char *about,
                          struct error *error);

/* Says that the rows of an answer make no sense, and returns -EBADMSG. */
int clickhouse_malformed(struct error *error);
