/* The scripts, functions and code that the BPF programs have sent, by their identities.
 *
 * To keep within its memory, the table drops what no sample has needed for a while. If that is needed again,
 * the programs are asked to send it again. */
#pragma once

#include "base/buffer.h"
#include "base/hash_map.h"
#include "bpf/v8.h"
#include "runtime/v8/call_sites.h"
#include "runtime/v8/lines.h"
#include "runtime/v8/positions.h"

struct v8_object {
    enum v8_part_type type; /* the part that completed it; V8_NAME until then */
    uint64_t identity;
    uint64_t owner; /* the script of a function, or the function of code */
    size_t memory;

    struct buffer parts[V8_SOURCE]; /* by their types; the name is UTF-8 */
    uint64_t name_hash;             /* no program can foresee it */

    /* Of a script. */
    struct line_index lines;
    int32_t line_offset;
    struct v8_part unread_source; /* its V8_UNREAD_SOURCE */

    /* Of code. */
    u64_vector inlined; /* the function at each place */
    position_table positions;
    struct call_sites sites;
    uint32_t first_exit; /* optimised code has no positions from this offset on */
    bool is_decoded, is_maglev;
};

struct v8_objects {
    uint64_t *sent; /* the programs' notes of what they have sent */
    uint64_t secret;
    struct hash_map newer, older;
    size_t newer_memory;
};

/* Keeps sent. */
struct v8_objects v8_objects_of(uint64_t *sent);
void v8_objects_free(struct v8_objects *objects);

/* Takes a SECTION_V8_PART. It ends the life of what was found before. */
void v8_objects_add(struct v8_objects *objects, uint32_t pid, struct reader section);

/* A complete object. If there is none, this asks for it, and returns NULL. */
struct v8_object *v8_objects_find(struct v8_objects *objects, uint32_t pid, uint64_t identity);

/* Has the programs look once more at all that an object refers to. */
void v8_objects_unsettle(struct v8_objects *objects, uint64_t identity);

/* Call it when an object that was found has grown. */
void v8_objects_weigh(struct v8_objects *objects, struct v8_object *object);
