#include "fleet/push_progress.h"

void push_progress_begin(struct push_progress *progress, const struct outbox_batch *batch)
{
    if (progress->origin != batch->origin || progress->since != batch->since)
        *progress = (struct push_progress){.origin = batch->origin, .since = batch->since};
    progress->made = 0;
}

bool push_progress_is_due(struct push_progress *progress)
{
    return progress->made++ >= progress->answered;
}

int push_progress_note(struct push_progress *progress, int result, bool is_for_good,
                       const struct error *error)
{
    if (result < 0 && !is_for_good)
        return result;
    if (result < 0) {
        progress->refused = true;
        progress->refusal = *error;
    }
    progress->answered++;
    return 0;
}

int push_progress_end(const struct push_progress *progress, struct error *error)
{
    if (!progress->refused)
        return 0;
    *error = progress->refusal;
    return -EBADMSG;
}
