/* What changed between a base and a selection, function by function. What is said of functions here holds
 * for the rows of any other grouping too.
 *
 * The base is first scaled to the selection, so that the two can be subtracted. Then each change gets a
 * verdict. Sampling is one source of noise; the other is that the same code costs more when the machine is
 * busy, which moves all functions together. So a change is significant only if chance does not explain it,
 * and it either sets the function apart from the others or is larger than the machine's drift. The others
 * are those of the selection, or else of all processes, so that a filter does not turn a change into drift.
 */
#pragma once

#include "query/analyze/matching.h"

enum normalization {
    PER_DEFAULT, /* PER_RUN for heap, else PER_WORK for whole runs or a fleet, else PER_SECOND */
    PER_SECOND,  /* the base is scaled by the ratio of the times covered */
    PER_RUN,     /* it is left as it is */
    PER_WORK,    /* it is scaled by the factor that most functions changed by */
};

enum verdict {
    VERDICT_NOISE, /* sampling explains it */
    VERDICT_DRIFT, /* the machine's speed, or the load, may explain it */
    VERDICT_HIGHER,
    VERDICT_LOWER,
};

struct diff_options {
    struct grouping by;
    enum normalization per;
    double drift; /* how much the machine's speed may differ, as a fraction */
};

/* From the parameters by, per and drift. Fails with -EINVAL. */
int diff_options_parse(const param_list *params, struct diff_options *ret, struct error *error);
const char *normalization_name(enum normalization per);

struct change {
    double base, current; /* weights; the base's is scaled */
    enum verdict verdict;
};

struct diff_row {
    size_t index; /* in matching.matches */
    struct match match;
    struct change self, total;

    /* For a runtime's function whose total rose significantly: the rise of its own cost (see struct
     * cost_row), if that is most of it. Otherwise 0. */
    double own_rise;
};

/* It points into both cursors. */
struct diff {
    struct grouping by;
    enum normalization per;         /* the one that was used */
    double scale;                   /* what the base was multiplied by */
    struct cost wholes[SIDE_COUNT]; /* not scaled */

    /* Those with a higher self cost or an own rise come first, and then the other significant ones. */
    VECTOR(struct diff_row) rows;
    struct matching matching;
};

/* Reads both cursors, which are narrowed to like events, to their ends. */
int diff_compute(struct cursor *base, struct cursor *current, const struct diff_options *options,
                 struct diff *ret, struct error *error);
void diff_free(struct diff *diff);
