/* Talking to ClickHouse over HTTP: statements, literals, and the RowBinary format, in which numbers are
 * little-endian, and a string or an array begins with its length as a varint. */
#pragma once

#include "base/arena.h"
#include "base/clock.h"
#include "base/reader.h"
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

/* The only ways in which text enters a query: as a literal, and as the literal of a regular expression that
 * matches what fnmatch() would. */
void sql_add_literal(struct buffer *sql, const char *text);
void sql_add_glob(struct buffer *sql, const char *glob);

static inline void row_add_number(struct buffer *row, uint64_t value, size_t size)
{
    memcpy(buffer_reserve(row, sizeof(value)), &value, sizeof(value));
    row->size += size;
}

void row_add_text(struct buffer *row, const char *text);
const char *row_read_text(struct reader *row, struct arena *arena);

/* The length of an array, which fails the reader if it is above the limit. */
size_t row_read_length(struct reader *row, size_t limit);
