#include "upkeep/sums/view.h"

#include "model/wait.h"
#include "segment/folder.h"
#include "segment/sample_reader.h"
#include "upkeep/sums/function_sums.h"

#define MOST_MEMORY ((int64_t)(96 * MIB))

/* Stacks hardly repeat if the tree keeps more than this part of the nodes that went into it. */
#define MOST_NODES_KEPT 0.85

/* The result for a view that is not to be made, which view_make() turns into success with no bytes. */
#define NO_VIEW (-EDOM)

struct making {
    enum sums_view view;
    int64_t slot;
    struct merger *merger;
    struct stack_sums sums;
    struct function_sums functions;
    uint32_t members;   /* that have been added */
    size_t nodes_read;  /* likewise */
    uint32_t leaves[2]; /* for SUMS_THREADS: the stack of all samples outside the kernel, and in it */
    int64_t memory_at_start;
    const atomic_bool *cancelled;
};

/* A member, or the same view of a smaller group. */
struct input {
    const struct sums_group *group; /* NULL for a member */
    struct segment segment;
    struct dictionary dictionary;
    struct stack_sums stacks; /* of a member, for SUMS_FUNCTIONS */
};

static void making_free(struct making *making)
{
    merger_destroy(making->merger);
    stack_sums_free(&making->sums);
    function_sums_free(&making->functions);
}

static void input_free(struct input *input)
{
    segment_free(&input->segment);
    dictionary_free(&input->dictionary);
    stack_sums_free(&input->stacks);
}

static bool has_stacks(enum sums_view view)
{
    return view != SUMS_TALLIES && view != SUMS_ACTIVITY;
}

static bool has_whole_stacks(enum sums_view view)
{
    return view == SUMS_STACKS || view == SUMS_THREAD_STACKS;
}

/* Gives the event and the thread their ids in the result. The stack is still the input's. */
static struct stack_key merge_key(struct making *making, struct stack_key key)
{
    bool by_thread = making->view == SUMS_THREADS || making->view == SUMS_THREAD_STACKS;

    key.event = merger_event(making->merger, key.event);
    key.thread = (by_thread ? merger_thread : merger_class)(making->merger, key.thread);
    return key;
}

static uint32_t merge_stack(struct making *making, const struct input *input, uint32_t stack)
{
    if (making->view != SUMS_THREADS)
        return merger_stack(making->merger, stack);

    uint32_t location = input->dictionary.nodes.items[stack].location;
    uint32_t binary = input->dictionary.locations.items[location].binary;
    uint32_t *leaf = &making->leaves[input->segment.binaries.items[binary - 1].kernel != 0];
    return *leaf = *leaf ?: merger_node(making->merger, 0, merger_function(making->merger, location, 0));
}

/* Keeps the latest time for SUM_LAST_TIME, and else the earliest. It is stored as one sample's weight. */
static void add_time(struct making *making, struct stack_key key, enum sum_role role, int64_t time)
{
    key.role = role;

    struct amount *known = stack_sums_find(&making->sums, key);
    if (known->samples == 0 ||
        (role == SUM_LAST_TIME ? time > (int64_t)known->weight : time < (int64_t)known->weight))
        *known = (struct amount){1, (uint64_t)time, (double)time * (double)time};
}

static void add_activity(struct making *making, struct stack_key key, struct wait rest)
{
    for (struct wait part; wait_take_slot(&rest, 0, making->slot, &part);) {
        key.stack = (uint32_t)(part.since / making->slot);
        stack_sums_find(&making->sums, key)->weight += part.weight;
    }
}

static void add_sample(struct making *making, struct input *input, const struct rows *rows, size_t row)
{
    uint64_t sample[MAX_COLUMNS];
    struct wait stretch;

    rows_get(rows, row, sample);

    bool adds_up = segment_sample_adds_up(&input->segment, sample, &stretch);
    struct stack_key key =
        merge_key(making, (struct stack_key){(uint32_t)sample[SAMPLE_EVENT], (uint32_t)sample[SAMPLE_THREAD],
                                             (uint32_t)sample[SAMPLE_STACK], SUM_OF_STACK});
    struct amount amount = {sample[SAMPLE_COUNT], stretch.weight,
                            (double)stretch.weight * (double)stretch.weight};

    if (!adds_up)
        merger_omit_event(making->merger, (uint32_t)sample[SAMPLE_EVENT]);
    if (making->view == SUMS_TALLIES) { /* of any event, since these also tell which labels a segment has */
        key.stack = making->members;
        stack_sums_add(&making->sums, key, amount);
        add_time(making, key, SUM_FIRST_TIME, stretch.until - 1);
        add_time(making, key, SUM_LAST_TIME, stretch.until - 1);
        add_time(making, key, SUM_BEGINNING, stretch.since);
    } else if (adds_up && making->view == SUMS_ACTIVITY) {
        add_activity(making, key, stretch);
    } else if (adds_up && making->view == SUMS_FUNCTIONS) {
        stack_sums_add(&input->stacks, key, amount);
    } else if (adds_up) {
        key.stack = merge_stack(making, input, key.stack);
        stack_sums_add(&making->sums, key, amount);
    }
}

static void add_sum(struct making *making, struct input *input, const struct rows *rows, size_t row)
{
    struct stack_sum sum = sums_read_row(rows, row);
    struct stack_key key = merge_key(making, sum.key);

    if (making->view == SUMS_TALLIES) {
        key.stack += making->members;
    } else if (making->view == SUMS_ACTIVITY) {
        key.stack /= (uint32_t)(making->slot / sums_slot(input->group));
    } else {
        key.stack = merge_stack(making, input, key.stack);
    }
    stack_sums_add(&making->sums, key, sum.amount);
}

static int check_progress(const struct making *making, struct error *error)
{
    if (*making->cancelled)
        return error_set(error, -ECANCELED, "summing was cancelled");
    return memory_thread_balance() - making->memory_at_start > MOST_MEMORY ? NO_VIEW : 0;
}

static int add_rows(struct making *making, struct input *input, struct error *error)
{
    CLEANUP(block_codec_free) struct block_codec codec = {0};
    CLEANUP(sample_reader_free)
    struct sample_reader reader =
        SAMPLE_READER(&input->segment, has_stacks(making->view) ? &input->dictionary : NULL, &codec);
    int r = 0;

    while (r == 0 && sample_reader_next_block(&reader)) {
        for (size_t row = 0; row < reader.rows.count; row++)
            (input->group ? add_sum : add_sample)(making, input, &reader.rows, row);
        r = check_progress(making, error);
    }
    if (input->stacks.all.count > 0)
        function_sums_begin_input(&making->functions, &input->segment, &input->dictionary);
    for (size_t i = 0; r == 0 && i < input->stacks.all.count; i++) {
        function_sums_add(&making->functions, &input->stacks.all.items[i]);
        r = check_progress(making, error);
    }
    return reader.damaged ? NO_VIEW : r;
}

/* False if the input's stacks hardly repeat the earlier ones, so that the view would save little. That is not
 * judged while there are few nodes. */
static bool add_stacks(struct making *making, const struct input *input)
{
    size_t nodes = input->dictionary.nodes.count;

    merger_add_all_stacks(making->merger);
    making->nodes_read += nodes;
    return making->nodes_read < nodes * 3 / 2 || making->nodes_read < 64 * KIB ||
           merger_node_count(making->merger) <= MOST_NODES_KEPT * (double)making->nodes_read;
}

static int add_input(struct making *making, struct input *input, struct error *error)
{
    if ((has_stacks(making->view) && !dictionary_unpack(&input->segment, &input->dictionary)) ||
        !merger_begin_input(making->merger, &input->segment, &input->dictionary))
        return NO_VIEW;
    VECTOR_FOREACH(event, &input->segment.events) {
        merger_event(making->merger, (uint32_t)event->id);
        if (input->group && !sums_have_event(&input->segment, event))
            merger_omit_event(making->merger, (uint32_t)event->id);
    }

    if (has_whole_stacks(making->view) && !add_stacks(making, input))
        return NO_VIEW;

    int r = add_rows(making, input, error);
    making->members += input->group ? input->group->members : 1;
    return r;
}

/* Adds the largest part of the group that begins with a member, and moves on to that part's last. */
static int add_part(struct making *making, const sums_groups *groups, const struct sums_group *group,
                    const struct segment_entry **member, struct error *error)
{
    CLEANUP(input_free) struct input input = {0};
    struct segment_query query = WHOLE_SEGMENT;

    for (const struct sums_group *part = group + 1; part < groups->items + groups->count; part++)
        if (part->first == *member && sums_load(part, making->view, &input.segment)) {
            input.group = part;
            *member = part->last;
            return add_input(making, &input, error);
        }
    query.dictionary = has_stacks(making->view);

    int r = segment_load((*member)->stem, &query, &input.segment, error);
    return r == -EBADMSG ? NO_VIEW : r < 0 ? r : add_input(making, &input, error);
}

int view_make(const sums_groups *groups, const struct sums_group *group, enum sums_view view,
              const atomic_bool *cancelled, struct buffer *bytes, struct error *error)
{
    CLEANUP(making_free)
    struct making making = {.view = view,
                            .slot = sums_slot(group),
                            .memory_at_start = memory_thread_balance(),
                            .merger = merger_create(),
                            .cancelled = cancelled};

    making.functions = (struct function_sums){.merger = making.merger, .sums = &making.sums};
    SUMS_FOREACH_MEMBER(member, group) {
        int r = add_part(&making, groups, group, &member, error);

        if (r < 0)
            return r == NO_VIEW ? 0 : r;
    }
    return sums_encode(merger_finish(making.merger, &making.sums, view == SUMS_THREAD_STACKS), bytes, error);
}
