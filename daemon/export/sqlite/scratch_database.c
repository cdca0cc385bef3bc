#include "export/sqlite/scratch_database.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include "base/file.h"
#include "base/hash_map.h"
#include "base/memory.h"

#define PIECE_SIZE (64 * KIB)

/* Without a journal SQLite needs no second file, and does not mind that this one has lost its name. */
static const char settings[] = "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                               "PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = 4096;"
                               "PRAGMA cache_size = 512; PRAGMA max_page_count = 1048576; BEGIN";
#define MAX_SIZE_TEXT "4 GiB"

struct scratch_database {
    const char *folder;
    int fd;
    sqlite3 *connection;
    struct hash_map inserts; /* prepared statements, by table */
    int result;
};

void scratch_database_destroy(struct scratch_database *database)
{
    if (!database)
        return;
    HASH_MAP_FOREACH(entry, &database->inserts)
        sqlite3_finalize(entry->pointer);
    hash_map_free(&database->inserts);
    sqlite3_close(database->connection);
    closep(&database->fd);
    free(database);
}

static void execute(struct scratch_database *database, const char *sql)
{
    if (database->result == SQLITE_OK)
        database->result = sqlite3_exec(database->connection, sql, NULL, NULL, NULL);
}

int scratch_database_create(const char *schema, struct scratch_database **ret, struct error *error)
{
    CLEANUP(scratch_database_destroyp) struct scratch_database *database = NEW(struct scratch_database);

    database->folder = file_scratch_folder();

    AUTO_FREE char *path = xasprintf("%s/perfconv-export-XXXXXX", database->folder);
    database->fd = mkostemp(path, O_CLOEXEC);
    if (database->fd < 0)
        return error_set(error, -EIO, "cannot create a temporary file in %s: %m", database->folder);
    database->result =
        sqlite3_open_v2(path, &database->connection, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    execute(database, settings);
    execute(database, schema);
    unlink(path);

    int r = scratch_database_check(database, error);
    if (r >= 0)
        *ret = TAKE(database);
    return r;
}

static sqlite3_stmt *prepare_insert(struct scratch_database *database, const char *table, size_t count)
{
    CLEANUP(buffer_free) struct buffer sql = {0};
    sqlite3_stmt *statement = NULL;

    buffer_printf(&sql, "INSERT INTO %s VALUES (?", table);
    for (size_t i = 1; i < count; i++)
        buffer_add_text(&sql, ", ?");
    buffer_add_byte(&sql, ')');
    database->result = sqlite3_prepare_v2(database->connection, buffer_text(&sql), -1, &statement, NULL);
    return statement;
}

static int bind_field(sqlite3_stmt *statement, int index, const struct field *field)
{
    if (field->type == FIELD_NUMBER)
        return sqlite3_bind_int64(statement, index, (int64_t)field->number);
    if (field->type == FIELD_TEXT)
        return sqlite3_bind_text(statement, index, field->text, -1, SQLITE_STATIC);
    return sqlite3_bind_null(statement, index);
}

void scratch_database_insert(struct scratch_database *database, const char *table, const struct field *fields,
                             size_t count)
{
    struct hash_entry *insert = hash_map_put(&database->inserts, (uintptr_t)table);

    if (!insert->pointer && database->result == SQLITE_OK)
        insert->pointer = prepare_insert(database, table, count);
    for (size_t i = 0; i < count && database->result == SQLITE_OK; i++)
        database->result = bind_field(insert->pointer, (int)i + 1, &fields[i]);
    if (database->result != SQLITE_OK)
        return;
    sqlite3_step(insert->pointer);
    database->result = sqlite3_reset(insert->pointer); /* repeats the step's error */
}

int scratch_database_check(const struct scratch_database *database, struct error *error)
{
    if (database->result == SQLITE_OK)
        return 0;
    if (database->result == SQLITE_FULL)
        return error_set(error, -E2BIG,
                         "the database would pass " MAX_SIZE_TEXT ", or the free space in %s; "
                         "select less time, or fewer processes",
                         database->folder);
    return error_set(error, -EIO, "cannot build the database in %s: %s", database->folder,
                     sqlite3_errstr(database->result));
}

int scratch_database_send(struct scratch_database *database, struct output *output, struct error *error)
{
    execute(database, "COMMIT");

    int r = scratch_database_check(database, error);
    while (r >= 0) {
        ssize_t size =
            TEMP_FAILURE_RETRY(read(database->fd, buffer_reserve(&output->buffer, PIECE_SIZE), PIECE_SIZE));

        if (size < 0)
            return error_set(error, -EIO, "cannot read the database back from %s: %m", database->folder);
        if (size == 0)
            break;
        output->buffer.size += (size_t)size;
        r = output_drain(output, error);
    }
    return r;
}
