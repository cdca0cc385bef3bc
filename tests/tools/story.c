#include "story.h"

#include <math.h>
#include <stdio.h>

#include "base/hash.h"
#include "base/text.h"
#include "binary/binary.h"
#include "process/cgroup_names.h"

#define MAX_DEPTH 12
#define NOISY_DEPTH 4
#define FIRST_PID 5000000
#define SERVE 2 /* the node; 0 is _start, and 1 main */
#define BLOCK_BYTES (512 * KIB)

static const char *const shared_names[] = {"hash_lookup", "parse_json", "memcpy", "malloc"};
#define FIRST_OF_LIBC 2

static const struct event_type cpu_clock = {"cpu-clock", EVENT_COUNTER, UNIT_NANOSECONDS};
static const struct event_type heap = {HEAP_EVENT_NAME, EVENT_HEAP, UNIT_BYTES};

/* A parent comes before its children. */
struct node {
    size_t parent, depth;
    int shared; /* an index, or -1 */
    struct short_text name, later_name;
    double self, total; /* parts of the service, before any plot */
    double noise, phase, factor, added;
    bool is_renamed, is_background;
};

struct service {
    VECTOR(struct node) nodes;
    double weight, noise, phase;
    unsigned version;
    struct binary *binary;
    struct process_facts process;
    struct thread_facts thread;
    struct short_text name;
};

struct target {
    size_t service, node, other; /* other is a node that the plot has added */
    bool was_on;
};

struct choice {
    double sum; /* of its rate and those of all earlier choices */
    size_t service, node;
};

struct live_block {
    uint64_t id;
    size_t service, node;
    int64_t until;
};

struct story {
    const struct plan *plan;
    uint64_t random, serial, blocks_made;
    VECTOR(struct service) services;
    VECTOR(struct target) targets; /* by plot */
    VECTOR(struct choice) choices;
    VECTOR(struct live_block) blocks;
    struct binary *libc;
};

static double uniform(struct story *story)
{
    return ((double)(hash_u64(hash_u64(++story->random)) >> 11) + 0.5) * 0x1p-53;
}

static double normal(struct story *story)
{
    double radius = sqrt(-2 * log(uniform(story)));

    return radius * cos(2 * M_PI * uniform(story));
}

static size_t pick(struct story *story, size_t count)
{
    return (size_t)(uniform(story) * (double)count);
}

static size_t add_node(struct service *service, size_t parent, const char *name, double self)
{
    struct node node = {parent, .shared = -1, .self = self};

    if (service->nodes.items) {
        node.depth = service->nodes.items[parent].depth + 1;
        node.is_background = service->nodes.items[parent].is_background;
    }
    for (size_t i = 0; i < ARRAY_SIZE(shared_names); i++)
        node.shared = name && text_equal(name, shared_names[i]) ? (int)i : node.shared;
    snprintf(node.name.text, sizeof(node.name.text), "work_%zu", service->nodes.count);
    if (name)
        text_copy(node.name.text, sizeof(node.name.text), name);
    vector_push(&service->nodes, node);
    return service->nodes.count - 1;
}

static void grow_tree(struct story *story, struct service *service)
{
    const struct plan *plan = story->plan;
    size_t handlers = 3 + pick(story, 5);
    double sum = 0;

    add_node(service, 0, "_start", 0);
    add_node(service, 0, "main", 0);
    add_node(service, 1, "serve", 1);
    for (size_t i = 0; i < (size_t)plan->functions; i++) {
        size_t parent = i < handlers ? SERVE : SERVE + 1 + pick(story, i);

        while (service->nodes.items[parent].depth >= MAX_DEPTH - 4)
            parent = service->nodes.items[parent].parent;
        add_node(service, parent, NULL, exp(1.2 * normal(story)));
    }
    for (size_t node = SERVE + 1, count = service->nodes.count; node < count; node++)
        if (uniform(story) < 0.5) {
            double self = exp(normal(story)); /* compilers differ in the order of arguments */

            add_node(service, node, shared_names[pick(story, ARRAY_SIZE(shared_names))], self);
        }
    VECTOR_FOREACH(node, &service->nodes)
        sum += node->self;
    VECTOR_FOREACH(node, &service->nodes) {
        node->self *= (1 - plan->background) / sum;
        node->phase = uniform(story);
    }

    size_t background = add_node(service, 1, "housekeeping", plan->background / 2);
    service->nodes.items[background].is_background = true;
    add_node(service, background, "sweep", plan->background / 2);
    for (size_t i = service->nodes.count; i-- > 1;) {
        struct node *node = &service->nodes.items[i];

        node->total += node->self;
        service->nodes.items[node->parent].total += node->total;
    }
}

static void start_process(struct story *story, struct service *service, int64_t now, bool deploys)
{
    AUTO_FREE char *cgroup = xasprintf("/system.slice/%s.service", service->name.text);
    AUTO_FREE char *version = xasprintf("1.%u", service->version += deploys);
    AUTO_FREE char *path = xasprintf("/opt/%s", service->name.text);
    AUTO_FREE char *build_id = xasprintf("%016jx", (uintmax_t)hash_text(path, service->version));
    param_list labels = {0};

    if (service->binary)
        binary_release(service->binary);
    service->binary = binary_of_build_id(path, build_id);
    params_add(&labels, "version", version);

    struct label_set *own = label_set_create(&labels);
    label_set_release(service->thread.labels);
    story->serial++;
    service->process =
        (struct process_facts){story->serial, (uint32_t)(FIRST_PID + story->serial), 1, now, 1, .name = NULL};
    service->thread =
        (struct thread_facts){story->serial, service->process.pid, NULL, cgroup_labels_create(cgroup)};
    label_set_extend(&service->thread.labels, own);
    label_set_release(own);
}

static struct service *add_service(struct story *story, const char *prefix, double weight)
{
    struct service *service = vector_at(&story->services, story->services.count);

    *service = (struct service){.weight = weight, .phase = 0.1 * uniform(story)};
    snprintf(service->name.text, sizeof(service->name.text), "%s%zu", prefix, story->services.count - 1);
    start_process(story, service, STORY_BOOT, false);
    return service;
}

/* One of the service's own functions with a cost in this range, whose caller does other things too. */
static size_t pick_function(struct story *story, const struct service *service, double least, double most)
{
    assert(service->nodes.items);
    for (size_t attempt = 0;; attempt++) {
        size_t index = SERVE + 1 + pick(story, (size_t)story->plan->functions);
        const struct node *node = &service->nodes.items[index];
        double slack = 1 + floor((double)attempt / 1000);

        if (node->total >= least / slack && node->total <= most * slack &&
            node->total < 0.85 * service->nodes.items[node->parent].total)
            return index;
    }
}

static struct target aim(struct story *story, const struct plot *plot, size_t number)
{
    struct target target = {.service = plot->service};
    struct service *service = &story->services.items[plot->service];
    AUTO_FREE char *name = xasprintf("planted_%zu", number);

    assert(service && service->nodes.items);
    switch (plot->kind) {
    case PLOT_JOB:
        target.service = story->services.count;
        service = add_service(story, "job", 0);
        add_node(service, 0, "_start", 0);
        add_node(service, 0, "main", 0);
        /* fall through */
    case PLOT_NEW:
    case PLOT_LEAK:
    case PLOT_CACHE:
        target.node =
            add_node(service, plot->kind == PLOT_JOB ? 1 : pick_function(story, service, 0.01, 0.6), name, 0);
        target.other = add_node(
            service, target.node,
            plot->kind >= PLOT_LEAK ? "malloc" : shared_names[pick(story, ARRAY_SIZE(shared_names))], 0);
        break;
    case PLOT_SLOWER:
        target.node = pick_function(story, service, fmin(plot->size / 2, 0.05), 0.35);
        break;
    case PLOT_SHARED:
        while (service->nodes.items[target.node].shared < 0 ||
               service->nodes.items[target.node].shared >= FIRST_OF_LIBC)
            target.node = pick(story, service->nodes.count);
        break;
    case PLOT_CALLS:
        target.node = pick_function(story, service, 0.01, 0.3);
        target.other = add_node(service, target.node, shared_names[pick(story, ARRAY_SIZE(shared_names))], 0);
        break;
    case PLOT_FASTER:
    case PLOT_RENAME:
        target.node = pick_function(story, service, 0.1, 0.8);
        text_copy(service->nodes.items[target.node].later_name.text, sizeof(struct short_text), name);
        break;
    case PLOT_SPLIT:
        for (size_t i = SERVE + 1; i <= SERVE + (size_t)story->plan->functions; i++)
            target.node =
                service->nodes.items[i].self > service->nodes.items[target.node].self ? i : target.node;
        target.other = add_node(service, target.node, name, 0);
        break;
    default:
        break;
    }
    return target;
}

struct story *story_create(const struct plan *plan)
{
    struct story *story = NEW(struct story);
    double sum = 0;

    *story = (struct story){plan, hash_u64((uint64_t)plan->seed),
                            .libc = binary_of_build_id("/lib/libc.so.6", "11bc")};
    for (size_t i = 0; i < (size_t)plan->services; i++) {
        grow_tree(story, add_service(story, "svc", 1 / (double)(i + 1)));
        sum += 1 / (double)(i + 1);
    }
    VECTOR_FOREACH(service, &story->services)
        service->weight /= sum;
    VECTOR_FOREACH(plot, &plan->plots)
        vector_push(&story->targets, aim(story, plot, story->targets.count));
    story->random += hash_u64((uint64_t)plan->dice);
    return story;
}

void story_destroy(struct story *story)
{
    VECTOR_FOREACH(service, &story->services) {
        vector_free(&service->nodes);
        binary_release(service->binary);
        label_set_release(service->thread.labels);
    }
    binary_release(story->libc);
    vector_free(&story->services);
    vector_free(&story->targets);
    vector_free(&story->choices);
    vector_free(&story->blocks);
    free(story);
}

int64_t story_time(const struct story *story, size_t step)
{
    return STORY_BOOT + (int64_t)(story->plan->seconds * SECOND / STORY_STEPS) * (int64_t)step;
}

static bool is_on(const struct plot *plot, size_t step)
{
    double since = ((double)step + 0.5) / STORY_STEPS - plot->at;
    double length = plot->kind == PLOT_RESTART ? fmax(plot->size, 1.0 / STORY_STEPS) : plot->until - plot->at;

    return since >= 0 && (plot->every > 0 ? fmod(since, plot->every) : since) < length;
}

bool story_has_gap(const struct story *story, size_t step)
{
    VECTOR_FOREACH(plot, &story->plan->plots)
        if (plot->kind == PLOT_GAP && is_on(plot, step))
            return true;
    return false;
}

static void deliver(struct story *story, size_t index, size_t leaf, struct trace trace,
                    const struct trace_sink *sink)
{
    struct service *service = &story->services.items[index];
    struct code_label labels[MAX_DEPTH + 1];
    struct frame frames[MAX_DEPTH + 1];

    for (size_t i = leaf;; i = service->nodes.items[i].parent) {
        const struct node *node = &service->nodes.items[i];
        const char *name = node->is_renamed ? node->later_name.text : node->name.text;
        uint64_t address = (hash_text(name, 0) >> 40) << 8;

        labels[trace.depth] = code_label_of(name, address, 256);
        frames[trace.depth] = (struct frame){node->shared >= FIRST_OF_LIBC ? story->libc : service->binary,
                                             address + 1, .label = &labels[trace.depth]};
        trace.depth++;
        if (i == 0)
            break;
    }
    service->process.name = service->thread.name = service->name.text;
    trace.process = &service->process;
    trace.thread = &service->thread;
    trace.frames = frames;
    trace.count = 1;
    sink->trace(sink->context, &trace);
}

static void deliver_block(struct story *story, struct live_block block, int64_t time,
                          enum sample_action action, const struct trace_sink *sink)
{
    if (sink)
        deliver(story, block.service, block.node,
                (struct trace){time, &heap, .weight = BLOCK_BYTES, .action = action, .block = block.id},
                sink);
}

void story_carry(struct story *story, int64_t time, const struct trace_sink *sink)
{
    VECTOR_FOREACH(block, &story->blocks)
        deliver_block(story, *block, time, SAMPLE_CARRIED, sink);
}

/* Those that are due, and all of one service. */
static void end_blocks(struct story *story, int64_t now, size_t service, const struct trace_sink *sink)
{
    for (size_t i = story->blocks.count; i-- > 0;) {
        struct live_block block = story->blocks.items[i];

        if (block.until > now && block.service != service)
            continue;
        deliver_block(story, block, now, block.until > now ? SAMPLE_ABANDONED : SAMPLE_FREED, sink);
        story->blocks.items[i] = story->blocks.items[--story->blocks.count];
    }
}

/* An autoregressive process of variance 1. */
static double wander(struct story *story, double *state, double memory)
{
    double kept = exp(-story->plan->seconds / STORY_STEPS / fmax(memory, 1e-9));

    return *state = *state == 0 ? normal(story) : kept * *state + sqrt(1 - kept * kept) * normal(story);
}

static double load_at(struct story *story, struct service *service, double day)
{
    const struct plan *plan = story->plan;
    double wave = sin(2 * M_PI * (day - 0.3 - service->phase));
    bool is_weekend = fmod(day + 3, 7) >= 5;

    return (1 + plan->swing * (plan->office > 0 ? tanh(8 * wave) : wave)) *
           (is_weekend ? 1 - plan->weekend : 1) *
           exp(plan->load_noise * wander(story, &service->noise, plan->load_memory));
}

static void apply_plot(struct story *story, const struct plot *plot, struct target target, double *weight)
{
    struct service *service = &story->services.items[target.service];
    struct node *node = &service->nodes.items[target.node], *other = &service->nodes.items[target.other];
    double shared = 0;

    switch (plot->kind) {
    case PLOT_NEW:
    case PLOT_JOB:
        node->added += 0.4 * plot->size;
        other->added += 0.6 * plot->size;
        *weight = plot->kind == PLOT_JOB ? 1 : *weight;
        break;
    case PLOT_CALLS:
    case PLOT_LEAK:
    case PLOT_CACHE:
        other->added += plot->size;
        break;
    case PLOT_SHARED:
        VECTOR_FOREACH(each, &service->nodes)
            shared += each->shared == node->shared ? each->self : 0;
        VECTOR_FOREACH(each, &service->nodes)
            each->added += each->shared == node->shared ? plot->size * each->self / shared : 0;
        break;
    case PLOT_RENAME:
        node->is_renamed = true;
        /* fall through */
    case PLOT_SLOWER:
        node->factor *= 1 + plot->size / node->total;
        break;
    case PLOT_FASTER:
        node->factor *= 1 - plot->size;
        break;
    case PLOT_SPLIT:
        node->added -= node->self;
        other->added += node->self;
        break;
    case PLOT_LOAD:
        service->nodes.items[SERVE].factor *= 1 + plot->size;
        break;
    case PLOT_RESTART:
        *weight = 0;
        break;
    default:
        break;
    }
}

static void add_choices(struct story *story, size_t index, size_t step, const struct trace_sink *sink)
{
    const struct plan *plan = story->plan;
    struct service *service = &story->services.items[index];
    double day = (plan->start + plan->seconds * (double)step / STORY_STEPS) / 86400, weight = service->weight;
    double sum = story->choices.count > 0 ? story->choices.items[story->choices.count - 1].sum : 0;

    VECTOR_FOREACH(node, &service->nodes) {
        node->factor = 1;
        node->added = 0;
        node->is_renamed = false;
        if (node->depth > SERVE && node->depth <= NOISY_DEPTH && plan->mix_noise > 0)
            node->factor = exp(plan->mix_noise * wander(story, &node->noise, plan->mix_memory));
        if (node->depth == SERVE + 1 && !node->is_background)
            node->factor *= 1 + plan->mix_swing * sin(2 * M_PI * (day - node->phase));
    }
    if (weight > 0)
        service->nodes.items[SERVE].factor = load_at(story, service, day);
    VECTOR_FOREACH(plot, &plan->plots) {
        struct target *target = &story->targets.items[plot - plan->plots.items];
        bool on = is_on(plot, step), begins = on && !target->was_on;

        if (target->service != index)
            continue;
        if ((plot->deploys && on != target->was_on) ||
            (begins && (plot->kind == PLOT_RESTART || plot->kind == PLOT_JOB))) {
            end_blocks(story, story_time(story, step), index, sink);
            start_process(story, service, story_time(story, step), plot->deploys);
        }
        target->was_on = on;
        if (on)
            apply_plot(story, plot, *target, &weight);
    }
    for (size_t i = 1; i < service->nodes.count; i++) {
        struct node *node = &service->nodes.items[i];
        double rate =
            weight * (node->self + node->added) * (node->factor *= service->nodes.items[node->parent].factor);

        /* What is planted in the heap is in MiB. */
        if (plan->heap > 0 && node->added > 0)
            rate = weight > 0 ? node->added * MIB / BLOCK_BYTES / plan->samples : 0;
        if (rate > 0)
            vector_push(&story->choices, (struct choice){sum += rate, index, i});
    }
}

static void allocate(struct story *story, const struct choice *choice, int64_t time,
                     const struct trace_sink *sink)
{
    bool stays = story->services.items[choice->service].nodes.items[choice->node].added > 0;
    double life = -log(uniform(story)) * story->plan->seconds * (choice->node % 4 == 0 ? 0.02 : 0.0005);
    struct live_block block = {++story->blocks_made, choice->service, choice->node,
                               stays ? INT64_MAX : time + (int64_t)(life * SECOND)};

    deliver_block(story, block, time, SAMPLE_TAKEN, sink);
    vector_push(&story->blocks, block);
}

void story_play(struct story *story, size_t step, const struct trace_sink *sink)
{
    const struct plan *plan = story->plan;
    int64_t start = story_time(story, step), length = story_time(story, step + 1) - start;
    uint64_t period = (uint64_t)(plan->cores * plan->seconds * SECOND / plan->samples);
    double lost = 0, at = 0;

    story->choices.count = 0;
    end_blocks(story, start, SIZE_MAX, sink);
    for (size_t i = 0; i < story->services.count; i++)
        add_choices(story, i, step, sink);
    VECTOR_FOREACH(plot, &plan->plots)
        lost = plot->kind == PLOT_LOSS && is_on(plot, step) ? plot->size : lost;
    if (!sink || story->choices.count == 0)
        return;

    double sum = story->choices.items[story->choices.count - 1].sum;
    while ((at -= log(uniform(story)) / (sum * plan->samples / STORY_STEPS)) < 1) {
        double point = uniform(story) * sum;
        const struct choice *choice =
            &story->choices.items[VECTOR_PARTITION(&story->choices, each, each->sum < point)];
        int64_t time = start + (int64_t)(at * (double)length);

        if (plan->heap > 0)
            allocate(story, choice, time, sink);
        else if (lost > 0 && uniform(story) < lost)
            sink->problem(sink->context, PROBLEM_RING_FULL, "", 1);
        else
            deliver(story, choice->service, choice->node, (struct trace){time, &cpu_clock, .weight = period},
                    sink);
    }
}

json_t *story_functions(const struct story *story)
{
    json_t *functions = json_array();

    VECTOR_FOREACH(plot, &story->plan->plots) {
        const struct target *target = &story->targets.items[plot - story->plan->plots.items];
        const struct service *service = &story->services.items[target->service];
        const struct node *node = &service->nodes.items[target->node];

        json_array_append_new(functions, json_pack("{s:s, s:s?}", "process", service->name.text, "function",
                                                   target->node == 0           ? NULL
                                                   : plot->kind == PLOT_RENAME ? node->later_name.text
                                                                               : node->name.text));
    }
    return functions;
}
