/* The names of interpreted code, by the identities that the BPF programs give it.
 *
 * They send each piece of code once. To keep within its memory, the table has them send again whatever is
 * still in use, and a while later drops the rest. */
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "base/hash_map.h"
#include "base/reader.h"
#include "bpf/interpreter.h"

struct interpreted_code {
    const char *name, *file; /* "" if it has none */
    uint64_t name_address;   /* see struct code_head */
    uint64_t hash;           /* of those three; no program can foresee it */
    struct reader lines;
    uint32_t first_line;
    enum line_format line_format;
    uint32_t last_position, last_line; /* of the last lookup */
};

struct code_generation {
    struct hash_map codes;
    struct arena memory;
};

struct code_table {
    uint64_t *sent; /* the programs' notes of what they have sent */
    uint64_t secret;
    struct code_generation newer, older;
};

/* A program can choose its identities, so it must not be able to make one pass for another process's. */
static inline uint64_t code_identity_key(uint64_t secret, uint32_t pid, uint64_t identity)
{
    return hash_u64(hash_u64(secret + pid) ^ identity) ^ identity;
}

/* Keeps sent. */
struct code_table code_table_of(uint64_t *sent);
void code_table_free(struct code_table *table);

/* Takes a SECTION_CODE. It ends the life of what was found before. */
void code_table_add(struct code_table *table, uint32_t pid, struct reader section);

/* If it is not here, this asks for it to be sent again, and returns NULL. */
struct interpreted_code *code_table_find(struct code_table *table, uint32_t pid, uint64_t identity);

/* 0 if the position has no line. */
uint32_t interpreted_code_line(struct interpreted_code *code, uint32_t position);
