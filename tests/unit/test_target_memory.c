/* Whose memory is read and how, and what happens to samples meanwhile. This program poses as a JVM. */
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/buffer.h"
#include "host/memory_server.h"
#include "resolve/held_records.h"
#include "runtime/target_memory.h"

#include <cmocka.h>

__attribute__((visibility("default"), used)) void *gHotSpotVMStructs;

static struct target_memory *open_own(struct target_memories *all)
{
    return target_memory_open(all, (uint32_t)getpid(), (uintptr_t)open_own);
}

static void exchange(struct target_memories *all)
{
    target_memories_send(all);
    assert_int_equal(poll(&(struct pollfd){target_memories_fd(all), POLLIN, 0}, 1, -1), 1);
    target_memories_receive(all);
}

static void test_only_an_allowed_virtual_machine_is_read(void **state)
{
    struct target_memories *all = target_memories_create();

    (void)state;
    assert_null(target_memory_open(all, (uint32_t)getpid(), getauxval(AT_SYSINFO_EHDR)));
    assert_null(target_memory_open(all, (uint32_t)getpid(), (uintptr_t)all));
    assert_null(target_memory_open(all, (uint32_t)getppid(), (uintptr_t)open_own));
    virtual_machines_allow(1U << CODE_JS);
    assert_null(open_own(all));
    virtual_machines_allow(~0U);
    target_memories_destroy(all);
}

static uint64_t follow(struct target_memories *all, struct target_memory *memory, int64_t since,
                       const volatile void *pointer)
{
    for (;; exchange(all)) {
        struct peek peek = {memory, .since = since};
        uint64_t value = peek_u64(&peek, peek_u64(&peek, (uintptr_t)pointer));

        if (!peek.waiting)
            return peek.failed ? 0 : value;
    }
}

static void test_a_read_is_as_fresh_as_it_asks(void **state)
{
    static volatile uint64_t value = 7;
    volatile uintptr_t pointer = (uintptr_t)&value;
    struct target_memories *all = target_memories_create();
    struct target_memory *memory = open_own(all);

    (void)state;
    assert_int_equal(follow(all, memory, 0, &pointer), 7);
    value = 8;
    assert_int_equal(follow(all, memory, clock_monotonic(), &pointer), 8);
    pointer = UINT64_C(1) << 55;
    assert_int_equal(follow(all, memory, clock_monotonic(), &pointer), 0);
    target_memory_close(memory);
    target_memories_destroy(all);
}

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
        cmocka_unit_test(test_only_an_allowed_virtual_machine_is_read),
        cmocka_unit_test(test_a_read_is_as_fresh_as_it_asks),
        cmocka_unit_test(test_a_sample_holds_up_only_its_own_process),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
