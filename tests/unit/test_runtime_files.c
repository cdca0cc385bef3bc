/* Which files the privileged side opens for a runtime, and how long it watches one. */
#include <errno.h>
#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "host/host.h"
#include "runtime/jit/jit_code.h"

#include <cmocka.h>

static void test_no_other_file_is_opened_under_the_name_of_a_jitdump(void **state)
{
    char folder[] = "/tmp/perfconv-test-XXXXXX";
    int ticket = host_watch_runtime((uint32_t)getpid());
    struct stat status;

    (void)state;
    assert_non_null(mkdtemp(folder));
    AUTO_FREE char *other = xasprintf("%s/other", folder);
    AUTO_FREE char *dump = xasprintf("%s/jit-1.dump", folder);
    AUTO_CLOSE int made = open(other, O_CREAT | O_WRONLY | O_CLOEXEC, 0600);
    assert_int_equal(fstat(made, &status), 0);
    struct mapped_file file = {.device = status.st_dev, .inode = status.st_ino, .path = dump};

    assert_int_equal(symlink(other, dump), 0);
    AUTO_CLOSE int disguised = host_open_jitdump(ticket, &file);
    assert_int_equal(rename(other, dump), 0);
    AUTO_CLOSE int real = host_open_jitdump(ticket, &file);
    unlink(dump);
    rmdir(folder);
    host_unwatch_runtime(ticket);

    assert_int_equal(disguised, -EPERM);
    assert_true(real >= 0);
}

/* Tickets are given lowest first. */
static int first_free_ticket(void)
{
    int ticket = host_watch_runtime((uint32_t)getpid());

    host_unwatch_runtime(ticket);
    return ticket;
}

static void test_a_program_that_has_ended_is_not_watched_for_its_child(void **state)
{
    struct jit *jit = jit_create(&(struct trace_sink){0});
    struct jit_code *parent = jit_code_create(jit, (uint32_t)getpid(), 1);
    struct jit_code *child = jit_code_fork(parent, (uint32_t)getpid(), 2);
    int before = first_free_ticket();

    (void)state;
    jit_code_end(parent, 3);
    jit_code_catch_up(child->parent, child->forked);
    jit_code_end(child, 4);
    jit_destroy(jit);
    assert_int_equal(first_free_ticket(), before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_no_other_file_is_opened_under_the_name_of_a_jitdump),
        cmocka_unit_test(test_a_program_that_has_ended_is_not_watched_for_its_child),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
