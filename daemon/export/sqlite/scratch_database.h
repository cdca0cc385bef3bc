/* An SQLite database that is built in a nameless temporary file and then sent, so its size costs no memory
 * and nothing is left behind. The first failure sticks: later calls do nothing, and it is reported by
 * scratch_database_check() or scratch_database_send(). */
#pragma once

#include "export/output.h"

struct scratch_database;

struct field {
    enum {
        FIELD_NULL,
        FIELD_NUMBER,
        FIELD_TEXT
    } type;
    uint64_t number; /* stored as signed */
    const char *text;
};

static inline struct field field_number_if(bool known, uint64_t number)
{
    return (struct field){.type = known ? FIELD_NUMBER : FIELD_NULL, .number = number};
}

static inline struct field field_number(uint64_t number)
{
    return field_number_if(true, number);
}

static inline struct field field_nonzero(uint64_t number)
{
    return field_number_if(number != 0, number);
}

/* NULL and "" become NULL. */
static inline struct field field_text(const char *text)
{
    return (struct field){.type = text && *text ? FIELD_TEXT : FIELD_NULL, .text = text};
}

int scratch_database_create(const char *schema, struct scratch_database **ret, struct error *error);
void scratch_database_destroy(struct scratch_database *database);
DEFINE_CLEANUP(struct scratch_database *, scratch_database_destroy)

/* table is a string constant: its address finds the prepared statement. */
void scratch_database_insert(struct scratch_database *database, const char *table, const struct field *fields,
                             size_t count);

#define INSERT_ROW(database, table, ...)                                        \
    ({                                                                          \
        const struct field fields_[] = {__VA_ARGS__};                           \
        scratch_database_insert(database, table, fields_, ARRAY_SIZE(fields_)); \
    })

int scratch_database_check(const struct scratch_database *database, struct error *error);
int scratch_database_send(struct scratch_database *database, struct output *output, struct error *error);
