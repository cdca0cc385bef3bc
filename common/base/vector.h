/* Growable typed arrays. A zeroed vector is empty; growing one moves its items. The macros take the
 * vector's address and evaluate it more than once. */
#pragma once

#include <assert.h>
#include <string.h>

#include "base/memory.h"

#define VECTOR(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

typedef VECTOR(uint32_t) u32_vector;
typedef VECTOR(uint64_t) u64_vector;
typedef VECTOR(char *) string_vector; /* owns its strings */

#define VECTOR_ITEM_SIZE(vector) sizeof(__typeof__(*(vector)->items))

#define vector_reserve(vector, wanted)                                                                       \
    ((wanted) > (vector)->capacity                                                                           \
         ? (void)((vector)->items =                                                                          \
                      vector_grow((vector)->items, &(vector)->capacity, (wanted), VECTOR_ITEM_SIZE(vector))) \
         : (void)0)

#define vector_push(vector, ...)                              \
    ({                                                        \
        __typeof__(*(vector)->items) pushed_ = (__VA_ARGS__); \
        vector_reserve(vector, (vector)->count + 1);          \
        (vector)->items[(vector)->count++] = pushed_;         \
        (void)0;                                              \
    })

/* The address of an item, after lengthening the vector with zeroed items if it is too short. */
#define vector_at(vector, index)                                               \
    ({                                                                         \
        size_t index_ = (index);                                               \
        if (index_ >= (vector)->count) {                                       \
            vector_reserve(vector, index_ + 1);                                \
            assert((vector)->items);                                           \
            memset((vector)->items + (vector)->count, 0,                       \
                   (index_ + 1 - (vector)->count) * VECTOR_ITEM_SIZE(vector)); \
            (vector)->count = index_ + 1;                                      \
        }                                                                      \
        (vector)->items + index_;                                              \
    })

#define vector_sort(vector, compare)                                                                  \
    ((vector)->count > 1 ? qsort((vector)->items, (vector)->count, VECTOR_ITEM_SIZE(vector), compare) \
                         : (void)0)

#define vector_free(vector)                                                                       \
    ((void)((vector)->items =                                                                     \
                memory_resize((vector)->items, (vector)->capacity * VECTOR_ITEM_SIZE(vector), 0), \
            (vector)->count = (vector)->capacity = 0))

/* Replaces some items, from index on, with an array of others. */
#define vector_splice(vector, index, removed, array, added)                            \
    ({                                                                                 \
        size_t count_ = (vector)->count - (removed) + (added);                         \
        vector_reserve(vector, count_);                                                \
        vector_replace((vector)->items, (vector)->count, index, removed, array, added, \
                       VECTOR_ITEM_SIZE(vector));                                      \
        (vector)->count = count_;                                                      \
        (void)0;                                                                       \
    })

/* Binary search: how many items, from the first, meet a condition on item that holds up to some point. */
#define VECTOR_PARTITION(vector, item, condition)                                 \
    ({                                                                            \
        size_t low_ = 0, high_ = (vector)->count;                                 \
        while (low_ < high_) {                                                    \
            size_t middle_ = low_ + (high_ - low_) / 2;                           \
            __typeof__(&*(vector)->items) const item = (vector)->items + middle_; \
            if (condition)                                                        \
                low_ = middle_ + 1;                                               \
            else                                                                  \
                high_ = middle_;                                                  \
        }                                                                         \
        low_;                                                                     \
    })

/* Declares item as a pointer to each item in turn. */
#define VECTOR_FOREACH(item, vector)                           \
    for (__typeof__(*(vector)->items) *item = (vector)->items; \
         item && item < (vector)->items + (vector)->count; item++)

void *vector_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
    __attribute__((returns_nonnull));
void vector_replace(void *items, size_t count, size_t index, size_t removed, const void *array, size_t added,
                    size_t item_size);

/* Adds to each item all those before it. */
void u32_vector_accumulate(u32_vector *vector);

/* Smallest first. */
void u64_vector_sort(u64_vector *vector);

void u32_vector_free(u32_vector *vector);
void u64_vector_free(u64_vector *vector);
void string_vector_free(string_vector *vector);
