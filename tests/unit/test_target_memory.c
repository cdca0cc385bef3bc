/* Whose memory is read, and how. This program poses as a JVM. */
#include <poll.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <unistd.h>

#include "base/clock.h"
#include "host/memory_server.h"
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_an_allowed_virtual_machine_is_read),
        cmocka_unit_test(test_a_read_is_as_fresh_as_it_asks),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
