#include "collect/stream.h"

void stream_set_drain(struct stream_set *set, int64_t watermark, const struct record_sink *sink)
{
    int64_t time;

    for (size_t i = 0; i < set->streams.count; i++)
        if (set->streams.items[i]->peek(set->streams.items[i], &time) && time <= watermark)
            time_queue_push(&set->queue, time, i);

    while (set->queue.count > 0) {
        struct stream *stream = set->streams.items[set->queue.items[0].item];

        stream->pop(stream, sink);
        if (stream->peek(stream, &time) && time <= watermark)
            time_queue_postpone(&set->queue, time);
        else
            time_queue_pop(&set->queue);
    }
}

void stream_set_free(struct stream_set *set)
{
    vector_free(&set->streams);
    vector_free(&set->queue);
}
