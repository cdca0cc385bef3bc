/* How threads and events are named for servers that keep a series for each set of labels, and limit their
 * number. */
#pragma once

#include "query/cursor.h"

/* A name that the next container, login or connection of the same service will have too. To be freed. */
char *service_name(const struct stored_thread *thread);

/* Whether the unit, and so the cgroup, has a name that is made up anew for each start. */
bool unit_is_transient(const char *unit);

/* Whether this is the event to call CPU time. Two clocks under one name would count the same time twice. */
bool event_is_main_clock(const struct survey *survey, const struct stored_event *event);

/* Letters, digits and underscores, but neither a digit nor two underscores first. */
void make_identifier(char *identifier, size_t size, const char *text);
