/* A binary heap that yields the item with the earliest time, and among equal times the lowest item. It
 * merges streams that are each in order. A zeroed queue is empty; the earliest entry is items[0]. */
#pragma once

#include "base/vector.h"

struct timed_item {
    int64_t time;
    size_t item;
};

typedef VECTOR(struct timed_item) time_queue;

void time_queue_push(time_queue *queue, int64_t time, size_t item);

/* Gives the earliest entry a new time, or removes it. */
void time_queue_postpone(time_queue *queue, int64_t time);
void time_queue_pop(time_queue *queue);
