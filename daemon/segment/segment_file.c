#include "segment/segment_file.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

#include "base/embed.h"
#include "base/file.h"
#include "segment/database_image.h"

EMBED_TEXT(segment_schema, "schema/segment.sql");
EMBED_TEXT(format_1_reader, "schema/segment-1.sql");

#define BUSY_TIMEOUT_MS 5000
#define PAGE_BYTES 1024
#define MAX_VALUE_SIZE (32 * MIB)

/* Any of struct segment's vectors. */
typedef VECTOR(uint8_t) row_vector;

#define FIELD_SIZE sizeof(int64_t)
_Static_assert(sizeof(const char *) == FIELD_SIZE, "a row is an array of equal fields");

enum {
    INFO,
    PROBLEMS,
    LOSSES,
    LABELS,
    LABEL_SETS,
    EVENTS,
    PROCESSES,
    THREADS,
    BINARIES,
    SECTIONS,
    BLOCKS,
    SUMMARY,
    TABLE_COUNT
};

static const struct table {
    const char *name, *columns;
    const char *types; /* i or t for each column, or b for a struct buffer, last */
    size_t offset;     /* of its vector in struct segment */
    size_t row_size;
    const char *conflict; /* what an insert does about a row with the same key */
} tables[TABLE_COUNT] = {
#define ROWS(field) offsetof(struct segment, field), sizeof(*((struct segment *)NULL)->field.items)
    [INFO] = {"segment",
              "id, sequence, run, title, host, wall_offset, has_wall_clock, has_times, thinning, first_time, "
              "last_time, sample_rows, samples, steady_offset, has_coverage, covered_since, covered_until, "
              "covered_events, covered_scope, lost",
              "iiittiiiiiiiiiiiitii", 0, sizeof(struct segment_info),
              "ON CONFLICT (id) DO UPDATE SET (first_time, last_time, sample_rows, samples, covered_since, "
              "covered_until, lost) = (?10, ?11, ?12, ?13, ?16, ?17, ?20)"},
    [PROBLEMS] = {"problems", "name, subject, count", "tti", ROWS(problems),
                  "ON CONFLICT (name, subject) DO UPDATE SET count = count + ?3"},
    [LOSSES] = {"losses", "minute, cause, event, first_time, last_time, count", "ittiii", ROWS(losses),
                "ON CONFLICT (minute, cause, event) DO UPDATE SET (first_time, last_time, count) = "
                "(min(first_time, ?4), max(last_time, ?5), count + ?6)"},
    [LABELS] = {"labels", "name, value", "tt", ROWS(labels), ""},
    [LABEL_SETS] = {"label_sets", "id, name, value", "itt", ROWS(label_sets), ""},
    [EVENTS] = {"events", "id, name, kind, unit", "itii", ROWS(events), ""},
    [PROCESSES] = {"processes",
                   "id, pid, parent_pid, start_time, exec_count, name, executable, command_line, host",
                   "iiiiitttt", ROWS(processes), ""},
    [THREADS] = {"threads", "id, process, tid, name, label_set", "iiiti", ROWS(threads), ""},
    [BINARIES] = {"binaries", "id, path, build_id, fingerprint, address_kind, kernel", "ittiii",
                  ROWS(binaries), ""},
    [SECTIONS] = {"sections", "binary, name, address, size", "itii", ROWS(sections), ""},
    [BLOCKS] = {"blocks", "kind, first_row, row_count, first_time, last_time, data", "iiiiib", ROWS(blocks),
                ""},
    [SUMMARY] = {"summary", "data", "b", ROWS(summaries), ""},
#undef ROWS
};

/* By version: what stands before each query, so that the file seems to have the tables above. */
static const char *const readers[SEGMENT_FORMAT_VERSION + 1] = {
    [1] = format_1_reader, [SEGMENT_FORMAT_VERSION] = ""};

struct segment_appender {
    sqlite3 *database;
    char *path;
    sqlite3_stmt *inserts[TABLE_COUNT];
    sqlite3_stmt *begin, *commit, *count_pages;
};

DEFINE_CLEANUP(sqlite3 *, sqlite3_close)
DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)

static int database_error(sqlite3 *database, const char *action, const char *path, struct error *error)
{
    int result = sqlite3_errcode(database), cause = sqlite3_system_errno(database);
    bool from_system = (result == SQLITE_CANTOPEN || result == SQLITE_IOERR) && cause > 0 && cause != EINVAL;
    int code = from_system ? -cause : result == SQLITE_FULL ? -ENOSPC : -EIO;

    if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR ||
        result == SQLITE_TOOBIG)
        code = -EBADMSG;
    return error_set(error, code, "cannot %s %s: %s", action, path,
                     from_system ? strerror(cause) : sqlite3_errmsg(database));
}

static int execute(sqlite3 *database, const char *sql)
{
    return sqlite3_exec(database, sql, NULL, NULL, NULL);
}

/* SQLite's count of its memory, which nothing reads, takes a lock for every allocation. */
__attribute__((constructor)) static void configure_sqlite(void)
{
    sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}

/* The file may have come from anywhere, so it gets to run no SQL of its own. */
static int open_database(const char *path, int flags, sqlite3 **ret)
{
    AUTO_FREE char *not_a_uri = xasprintf("%s%s", path[0] == '/' ? "" : "./", path);
    int result = sqlite3_open_v2(not_a_uri, ret, flags | SQLITE_OPEN_NOMUTEX, NULL);

    if (result != SQLITE_OK)
        return result;
    sqlite3_db_config(*ret, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(*ret, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_db_config(*ret, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_limit(*ret, SQLITE_LIMIT_LENGTH, MAX_VALUE_SIZE);
    sqlite3_busy_timeout(*ret, BUSY_TIMEOUT_MS);
    return SQLITE_OK;
}

static void read_row(sqlite3_stmt *statement, const char *types, struct segment *segment, uint8_t *row)
{
    for (int i = 0; types[i]; i++, row += FIELD_SIZE) {
        if (types[i] == 'i') {
            memcpy(row, &(int64_t){sqlite3_column_int64(statement, i)}, FIELD_SIZE);
        } else if (types[i] == 't') {
            const char *text = segment_text(segment, (const char *)sqlite3_column_text(statement, i));

            memcpy(row, &text, FIELD_SIZE);
        } else {
            const void *bytes = sqlite3_column_blob(statement, i);
            struct buffer blob = {0};

            buffer_add(&blob, bytes, (size_t)sqlite3_column_bytes(statement, i));
            memcpy(row, &blob, sizeof(blob));
        }
    }
}

static uint8_t *add_row(const struct table *table, struct segment *segment)
{
    row_vector rows;

    if (table == &tables[INFO])
        return (uint8_t *)&segment->info;
    memcpy(&rows, (uint8_t *)segment + table->offset, sizeof(rows));
    if (rows.count == rows.capacity)
        rows.items = vector_grow(rows.items, &rows.capacity, rows.count + 1, table->row_size);
    rows.count++;
    memcpy((uint8_t *)segment + table->offset, &rows, sizeof(rows));
    return rows.items + (rows.count - 1) * table->row_size;
}

static int select_rows(sqlite3 *database, const struct table *table, const char *clause,
                       struct segment *segment, const char *path, struct error *error)
{
    AUTO_FREE char *sql = xasprintf("%s SELECT %s FROM %s %s", readers[segment->info.version], table->columns,
                                    table->name, clause);
    CLEANUP(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
    int result = sqlite3_prepare_v2(database, sql, -1, &statement, NULL);

    if (result == SQLITE_OK)
        while ((result = sqlite3_step(statement)) == SQLITE_ROW)
            read_row(statement, table->types, segment, add_row(table, segment));
    return result == SQLITE_DONE ? 0 : database_error(database, "read", path, error);
}

static int read_pragma(sqlite3 *database, const char *sql, int *ret, const char *path, struct error *error)
{
    CLEANUP(sqlite3_finalizep) sqlite3_stmt *statement = NULL;

    if (sqlite3_prepare_v2(database, sql, -1, &statement, NULL) != SQLITE_OK ||
        sqlite3_step(statement) != SQLITE_ROW)
        return database_error(database, "read", path, error);
    *ret = sqlite3_column_int(statement, 0);
    return 0;
}

static int read_version(sqlite3 *database, const char *path, int64_t *ret, struct error *error)
{
    int application = 0, version = 0;
    int r = read_pragma(database, "PRAGMA application_id", &application, path, error);

    if (r == 0)
        r = read_pragma(database, "PRAGMA user_version", &version, path, error);
    if (r < 0)
        return r;
    if (application != SEGMENT_APPLICATION_ID || version < 1)
        return error_set(error, -EBADMSG, "cannot read %s: it is not a perfconv segment", path);
    if (version > SEGMENT_FORMAT_VERSION)
        return error_set(error, -EPROTONOSUPPORT,
                         "cannot read %s: it has format version %d, and this perfconv reads up to %d; "
                         "use a newer perfconv",
                         path, version, SEGMENT_FORMAT_VERSION);
    *ret = version;
    return 0;
}

static int check_integrity(sqlite3 *database, const char *path, struct error *error)
{
    CLEANUP(sqlite3_finalizep) sqlite3_stmt *statement = NULL;

    if (sqlite3_prepare_v2(database, "PRAGMA integrity_check(1)", -1, &statement, NULL) != SQLITE_OK ||
        sqlite3_step(statement) != SQLITE_ROW)
        return database_error(database, "read", path, error);

    const char *verdict = (const char *)sqlite3_column_text(statement, 0) ?: "";
    const char *last_line = strrchr(verdict, '\n');
    return strcmp(verdict, "ok") == 0 ? 0
                                      : error_set(error, -EBADMSG, "%s fails SQLite's integrity check: %s",
                                                  path, last_line ? last_line + 1 : verdict);
}

static int load_tables(sqlite3 *database, const char *path, const struct segment_query *query,
                       struct segment *segment, struct error *error)
{
    int r = 0;

    for (size_t i = 0; r == 0 && i < (query->tables ? BLOCKS : LABEL_SETS); i++)
        r = select_rows(database, &tables[i], "", segment, path, error);
    if (r == 0 && (query->dictionary || query->samples)) {
        intmax_t offset = segment->info.wall_offset;
        AUTO_FREE char *clause = xasprintf(
            "WHERE iif(kind = %d, %d AND last_time + %jd >= %jd AND first_time + %jd < %jd, %d) ORDER BY id",
            BLOCK_SAMPLES, query->samples, offset, (intmax_t)query->since, offset, (intmax_t)query->until,
            query->dictionary);

        r = select_rows(database, &tables[BLOCKS], clause, segment, path, error);
    }
    if (r == 0 && query->summary)
        r = select_rows(database, &tables[SUMMARY], "LIMIT 1", segment, path, error);
    if (r == 0 && !segment_is_consistent(segment))
        return error_set(error, -EBADMSG, "cannot read %s: its tables contradict each other", path);
    return r;
}

static int load(sqlite3 *database, const char *path, const struct segment_query *query, struct segment *ret,
                struct error *error)
{
    if (execute(database, "BEGIN") != SQLITE_OK)
        return database_error(database, "read", path, error);

    int r = read_version(database, path, &ret->info.version, error);
    if (r == 0 && execute(database, "PRAGMA cache_size = 32") != SQLITE_OK)
        r = database_error(database, "read", path, error);
    if (r == 0 && query->integrity)
        r = check_integrity(database, path, error);
    if (r == 0)
        r = load_tables(database, path, query, ret, error);
    if (r < 0)
        segment_free(ret);
    return r;
}

int segment_file_load(const char *path, const struct segment_query *query, struct segment *ret,
                      struct error *error)
{
    CLEANUP(sqlite3_closep) sqlite3 *database = NULL;

    *ret = (struct segment){0};
    if (open_database(path, SQLITE_OPEN_READONLY, &database) != SQLITE_OK)
        return database_error(database, "read", path, error);
    return load(database, path, query, ret, error);
}

int segment_file_decode(struct reader bytes, const char *name, const struct segment_query *query,
                        struct segment *ret, struct error *error)
{
    CLEANUP(sqlite3_closep) sqlite3 *database = NULL;

    *ret = (struct segment){0};
    if (open_database(name, SQLITE_OPEN_READWRITE | SQLITE_OPEN_MEMORY, &database) != SQLITE_OK ||
        !database_image_load(database, bytes))
        return database_error(database, "read", name, error);
    return load(database, name, query, ret, error);
}

static int prepare_insert(sqlite3 *database, const struct table *table, sqlite3_stmt **ret)
{
    CLEANUP(buffer_free) struct buffer sql = {0};

    buffer_printf(&sql, "INSERT INTO %s (%s) VALUES (?", table->name, table->columns);
    for (const char *type = table->types + 1; *type; type++)
        buffer_add_text(&sql, ", ?");
    buffer_printf(&sql, ") %s", table->conflict);
    return sqlite3_prepare_v2(database, buffer_text(&sql), -1, ret, NULL);
}

static bool run(sqlite3_stmt *statement)
{
    (void)sqlite3_step(statement);
    return sqlite3_reset(statement) == SQLITE_OK;
}

static bool insert_row(sqlite3_stmt *statement, const char *types, const uint8_t *row)
{
    for (int i = 0; types[i]; i++, row += FIELD_SIZE) {
        union {
            int64_t number;
            const char *text;
            struct buffer blob;
        } field;

        memcpy(&field, row, types[i] == 'b' ? sizeof(field.blob) : FIELD_SIZE);
        if (types[i] == 'i')
            sqlite3_bind_int64(statement, i + 1, field.number);
        else if (types[i] == 't')
            sqlite3_bind_text(statement, i + 1, field.text ?: "", -1, SQLITE_STATIC);
        else
            sqlite3_bind_blob64(statement, i + 1, field.blob.data, field.blob.size, SQLITE_STATIC);
    }
    return run(statement);
}

static bool insert_all(struct segment_appender *appender, const struct segment *segment)
{
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        row_vector rows = {(uint8_t *)&segment->info, segment->info.id ? 1 : 0, 0};

        if (i != INFO)
            memcpy(&rows, (const uint8_t *)segment + tables[i].offset, sizeof(rows));
        for (size_t row = 0; row < rows.count; row++)
            if (!insert_row(appender->inserts[i], tables[i].types, rows.items + row * tables[i].row_size))
                return false;
    }
    return true;
}

static int commit(struct segment_appender *appender, const struct segment *rows, struct error *error)
{
    if (run(appender->begin) && insert_all(appender, rows) && run(appender->commit))
        return 0;

    int r = database_error(appender->database, "write", appender->path, error);
    (void)execute(appender->database, "ROLLBACK");
    return r;
}

int segment_appender_commit(struct segment_appender *appender, const struct segment *rows,
                            struct error *error)
{
    /* SQLite would go on writing to a file that nobody can read. */
    if (access(appender->path, F_OK) < 0 && errno == ENOENT)
        return error_set(error, -EBADMSG, "%s has been deleted", appender->path);
    return commit(appender, rows, error);
}

uint64_t segment_appender_size(struct segment_appender *appender)
{
    int64_t pages = sqlite3_step(appender->count_pages) == SQLITE_ROW
                        ? sqlite3_column_int64(appender->count_pages, 0)
                        : 0;

    sqlite3_reset(appender->count_pages);
    return (uint64_t)pages * PAGE_BYTES;
}

void segment_appender_close(struct segment_appender *appender)
{
    if (!appender)
        return;
    for (size_t i = 0; i < TABLE_COUNT; i++)
        sqlite3_finalize(appender->inserts[i]);
    sqlite3_finalize(appender->begin);
    sqlite3_finalize(appender->commit);
    sqlite3_finalize(appender->count_pages);
    sqlite3_close(appender->database);
    free(appender->path);
    free(appender);
}

static int open_appender(const char *path, int flags, const char *setup, struct segment_appender **ret,
                         struct error *error)
{
    struct segment_appender *appender = NEW(struct segment_appender);
    bool good = open_database(path, SQLITE_OPEN_READWRITE | flags, &appender->database) == SQLITE_OK &&
                execute(appender->database, setup) == SQLITE_OK &&
                sqlite3_prepare_v2(appender->database, "BEGIN", -1, &appender->begin, NULL) == SQLITE_OK &&
                sqlite3_prepare_v2(appender->database, "COMMIT", -1, &appender->commit, NULL) == SQLITE_OK &&
                sqlite3_prepare_v2(appender->database, "PRAGMA page_count", -1, &appender->count_pages,
                                   NULL) == SQLITE_OK;

    appender->path = xstrdup(path);
    for (size_t i = 0; good && i < TABLE_COUNT; i++)
        good = prepare_insert(appender->database, &tables[i], &appender->inserts[i]) == SQLITE_OK;
    if (!good) {
        int r = database_error(appender->database, "write", path, error);

        segment_appender_close(appender);
        return r;
    }
    *ret = appender;
    return 0;
}

int segment_appender_open(const char *path, bool durable, struct segment_appender **ret, struct error *error)
{
    AUTO_FREE char *setup = xasprintf("PRAGMA synchronous = %s; PRAGMA cache_size = 128; "
                                      "PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 262144",
                                      durable ? "NORMAL" : "OFF");

    return open_appender(path, 0, setup, ret, error);
}

/* Pages are small because most tables are, and each takes at least one. */
static int create_tables(const char *path, int flags, struct segment_appender **ret, struct error *error)
{
    AUTO_FREE char *setup =
        xasprintf("PRAGMA page_size = %d; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                  "PRAGMA cache_size = 128; PRAGMA application_id = %d; PRAGMA user_version = %d;"
                  "BEGIN; %s; COMMIT",
                  PAGE_BYTES, SEGMENT_APPLICATION_ID, SEGMENT_FORMAT_VERSION, segment_schema);

    return open_appender(path, flags, setup, ret, error);
}

int segment_file_encode(const struct segment *segment, struct buffer *bytes, struct error *error)
{
    struct segment_appender *appender = NULL;
    int r = create_tables("a segment in memory", SQLITE_OPEN_MEMORY, &appender, error);

    if (!appender)
        return r;
    r = commit(appender, segment, error);
    if (r == 0 && !database_image_save(appender->database, bytes))
        r = error_set(error, -ENOMEM, "there is no memory for a segment");
    segment_appender_close(appender);
    return r;
}

static int write_new_file(const char *path, const struct segment *segment, bool appendable,
                          struct error *error)
{
    struct segment_appender *appender = NULL;
    int r = create_tables(path, 0, &appender, error);

    if (!appender)
        return r;
    r = segment_appender_commit(appender, segment, error);
    if (r == 0 && appendable && execute(appender->database, "PRAGMA journal_mode = WAL") != SQLITE_OK)
        r = database_error(appender->database, "write", path, error);
    segment_appender_close(appender);
    return r;
}

int segment_file_save(const char *path, const char *temporary, const struct segment *segment, bool appendable,
                      struct error *error)
{
    AUTO_CLOSE int fd = open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);

    if (fd < 0)
        return error_set(error, negative_errno(), "cannot create %s: %m", temporary);

    int r = write_new_file(temporary, segment, appendable, error);
    file_take_owner_and_mode(fd, path); /* root may rewrite a segment that the service must still read */
    if (r == 0 && !appendable && fsync(fd) < 0)
        r = error_set(error, negative_errno(), "cannot write %s: %m", temporary);

    /* Closing any descriptor of a file drops the locks of all its readers in this process. So it is closed
     * before it has the name that they look for. */
    closep(&fd);
    if (r == 0 && rename(temporary, path) < 0)
        r = error_set(error, negative_errno(), "cannot write %s: %m", path);
    if (r < 0)
        unlink(temporary);
    return r;
}
