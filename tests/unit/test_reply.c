/* The bytes of replies whose fate changes after their output has begun. */
#include <setjmp.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "base/worker.h"
#include "serve/reply.h"

#include <cmocka.h>

struct exchange {
    int ends[2];
    struct buffer received;
};

static void *receive(void *argument)
{
    struct exchange *exchange = argument;

    file_read_all(exchange->ends[1], GIB, &exchange->received);
    return NULL;
}

/* What a client gets from a query that writes size bytes, adds a note, and ends with result. */
static char *reply_to(size_t size, int result)
{
    CLEANUP(string_vector_free) string_vector notes = {0};
    AUTO_FREE char *output = memset(xmalloc(size), 'x', size);
    struct exchange exchange = {0};
    pthread_t reader;

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, exchange.ends), 0);
    assert_int_equal(thread_start(&reader, "reader", receive, &exchange), 0);

    struct reply reply = {.fd = exchange.ends[0], .content_type = "text/plain", .notes = &notes};
    assert_int_equal(reply_deliver(&reply, output, size), 0);
    vector_push(&notes, xstrdup("late\r\nnote"));
    reply_end(&reply, result, &(struct error){"disk on fire"});
    close(exchange.ends[0]);
    pthread_join(reader, NULL);
    close(exchange.ends[1]);
    return buffer_text(&exchange.received);
}

static void an_early_failure_gets_a_status_and_no_output(void **state)
{
    AUTO_FREE char *text = reply_to(100 * KIB, -EIO);

    (void)state;
    assert_non_null(text_after(text, "HTTP/1.1 500 "));
    assert_true(text_ends_with(text, "\r\n\r\n{\"error\": \"disk on fire\"}\n"));
}

static void a_late_failure_breaks_the_transfer_and_names_its_cause(void **state)
{
    AUTO_FREE char *text = reply_to(MIB, -EIO);

    (void)state;
    assert_non_null(text_after(text, "HTTP/1.1 200 "));
    assert_true(text_ends_with(text, "x\r\n1;error=disk%20on%20fire\r\n"));
}

static void a_late_note_is_a_trailer_of_one_line(void **state)
{
    AUTO_FREE char *text = reply_to(MIB, 0);

    (void)state;
    assert_true(text_ends_with(text, "x\r\n0\r\nPerfconv-Note: late__note\r\n\r\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_early_failure_gets_a_status_and_no_output),
        cmocka_unit_test(a_late_failure_breaks_the_transfer_and_names_its_cause),
        cmocka_unit_test(a_late_note_is_a_trailer_of_one_line),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
