/* Numbers each distinct (node, tag) 1, 2, 3... in order of appearance, where the tag is what a format tells
 * apart at one stack, such as the thread. A zeroed table is empty.
 *
 * Most nodes have one tag. That is found by the node's number, and only further ones are hashed. */
#pragma once

#include "base/hash.h"
#include "base/id_index.h"
#include "base/vector.h"

struct node_tag {
    uint32_t node, tag;
};

struct first_tag {
    uint32_t tag, id;
};

struct node_tags {
    VECTOR(struct node_tag) all;     /* by id - 1 */
    VECTOR(struct first_tag) firsts; /* by node */
    struct id_index others;
};

static inline void node_tags_free(struct node_tags *tags)
{
    vector_free(&tags->all);
    vector_free(&tags->firsts);
    id_index_free(&tags->others);
}

static inline uint32_t node_tags_intern(struct node_tags *tags, uint32_t node, uint32_t tag)
{
    struct first_tag *first = vector_at(&tags->firsts, node);
    uint32_t next_id = (uint32_t)tags->all.count + 1;

    if (first->id == 0) {
        *first = (struct first_tag){tag, next_id};
    } else if (first->tag == tag) {
        return first->id;
    } else {
        uint32_t hash = hash_pair(node, tag), position = hash;

        for (uint32_t id; (id = id_index_next(&tags->others, hash, &position));)
            if (tags->all.items[id - 1].node == node && tags->all.items[id - 1].tag == tag)
                return id;
        id_index_add(&tags->others, hash, next_id);
    }
    vector_push(&tags->all, (struct node_tag){node, tag});
    return next_id;
}
