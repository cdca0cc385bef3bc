#include "store/heap_window.h"

#include "base/text.h"
#include "store/span.h"

void heap_window_free(struct heap_window *window)
{
    hash_map_free(&window->early);
    hash_map_free(&window->unfinished);
    hash_map_free(&window->given);
}

static bool opens_block(const struct sample *sample)
{
    return sample->action == SAMPLE_TAKEN || sample->action == SAMPLE_CARRIED;
}

static void apply(struct hash_map *live, const struct sample *sample, size_t segment)
{
    if (opens_block(sample))
        hash_map_put(live, sample->block)->number = segment;
    else
        hash_map_remove(live, sample->block);
}

bool heap_window_survey(struct heap_window *window, const struct sample *sample, size_t segment)
{
    if (sample->action == SAMPLE_WATCHED) {
        window->has_lost_frees |= sample->count > 0;
        return false;
    }
    apply(&window->unfinished, sample, segment);
    if (sample->time < window->since)
        apply(&window->early, sample, segment);
    return sample->time >= window->since;
}

bool heap_window_admit(struct heap_window *window, struct sample *sample)
{
    if (window->is_flat) {
        sample->count = 1;
        return sample->action == SAMPLE_TAKEN && sample->time >= window->since;
    }
    if (sample->action == SAMPLE_WATCHED)
        return false;
    if (sample->time < window->since) {
        if (!opens_block(sample) || !hash_map_find(&window->early, sample->block))
            return false;
        sample->time = window->since;
        sample->action = SAMPLE_CARRIED;
    }

    struct hash_entry *given = hash_map_find(&window->given, sample->block);
    if (opens_block(sample) == (given != NULL))
        return false;
    if (!given) {
        window->memo = &hash_map_put(&window->given, sample->block)->number;
        return true;
    }
    window->freed_memo = given->number;
    window->memo = &window->freed_memo;
    hash_map_remove(&window->given, sample->block);
    return sample->action == SAMPLE_FREED;
}

void heap_window_rewind(struct heap_window *window)
{
    hash_map_free(&window->given);
}

static bool has_successor(const segment_list *segments, size_t index, const struct selection *selection)
{
    const struct segment_info *info = &segments->items[index].info;

    for (const struct segment_entry *later = segments->items + index + 1;
         later < segments->items + segments->count; later++)
        if (span_includes(selection, later) && later->info.run == info->run &&
            text_equal(later->info.host, info->host))
            return true;
    return false;
}

size_t heap_window_count_strays(const struct heap_window *window, const segment_list *segments,
                                const struct selection *selection)
{
    CLEANUP(u64_vector_free) u64_vector left = {0};
    size_t strays = 0;

    HASH_MAP_FOREACH(entry, &window->unfinished)
        ++*vector_at(&left, entry->number);
    for (size_t i = 0; i < left.count; i++)
        if (left.items[i] > 0 && has_successor(segments, i, selection))
            strays += left.items[i];
    return strays;
}
