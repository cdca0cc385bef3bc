/* Which samples a query is about. All parts are optional and are ANDed. */
#pragma once

#include "base/params.h"

#define SELECTION_MAX_FUNCTIONS 30 /* globs of --through, and of --without */

typedef VECTOR(const char *) glob_list;

enum frames {
    FRAMES_ALL,
    FRAMES_APP, /* see app_frames.h */
};

/* Borrows its text from the parameters it was parsed from. */
struct selection {
    int64_t since; /* wall, inclusive; INT64_MIN if not given */
    int64_t until; /* wall, exclusive; INT64_MAX if not given */
    uint32_t run;  /* 0 if not given */
    bool all;
    bool without_runs;           /* no option: see span_settle() */
    bool waits_at_end;           /* no option: a wait is taken whole, at the moment of its end */
    bool fleet;                  /* of the fleet store rather than this one: for the caller to act on */
    u32_vector pids, tids;       /* any of them */
    const char *comm;            /* a glob, for the name of the thread or of its process */
    const char *binary;          /* a glob, for the leaf's base name, or its path if the glob has a slash */
    const char *unit;            /* ".service" may be left out */
    const char *cgroup;          /* a glob */
    const char *container;       /* a glob, or the start of an id */
    const char *pod, *namespace; /* globs */
    const char *event;
    param_list labels;  /* all of them */
    glob_list through;  /* functions: a stack holds one for each */
    glob_list without;  /* and none for any of these */
    enum frames frames; /* no filter: what is shown of the stacks that the filters took, seeing them whole */
};

/* Selects the default span of a store, and everything in it. */
#define SELECTION_DEFAULT ((struct selection){.since = INT64_MIN, .until = INT64_MAX})

/* Reads the parameters that belong to a selection, and ignores others. Fails with -EINVAL. */
int selection_parse(const param_list *params, int64_t now, struct selection *ret, struct error *error);
bool selection_has_param(const char *name);

bool selection_is_of_wall_time(const struct selection *selection);

/* Whether it names the event off-cpu, or wall. */
bool selection_names_waits(const struct selection *selection);

/* Whether it takes only some processes, threads or stacks, other than by their labels. */
bool selection_has_filters(const struct selection *selection);
bool selection_filters_equal(const struct selection *a, const struct selection *b);
bool selection_labels_equal(const struct selection *a, const struct selection *b);
void selection_free(struct selection *selection);

/* Whether this value of --container may be an id as runtimes abbreviate it. */
bool selection_is_start_of_id(const char *container);
