#include "sampling_status.h"

#include <inttypes.h>

#include "base/clock.h"
#include "collect/cgroupfs.h"
#include "serve/json.h"

static json_t *json_of_texts(const string_vector *texts)
{
    json_t *array = json_array();

    VECTOR_FOREACH(text, texts)
        json_array_append_new(array, json_text(*text));
    return array;
}

static json_t *describe_scope(const struct config *config)
{
    CLEANUP(string_vector_free) string_vector parts = {0};

    if (config->command)
        vector_push(&parts, xasprintf("pid %" PRIu64, config->command));
    VECTOR_FOREACH(pid, &config->pids)
        vector_push(&parts, xasprintf("pid %" PRIu32, *pid));
    VECTOR_FOREACH(cgroup, &config->cgroups)
        vector_push(&parts, xasprintf("cgroup %s", *cgroup));
    if (parts.count == 0)
        vector_push(&parts, xstrdup("host"));
    return json_of_texts(&parts);
}

static json_t *describe_runtimes(const struct config *config)
{
    json_t *names = json_array();

    for (enum code_kind kind = 0; kind < CODE_KIND_COUNT; kind++)
        if (config->runtimes & 1U << kind)
            json_array_append_new(names, json_string(code_kind_name(kind)));
    return names;
}

static json_t *describe_store(struct recorder *recorder)
{
    struct store_limits limits = recorder_limits(recorder);
    struct error error;
    bool writable = recorder_can_write(recorder, &error);
    json_t *store = json_pack("{s:b, s:o}", "writable", writable, "write_error",
                              writable ? json_null() : json_text(error.message));

    if (limits.max_size > 0)
        json_object_update_new(store, json_pack("{s:o, s:o}", "max_size", json_count(limits.max_size),
                                                "max_age", json_integer(limits.max_age / SECOND)));
    return store;
}

static json_t *describe_totals(struct recorder *recorder)
{
    struct sample_totals totals = recorder_totals(recorder);
    json_t *problems = json_object();

    for (enum problem problem = PROBLEM_NONE + 1; problem < PROBLEM_COUNT; problem++)
        if (totals.problems[problem] > 0)
            json_object_set_new(problems, problem_describe(problem)->name,
                                json_count(totals.problems[problem]));
    return json_pack("{s:o, s:o}", "stored", json_count(totals.stored), "problems", problems);
}

void sampling_status_describe(const struct config *config, const struct collector *collector,
                              const struct resolver *resolver, struct recorder *recorder, json_t *status)
{
    struct collector_state state = collector_state(collector);
    uint32_t run = recorder_run(recorder);
    json_t *events = json_of_texts(&config->events);

    if (config->off_cpu)
        json_array_append_new(events, json_string(OFF_CPU_EVENT_NAME));
    json_object_update_new(
        status, json_pack("{s:s?, s:s, s:I, s:o, s:o, s:o, s:b}", "backend", state.backend, "backend_note",
                          state.note, "frequency", (json_int_t)config->frequency, "events", events, "scope",
                          describe_scope(config), "run", run > 0 ? json_integer(run) : json_null(),
                          "targets_alive", collector_has_targets(collector)));
    json_object_set_new(status, "cgroup_warning", json_pack("s?", cgroupfs_explain_view()));
    json_object_set_new(status, "runtimes", describe_runtimes(config));
    json_object_set_new(status, "store", describe_store(recorder));
    json_object_set_new(status, "since_start", describe_totals(recorder));
    json_object_set_new(status, "tracked_processes",
                        json_integer((json_int_t)resolver_process_count(resolver)));
}
