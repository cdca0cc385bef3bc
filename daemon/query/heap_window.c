#include "query/heap_window.h"

#include "base/text.h"
#include "query/span.h"

void heap_window_free(struct heap_window *window)
{
    number_set_free(&window->early);
    number_set_free(&window->unfinished);
    number_set_free(&window->ended);
    heap_window_rewind(window);
}

void heap_window_enter(struct heap_window *window, const segment_list *segments,
                       const struct segment_entry *entry, const struct selection *selection)
{
    window->has_successor = false;
    for (const struct segment_entry *later = entry + 1;
         !window->has_successor && later < segments->items + segments->count; later++)
        window->has_successor = span_includes(selection, later) && later->info.run == entry->info.run &&
                                text_equal(later->info.host, entry->info.host);
}

static bool opens_block(const struct sample *sample)
{
    return sample->action == SAMPLE_TAKEN || sample->action == SAMPLE_CARRIED;
}

static bool is_made_in_span(const struct heap_window *window, const struct sample *sample)
{
    return sample->action == SAMPLE_TAKEN && sample->time >= window->since;
}

static void apply(struct number_set *live, const struct sample *sample)
{
    if (opens_block(sample))
        number_set_add(live, sample->block);
    else
        number_set_remove(live, sample->block);
}

bool heap_window_survey(struct heap_window *window, const struct sample *sample)
{
    if (sample->action == SAMPLE_WATCHED) {
        window->has_lost_frees |= sample->allocations > 0;
        return false;
    }
    if (window->has_successor)
        apply(&window->unfinished, sample);
    else
        number_set_remove(&window->unfinished, sample->block);
    if (sample->time < window->since)
        apply(&window->early, sample);
    if (sample->action == SAMPLE_FREED ||
        (sample->action == SAMPLE_ABANDONED && sample->time < window->since))
        number_set_add(&window->ended, sample->block);
    return sample->time >= window->since;
}

bool heap_window_admit(struct heap_window *window, struct sample *sample)
{
    if (window->is_flat)
        return is_made_in_span(window, sample);
    if (sample->action == SAMPLE_WATCHED)
        return false;
    if (sample->time < window->since) {
        if (!opens_block(sample) || !number_set_has(&window->early, sample->block))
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
    if (window->frees_abandoned)
        sample->action = SAMPLE_FREED;
    return sample->action == SAMPLE_FREED;
}

bool heap_window_sum(struct heap_window *window, const struct sample *sample, struct sum *ret)
{
    if (!opens_block(sample) || number_set_has(&window->summed, sample->block))
        return false;

    bool is_live = !number_set_has(&window->ended, sample->block), is_made = is_made_in_span(window, sample);
    *ret = (struct sum){0};
    if (is_live) {
        ret->amount = (struct amount){1, sample->weight, (double)sample->weight * (double)sample->weight};
        ret->live_allocations = sample->allocations;
    }
    if (is_made)
        ret->made = (struct allocated){sample->allocations, sample->weight};
    if (is_live || is_made)
        number_set_add(&window->summed, sample->block);
    return is_live || is_made;
}

void heap_window_rewind(struct heap_window *window)
{
    number_set_free(&window->summed);
    hash_map_free(&window->given);
}
