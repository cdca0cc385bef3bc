/* Usage: tell_story STORE <PLAN.json
 *
 * Fills a store through the real recorder with the history that a plan describes, and prints where each plot
 * went. The plan's keys are the fields of struct plan in story.h, with host and max_size beside them. */
#include <stdio.h>

#include "base/json_field.h"
#include "base/log.h"
#include "base/text.h"
#include "story.h"

#define STEPS_PER_TICK 16

struct telling {
    struct story *story;
    struct recorder *recorder; /* NULL in a gap */
    int64_t began;             /* when the recorder was created */
    struct trace_sink sink;
};

static bool read_plot(const json_t *json, double services, struct plot *ret)
{
    static const char *const kinds[PLOT_KINDS] = {"new",    "slower", "shared", "calls", "faster",
                                                  "rename", "split",  "load",   "job",   "restart",
                                                  "gap",    "loss",   "leak",   "cache"};

    *ret = (struct plot){0,
                         (size_t)json_number_of(json, "service"),
                         json_number_of(json, "at"),
                         json_number_of(json, "until"),
                         json_number_of(json, "size"),
                         json_number_of(json, "every"),
                         json_is_true(json_object_get(json, "deploys"))};
    while (ret->kind < PLOT_KINDS && !text_equal(kinds[ret->kind], json_text_of(json, "kind")))
        ret->kind++;
    return ret->kind < PLOT_KINDS && (double)ret->service < services;
}

static bool read_plan(const json_t *json, struct plan *ret)
{
#define FIELD(name) .name = json_number_of(json, #name)
    *ret = (struct plan){FIELD(seed),       FIELD(seconds),    FIELD(samples),     FIELD(cores),
                         FIELD(services),   FIELD(functions),  FIELD(swing),       FIELD(office),
                         FIELD(weekend),    FIELD(load_noise), FIELD(load_memory), FIELD(mix_noise),
                         FIELD(mix_memory), FIELD(mix_swing),  FIELD(background),  FIELD(heap),
                         FIELD(start),      FIELD(dice)};

    const json_t *plots = json_object_get(json, "plots");
    for (size_t i = 0; i < json_array_size(plots); i++)
        if (!read_plot(json_array_get(plots, i), ret->services, vector_at(&ret->plots, i)))
            return false;
    return ret->seconds > 0 && ret->samples > 0 && ret->services >= 1 && ret->functions >= 10;
}

static void carry(void *context, int64_t time)
{
    struct telling *telling = context;

    story_carry(telling->story, MAX(time, telling->began), &telling->sink);
}

static int tell(struct telling *telling, struct recorder_options options, struct error *error)
{
    for (size_t step = 0; step <= STORY_STEPS; step++) {
        bool is_off = step == STORY_STEPS || story_has_gap(telling->story, step);
        int64_t now = options.start_time = story_time(telling->story, step);

        if (telling->recorder)
            (step % STEPS_PER_TICK ? recorder_cover : recorder_tick)(telling->recorder, now);
        if (telling->recorder && is_off && recorder_destroy(TAKE(telling->recorder)) > 0)
            return error_set(error, -EIO, "some samples could not be stored");
        if (!telling->recorder && !is_off) {
            int r = recorder_create(&options, &telling->recorder, error);

            if (r < 0)
                return r;
            telling->began = now;
            telling->sink = recorder_sink(telling->recorder);
        }
        if (step < STORY_STEPS)
            story_play(telling->story, step, is_off ? NULL : &telling->sink);
    }
    return 0;
}

int main(int argc, char **argv)
{
    json_auto_t *json = argc == 2 ? json_loadf(stdin, 0, NULL) : NULL;
    struct plan plan = {0};
    struct error error;

    log_setup("tell_story", LOG_LEVEL_INFO);
    if (!json || !read_plan(json, &plan)) {
        fprintf(stderr, "Usage: tell_story STORE <PLAN.json; see tests/tools/story.h\n");
        vector_free(&plan.plots);
        return 2;
    }

    struct telling telling = {.story = story_create(&plan)};
    uint64_t max_size = (uint64_t)json_number_of(json, "max_size");
    int r = tell(&telling,
                 (struct recorder_options){
                     .folder = argv[1],
                     .host = json_string_value(json_object_get(json, "host")) ?: "storied",
                     .labels = &(param_list){0},
                     .wall_offset = (int64_t)plan.start * SECOND - STORY_BOOT,
                     .has_wall_clock = true,
                     .has_times = true,
                     .patient = true,
                     .time_unit = MICROSECOND,
                     .limits = {.max_size = max_size, .max_age = max_size > 0 ? 100 * DAY : 0},
                     .names.symbols = {.memory = 64 * MIB},
                     .carry = carry,
                     .carry_context = &telling,
                 },
                 &error);
    json_auto_t *functions = story_functions(telling.story);

    if (r < 0)
        log_error("%s", error.message);
    else
        json_dumpf(functions, stdout, 0);
    story_destroy(telling.story);
    vector_free(&plan.plots);
    return r < 0;
}
