/* Further questions about an episode, each a query of its own: about other times than the history's, or in
 * more detail than the fleet store could give for all of it. */
#pragma once

#include "query/explain/episode.h"

struct prober {
    struct cursor_opener opener;
    const struct selection *selection; /* as it was asked for */
    const struct history *history;
};

/* These fail as opening a cursor does, but not for lack of samples. */

/* Sets its hosts. */
int probe_hosts(const struct prober *prober, struct episode *episode, struct error *error);

/* Counts the days in a row, before the history, that had the same at that time of day. */
int probe_earlier_days(const struct prober *prober, struct episode *episode, struct error *error);

/* Sets its changes, from the time around its start. */
int probe_changes(const struct prober *prober, struct episode *episode, struct error *error);
