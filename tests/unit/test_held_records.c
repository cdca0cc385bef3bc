/* What becomes of other records while a sample waits for its process's memory to be read. */
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>

#include "base/buffer.h"
#include "resolve/held_records.h"

#include <cmocka.h>

struct scene {
    int64_t slow_time; /* the sample of this time is not ready */
    struct buffer delivered;
};

static bool is_ready(void *scene, const struct record *record)
{
    return record->time != ((struct scene *)scene)->slow_time;
}

static void deliver(void *scene, const struct record *record)
{
    buffer_printf(&((struct scene *)scene)->delivered, "%d%s ", (int)record->time,
                  record->type == RECORD_MMAP ? record->mmap.path : "");
}

static void test_a_sample_holds_up_only_its_own_process(void **state)
{
    struct scene scene = {.slow_time = 1};
    struct held_records *held = held_records_create(&(struct held_services){&scene, is_ready, deliver});
    char path[] = "/a";

    (void)state;
    held_records_add(held, &(struct record){RECORD_SAMPLE, 1, .pid = 10});
    held_records_add(held, &(struct record){RECORD_MMAP, 2, .pid = 10, .mmap = {.path = path}});
    held_records_add(held, &(struct record){RECORD_SAMPLE, 3, .pid = 20});
    held_records_add(held, &(struct record){RECORD_WAITED, 4, .pid = 10});
    path[1] = 'b';
    assert_string_equal(buffer_text(&scene.delivered), "3 ");
    assert_int_equal(held_records_since(held), 1);

    scene.slow_time = 5;
    held_records_resume(held);
    assert_string_equal(buffer_text(&scene.delivered), "3 1 2/a 4 ");

    held_records_add(held, &(struct record){RECORD_SAMPLE, 5, .pid = 10});
    held_records_add(held, &(struct record){RECORD_COMM, 6, .pid = 10, .comm = {"next", true}});
    assert_string_equal(buffer_text(&scene.delivered), "3 1 2/a 4 5 6 ");

    held_records_add(held, &(struct record){RECORD_SAMPLE, 5, .pid = 30});
    for (; held_records_deadline(held) != INT64_MAX; held_records_resume(held))
        poll(NULL, 0, 10);
    assert_string_equal(buffer_text(&scene.delivered), "3 1 2/a 4 5 6 5 ");
    held_records_destroy(held);
    buffer_free(&scene.delivered);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_sample_holds_up_only_its_own_process),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
