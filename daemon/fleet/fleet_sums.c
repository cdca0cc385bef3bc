#include "fleet/fleet_sums.h"
#include "base/reader.h"

/* With fewer windows of hosts than this, two more queries take longer than FINAL does. */
#define FEWEST_WINDOWS 20000

/* A host that is up to date is at most this many windows behind the newest. */
#define ARRIVING_WINDOWS 3

#define MAX_SEGMENTS 1000000

/* Their list must fit in a query, beside the exclusions. */
#define MAX_SEGMENTS_WITH_COPIES 1000

struct reading {
    const struct clickhouse *server;
    const struct fleet_question *question;
    struct single_rows singles;
    fleet_sums *sums;
    struct key_table keys; /* group and stack, in the order of sums */
};

static void reading_free(struct reading *reading)
{
    vector_free(&reading->singles.but_origins);
    key_table_free(&reading->keys);
}

/* Adds to the sums, and gives the count of what it added. */
static int read_sums(struct reading *reading, enum fleet_rows which, uint64_t *count, struct error *error)
{
    CLEANUP(buffer_free) struct buffer rows = {0};
    AUTO_FREE char *query =
        fleet_sql_stack_sums(reading->question, &reading->singles, which, FLEET_MAX_SUMS + 1);
    int r = clickhouse_select(reading->server, query, NULL, &rows, error);
    struct reader reader = reader_of(rows.data, rows.size);

    for (*count = 0; reader_left(&reader) > 0;) {
        uint64_t key[2];

        key[0] = reader_u64(&reader);
        key[1] = reader_u64(&reader) ^ key[0];

        uint64_t samples = reader_u64(&reader), weight = reader_u64(&reader);
        uint32_t id = key_table_intern(&reading->keys, key, NULL);
        struct fleet_sum *sum = vector_at(reading->sums, id - 1);

        *sum = (struct fleet_sum){key[0], key[1], sum->count + samples, sum->weight + weight};
        *count += samples;
    }
    return reader.failed ? clickhouse_malformed(error) : r;
}

/* Returns 1 and the count of the rows that have no copies, or 0 if those cannot be told from the rest. */
static int find_singles(struct reading *reading, uint64_t *count, struct error *error)
{
    CLEANUP(buffer_free) struct buffer rows = {0};
    AUTO_FREE char *query = fleet_sql_copies(reading->question, reading->singles.until, MAX_SEGMENTS + 1);
    int r = clickhouse_select(reading->server, query, NULL, &rows, error);
    struct reader reader = reader_of(rows.data, rows.size);
    size_t segments = 0;

    for (*count = 0; reader_left(&reader) > 0; segments++) {
        uint64_t origin = reader_u64(&reader), samples = reader_u64(&reader);

        if (reader_u8(&reader))
            vector_push(&reading->singles.but_origins, origin);
        else
            *count += samples;
    }
    if (r < 0 || reader.failed)
        return r < 0 ? r : clickhouse_malformed(error);
    return *count > 0 && segments <= MAX_SEGMENTS &&
           reading->singles.but_origins.count <= MAX_SEGMENTS_WITH_COPIES;
}

/* Returns 1 if it has the sums, and 0 if they must be read in one piece. */
static int read_in_two_parts(struct reading *reading, struct error *error)
{
    uint64_t expected, count;
    int r = find_singles(reading, &expected, error);

    if (r <= 0)
        return r;
    r = read_sums(reading, ROWS_SINGLE, &count, error);
    if (r < 0 || reading->sums->count > FLEET_MAX_SUMS)
        return r ?: 1;
    return count == expected ? read_sums(reading, ROWS_OTHER, &count, error) ?: 1 : 0;
}

int fleet_sums_read(const struct clickhouse *server, const struct fleet_question *question,
                    const struct recorders *recorders, fleet_sums *ret, struct error *error)
{
    CLEANUP(reading_free) struct reading reading = {server, question, .sums = ret, .keys = KEY_TABLE(2)};
    int64_t windows = 0, longest = 0, end = 0;
    uint64_t count;

    *ret = (fleet_sums){0};
    VECTOR_FOREACH(each, &recorders->contributions) {
        windows += span_length(each->span) / MAX(each->window, SECOND);
        longest = MAX(longest, MIN(each->window, HOUR));
        end = MAX(end, each->span.until);
    }
    reading.singles.until = end - ARRIVING_WINDOWS * longest;

    int r = windows >= FEWEST_WINDOWS ? read_in_two_parts(&reading, error) : 0;
    if (r != 0)
        return MIN(r, 0);
    ret->count = 0;
    key_table_free(&reading.keys);
    return read_sums(&reading, ROWS_ALL, &count, error);
}
