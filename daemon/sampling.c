#include "sampling.h"

#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "collect/collector.h"
#include "heap/heap_source.h"
#include "heap/heap_tracker.h"
#include "host/descriptors.h"
#include "host/host.h"
#include "ingest/recorder.h"
#include "lineage.h"
#include "resolve/live_machine.h"
#include "resolve/resolver.h"
#include "sampling_status.h"
#include "symbols/debug_server.h"

#define TICK_INTERVAL (500 * MILLISECOND)
#define MOST_TICKS_SKIPPED 2
#define RUNTIME_PAUSE (5 * SECOND) /* without samples of any, after which ticks may be skipped */
#define HEAP_WATCH_INTERVAL MINUTE
#define SYMBOL_MEMORY (64 * MIB)

/* Each wait that is going on takes a row whenever they are stored. So the more there are, the longer the
 * pauses: up to the longest between ticks, and for queries that are not about waits. */
#define SHORTEST_WAIT_PAUSE (5 * SECOND)
#define LONGEST_WAIT_PAUSE MINUTE
#define TICK_PAUSE_PER_WAIT (50 * MILLISECOND)
#define QUERY_PAUSE_PER_WAIT MILLISECOND
#define FEW_WAITS 256

struct sampling {
    const struct config *config;
    char *debuginfod_cache;
    struct buffer event_names;
    struct collector *collector;
    struct heap_source *heap; /* or NULL */
    bool heap_has_called;     /* a program has used its socket; until then it need not be polled */
    int64_t drained;
    unsigned ticks_skipped;
    int64_t waits_stored; /* when the waits in progress were last stored */
    size_t wait_count;
    struct target_memories *memories;
    struct machine *machine;
    struct resolver *resolver;
    struct recorder *recorder;
    VECTOR(struct event *) events;
    struct event *poll_timer; /* for the runtimes and the collector; one of events */
    int64_t poll_timer_due;
};

static int64_t drain(struct sampling *sampling, bool for_reading)
{
    if (sampling->heap && (sampling->heap_has_called || for_reading))
        sampling->heap_has_called |= heap_source_poll(sampling->heap, sampling->drained);
    sampling->drained = collector_drain(sampling->collector, for_reading);
    resolver_resume(sampling->resolver);
    return sampling->drained;
}

/* The time up to which every sample has reached the recorder. */
static int64_t resolved_until(const struct sampling *sampling)
{
    int64_t held_since = held_records_since(resolver_held(sampling->resolver));

    return MIN(sampling->drained, held_since);
}

/* Like drain(), but also stores the waits that are going on, unless that was done within the pause. */
static int64_t drain_with_waits(struct sampling *sampling, bool for_reading, int64_t pause)
{
    if (!sampling->config->off_cpu || clock_monotonic() - sampling->waits_stored < pause)
        return drain(sampling, for_reading);
    (void)host_list_waits();
    sampling->waits_stored = drain(sampling, for_reading);
    sampling->wait_count = resolver_advance_waits(sampling->resolver, resolved_until(sampling));
    return sampling->drained;
}

/* Also stores that sampling, and the heap's live blocks, have lasted until now. */
static void drain_for_reading(struct sampling *sampling, bool needs_waits)
{
    bool may_pause = !needs_waits && sampling->wait_count > FEW_WAITS;
    int64_t now = drain_with_waits(sampling, true,
                                   may_pause ? (int64_t)sampling->wait_count * QUERY_PAUSE_PER_WAIT : 0);

    resolver_take_census(sampling->resolver, now);
    heap_tracker_confirm_live(resolver_heap(sampling->resolver), now, 0);
    recorder_cover(sampling->recorder, resolved_until(sampling));
}

static void take_record(void *context, const struct record *record)
{
    struct record_sink resolver = resolver_sink(((const struct sampling *)context)->resolver);

    lineage_apply(record);
    record_deliver(&resolver, record);
}

static void carry_blocks(void *context, int64_t time)
{
    const struct sampling *sampling = context;

    heap_tracker_carry(resolver_heap(sampling->resolver), time);
}

static void advance_waits(void *context, int64_t time)
{
    const struct sampling *sampling = context;

    if (sampling->resolver && sampling->config->off_cpu)
        resolver_advance_waits(sampling->resolver, time);
}

static void schedule_poll(struct sampling *sampling)
{
    int64_t due = runtime_set_next_poll(resolver_runtimes(sampling->resolver));
    int64_t deadline = held_records_deadline(resolver_held(sampling->resolver));

    due = MIN(MIN(due, deadline), collector_next_drain(sampling->collector));
    if (due == sampling->poll_timer_due || due == INT64_MAX)
        return;
    int64_t now = clock_monotonic(), delay = due - MIN(now, due);
    sampling->poll_timer_due = due;
    event_add(sampling->poll_timer, &(struct timeval){delay / SECOND, delay % SECOND / MICROSECOND});
}

static void on_poll_timer(evutil_socket_t fd, short what, void *context)
{
    struct sampling *sampling = context;

    (void)fd;
    (void)what;
    runtime_set_poll(resolver_runtimes(sampling->resolver), POLL_DUE);
    drain(sampling, false);
    sampling->poll_timer_due = 0;
    schedule_poll(sampling);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct sampling *sampling = context;

    (void)what;
    sampling->heap_has_called |= sampling->heap && fd == heap_source_stream(sampling->heap)->fd;
    drain(sampling, false);
    schedule_poll(sampling);
}

static void on_answers(evutil_socket_t fd, short what, void *context)
{
    struct sampling *sampling = context;

    (void)fd;
    (void)what;
    resolver_resume(sampling->resolver);
    schedule_poll(sampling);
}

/* At the default rate, most of the cost of a batch of samples is in fetching code and tables into the CPU's
 * caches again. So samples wait for their commit, unless something needs them sooner. */
static bool can_skip_tick(struct sampling *sampling)
{
    int64_t now = clock_monotonic();

    return sampling->ticks_skipped < MOST_TICKS_SKIPPED && !sampling->config->off_cpu &&
           !sampling->heap_has_called &&
           now - resolver_last_runtime_sample(sampling->resolver) > RUNTIME_PAUSE &&
           !collector_scope_has_changed(sampling->collector) && recorder_skip_tick(sampling->recorder, now);
}

static void on_tick(evutil_socket_t fd, short what, void *context)
{
    struct sampling *sampling = context;

    (void)fd;
    (void)what;
    sampling->ticks_skipped = can_skip_tick(sampling) ? sampling->ticks_skipped + 1 : 0;
    if (sampling->ticks_skipped > 0)
        return;

    int64_t pause = MAX((int64_t)sampling->wait_count * TICK_PAUSE_PER_WAIT, SHORTEST_WAIT_PAUSE);
    int64_t now = drain_with_waits(sampling, false, MIN(pause, LONGEST_WAIT_PAUSE));
    lineage_tick();
    resolver_tick(sampling->resolver, resolved_until(sampling));
    heap_tracker_confirm_live(resolver_heap(sampling->resolver), now, HEAP_WATCH_INTERVAL);
    recorder_tick(sampling->recorder, resolved_until(sampling));
    schedule_poll(sampling);
    collector_maintain(sampling->collector, now);
}

static void watch(struct sampling *sampling, struct event_base *base)
{
    struct event *tick = event_new(base, -1, EV_PERSIST, on_tick, sampling);
    struct event *answers =
        event_new(base, target_memories_fd(sampling->memories), EV_READ | EV_PERSIST, on_answers, sampling);

    event_add(tick, &(struct timeval){.tv_usec = TICK_INTERVAL / MICROSECOND});
    vector_push(&sampling->events, tick);
    event_add(answers, NULL);
    vector_push(&sampling->events, answers);
    sampling->poll_timer = evtimer_new(base, on_poll_timer, sampling);
    vector_push(&sampling->events, sampling->poll_timer);
    schedule_poll(sampling);
    VECTOR_FOREACH(stream, &collector_streams(sampling->collector)->streams)
        if ((*stream)->fd >= 0) {
            struct event *readable =
                event_new(base, (*stream)->fd, EV_READ | EV_ET | EV_PERSIST, on_readable, sampling);

            event_add(readable, NULL);
            vector_push(&sampling->events, readable);
        }
}

static int create_collector(struct sampling *sampling, struct error *error)
{
    const struct config *config = sampling->config;
    uint32_t command = (uint32_t)config->command;
    struct collector_options options = {
        .backend = config->backend,
        .frequency = (unsigned)config->frequency,
        .events = &config->events,
        .off_cpu = config->off_cpu,
        .pids = &config->pids,
        .cgroups = &config->cgroups,
        .is_resumed = config->is_resumed,
        .command = command,
        .reads_runtimes = config->runtimes != 0,
        .add_pids = config->is_private ? lineage_add_existing : lineage_add_descendants,
    };

    if (!command)
        return collector_create(&options, &sampling->collector, error);

    /* A cgroup misses none of the command's children, but sampling one takes privilege. */
    if (config->cgroups.count > 0 && collector_create(&options, &sampling->collector, error) == 0)
        return 0;
    options.pids = &(u32_vector){&command, 1, 1};
    options.cgroups = &(string_vector){0};
    return collector_create(&options, &sampling->collector, error);
}

static int create_sources(struct sampling *sampling, int heap_listener, struct error *error)
{
    const struct config *config = sampling->config;
    struct heap_source_options options = {heap_listener, config->heap_rate, config->is_private};
    int r = create_collector(sampling, error);

    if (heap_listener < 0)
        return r;

    /* The heap needs no permission from the kernel, so `record --heap` does without what does. */
    if (config->is_private && (r == -EACCES || r == -EPERM || r == -ENOSYS)) {
        log_warning("%s; recording the heap alone", error->message);
        sampling->collector = collector_create_idle(error->message);
        r = 0;
    }
    if (r == 0)
        r = heap_source_create(&options, &sampling->heap, error);
    if (r == 0)
        collector_add_stream(sampling->collector, heap_source_stream(sampling->heap));
    return r;
}

/* Two daemons with the same pids need not sample the same processes: each gets only the later children. */
static int64_t scope_of(const struct config *config)
{
    uint64_t hash = 0;

    if (config->command || config->pids.count > 0)
        return SCOPE_SOME_PROCESSES;
    VECTOR_FOREACH(path, &config->cgroups)
        hash += hash_text(*path, 0);
    return config->cgroups.count > 0 ? (int64_t)(hash | UINT64_C(1) << 63) : SCOPE_WHOLE_HOST;
}

static const char *list_events(struct sampling *sampling)
{
    size_t count;
    const struct event_type *events = collector_events(sampling->collector, &count);

    for (size_t i = 0; i < count; i++)
        buffer_printf(&sampling->event_names, "%s\n", events[i].name);
    if (sampling->heap)
        buffer_add_text(&sampling->event_names, HEAP_EVENT_NAME "\n");
    return buffer_text(&sampling->event_names);
}

static int create_recorder(struct sampling *sampling, struct error *error)
{
    const struct config *config = sampling->config;
    struct recorder_options options = {
        .folder = config->store,
        .title = config->is_private ? config->title ?: "" : NULL,
        .host = config->host,
        .labels = &config->labels,
        .wall_offset = clock_wall_offset(),
        .has_wall_clock = true,
        .has_times = true,
        .events = list_events(sampling),
        .scope = scope_of(config),
        .is_proven = config->store_is_proven,
        .time_unit = MICROSECOND,
        .carry = carry_blocks,
        .finish = advance_waits,
        .carry_context = sampling,
        .limits = config->is_private ? (struct store_limits){0} : config->limits,
        .names = {{.memory = SYMBOL_MEMORY}, config->debuginfod, sampling->debuginfod_cache},
    };

    return recorder_create(&options, &sampling->recorder, error);
}

int sampling_start(struct event_base *base, const struct config *config, int heap_listener,
                   struct sampling **ret, struct error *error)
{
    struct sampling *sampling = NEW(struct sampling);

    sampling->config = config;
    sampling->debuginfod_cache = xasprintf("%s/debuginfod", config->store);

    if (config->debuginfod)
        debug_server_configure(config->debuginfod, sampling->debuginfod_cache);

    int r = create_sources(sampling, heap_listener, error);
    if (r == 0) /* again, now that the events have taken theirs */
        r = descriptors_check(error);
    if (r == 0)
        r = create_recorder(sampling, error);
    if (r < 0) {
        sampling_stop(sampling);
        return r;
    }

    struct trace_sink traces = recorder_sink(sampling->recorder);
    sampling->memories = target_memories_create();
    sampling->machine = live_machine_create(sampling->collector, &traces);
    sampling->machine->runtimes = (struct runtime_options){
        config->runtimes, .sent_codes = collector_state(sampling->collector).sent_codes,
        .memories = sampling->memories};
    sampling->resolver = resolver_create(&traces, sampling->machine);

    struct record_sink records = {take_record, sampling};
    if (collector_state(sampling->collector).sees_kernel)
        live_machine_load_kernel(sampling->machine);
    sampling->drained = clock_monotonic();
    collector_start(sampling->collector, &records);
    resolver_resume(sampling->resolver);
    recorder_cover(sampling->recorder, clock_monotonic());

    watch(sampling, base);

    struct collector_state state = collector_state(sampling->collector);
    if (state.backend)
        log_info("sampling at %" PRIu64 " Hz with the %s backend%s%s", config->frequency, state.backend,
                 *state.note ? "; " : "", state.note);
    *ret = sampling;
    return 0;
}

/* This takes no longer than TARGET_PATIENCE. */
static void drain_to_the_end(struct sampling *sampling)
{
    drain_for_reading(sampling, true);
    while (held_records_deadline(resolver_held(sampling->resolver)) != INT64_MAX) {
        poll(&(struct pollfd){target_memories_fd(sampling->memories), POLLIN, 0}, 1, 10);
        resolver_resume(sampling->resolver);
    }
    advance_waits(sampling, sampling->drained);
    recorder_cover(sampling->recorder, sampling->drained);
}

uint64_t sampling_stop(struct sampling *sampling)
{
    if (!sampling)
        return 0;
    VECTOR_FOREACH(event, &sampling->events)
        event_free(*event);
    vector_free(&sampling->events);
    if (sampling->heap)
        heap_source_finish(sampling->heap);
    if (sampling->resolver)
        drain_to_the_end(sampling);
    collector_destroy(sampling->collector);
    heap_source_destroy(sampling->heap);
    resolver_destroy(TAKE(sampling->resolver));
    live_machine_destroy(sampling->machine);
    target_memories_destroy(sampling->memories);

    uint64_t lost = recorder_destroy(sampling->recorder);
    free(sampling->debuginfod_cache);
    buffer_free(&sampling->event_names);
    free(sampling);
    return lost;
}

struct recorder *sampling_recorder(const struct sampling *sampling)
{
    return sampling->recorder;
}

const char *sampling_debug_cache(const struct sampling *sampling)
{
    return sampling->debuginfod_cache;
}

void sampling_flush_samples(struct sampling *sampling, bool needs_waits)
{
    drain_for_reading(sampling, needs_waits);
    runtime_set_poll(resolver_runtimes(sampling->resolver), POLL_FLUSH);
    recorder_flush_samples(sampling->recorder);
    schedule_poll(sampling);
}

void sampling_flush(struct sampling *sampling, bool needs_waits)
{
    sampling_flush_samples(sampling, needs_waits);
    recorder_flush(sampling->recorder);
}

bool sampling_settle(struct sampling *sampling, int64_t until, int64_t patience)
{
    return recorder_settle_until(sampling->recorder, until, patience);
}

void sampling_describe(const struct sampling *sampling, json_t *status)
{
    sampling_status_describe(sampling->config, sampling->collector, sampling->resolver, sampling->recorder,
                             status);
}

uint64_t sampling_unstored_losses(const struct sampling *sampling)
{
    return recorder_unstored_losses(sampling->recorder);
}
