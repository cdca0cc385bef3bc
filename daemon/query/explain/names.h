/* Which functions of a history are the same one, and what part they can play in an answer.
 *
 * A function goes by its name, so it lasts through rebuilds. One without a name goes by its address if its
 * file has one build, and otherwise all such functions of the file are one. Names are numbered from 1. */
#pragma once

#include "query/explain/history.h"

enum role {
    ROLE_UNKNOWN, /* not looked at yet */
    ROLE_APP,
    ROLE_SYSTEM, /* what --frames app leaves out */
    ROLE_ENTRY,  /* main and its like, which hold everything and so explain nothing */
};

struct name {
    const struct function *function; /* the last that had it */
    const char *text;
    enum role role;
    uint32_t successor; /* the name that it was changed to, or 0 */
    int64_t changed_at;
    bool is_renamed; /* it is another's successor */
};

struct names {
    u32_vector of_function; /* by index in the history's */
    VECTOR(struct name) all;
    struct string_table texts;
};

void names_create(const struct history *history, struct names *ret);
void names_free(struct names *names);

/* The latest name of a function. */
static inline uint32_t names_find(const struct names *names, uint32_t function)
{
    uint32_t name = names->of_function.items[function];

    while (names->all.items[name].successor)
        name = names->all.items[name].successor;
    return name;
}

enum role names_role(struct names *names, uint32_t name);

/* From now on, names_find() gives newer for old. Both are latest names. */
void names_rename(struct names *names, uint32_t old, uint32_t newer, int64_t time);
void names_forget_renaming(struct names *names);

/* What a latest name was called at some time. */
const struct name *names_at(const struct names *names, uint32_t name, int64_t time);
