#include "base/time_queue.h"

static bool precedes(struct timed_item a, struct timed_item b)
{
    return a.time < b.time || (a.time == b.time && a.item < b.item);
}

static void sink_from_top(time_queue *queue, struct timed_item entry)
{
    size_t hole = 0;

    for (size_t child = 1; child < queue->count; child = 2 * hole + 1) {
        if (child + 1 < queue->count && precedes(queue->items[child + 1], queue->items[child]))
            child++;
        if (!precedes(queue->items[child], entry))
            break;
        queue->items[hole] = queue->items[child];
        hole = child;
    }
    queue->items[hole] = entry;
}

void time_queue_push(time_queue *queue, int64_t time, size_t item)
{
    struct timed_item entry = {time, item};
    size_t hole = queue->count;

    vector_push(queue, entry);
    for (; hole > 0 && precedes(entry, queue->items[(hole - 1) / 2]); hole = (hole - 1) / 2)
        queue->items[hole] = queue->items[(hole - 1) / 2];
    queue->items[hole] = entry;
}

void time_queue_postpone(time_queue *queue, int64_t time)
{
    sink_from_top(queue, (struct timed_item){time, queue->items[0].item});
}

void time_queue_pop(time_queue *queue)
{
    sink_from_top(queue, queue->items[--queue->count]);
}
