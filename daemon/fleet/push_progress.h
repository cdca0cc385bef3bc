/* How far a window has got that goes as several requests, to a server that adds up whatever it is sent. When
 * the window comes again after a failure, the requests that were already answered are left out. A zeroed one
 * has seen no window.
 *
 *     push_progress_begin; for each request, push_progress_is_due and if so push_progress_note;
 *     push_progress_end */
#pragma once

#include "fleet/outbox.h"

struct push_progress {
    uint64_t origin;
    int64_t since;
    size_t made, answered; /* requests: in this attempt, and in all */
    bool refused;          /* one of them, for good */
    struct error refusal;
};

void push_progress_begin(struct push_progress *progress, const struct outbox_batch *batch);
bool push_progress_is_due(struct push_progress *progress);

/* Takes the result of a request, and returns it if the window must come again. */
int push_progress_note(struct push_progress *progress, int result, bool is_for_good,
                       const struct error *error);

/* Fails with -EBADMSG if a request was refused. */
int push_progress_end(const struct push_progress *progress, struct error *error);

/* Wrong credentials, a wrong URL or a busy server say nothing against the data. */
static inline bool status_refuses_data(int status)
{
    return status / 100 == 4 && status != 401 && status != 403 && status != 404 && status != 408 &&
           status != 429;
}
