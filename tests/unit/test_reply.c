/* The bytes of replies whose fate changes after their output has begun. */
#include <event2/thread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/worker.h"
#include "http/server.h"

#include <cmocka.h>

struct exchange {
    size_t size;
    int result;
    struct event_base *base;
    int client;
    struct buffer received;
    struct reply *reply;
    pthread_t writer;
    atomic_bool written;
};

static void *ask(void *argument)
{
    static const char request[] = "GET / HTTP/1.1\r\n\r\n";
    struct exchange *exchange = argument;

    file_write_all(exchange->client, request, strlen(request));
    file_read_all(exchange->client, GIB, &exchange->received);
    event_base_loopexit(exchange->base, NULL);
    return NULL;
}

static void *write_reply(void *argument)
{
    struct exchange *exchange = argument;
    CLEANUP(string_vector_free) string_vector notes = {0};
    AUTO_FREE char *output = memset(xmalloc(exchange->size), 'x', exchange->size);

    exchange->reply->content_type = "text/plain";
    exchange->reply->notes = &notes;

    int r = reply_deliver(exchange->reply, output, exchange->size);
    vector_push(&notes, xstrdup("late\r\nnote"));
    reply_end(exchange->reply, r < 0 ? r : exchange->result, &(struct error){"disk on fire"});
    exchange->written = true;
    return NULL;
}

static int handle(void *context, const struct incoming_request *request, struct error *error)
{
    struct exchange *exchange = context;

    (void)error;
    exchange->reply = request->reply;
    assert_int_equal(thread_start(&exchange->writer, "writer", write_reply, exchange), 0);
    return 0;
}

static void step(void *context)
{
    struct exchange *exchange = context;

    if (atomic_exchange(&exchange->written, false)) {
        pthread_join(exchange->writer, NULL);
        exchange->reply->released = true;
    }
}

/* Returns a listener at an address that the kernel chose, with one client waiting. */
static int listen_with_client(int *client)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof(address);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);

    *client = socket(AF_UNIX, SOCK_STREAM, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof(address.sun_family)), 0);
    assert_int_equal(listen(listener, 1), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &size), 0);
    assert_int_equal(connect(*client, (struct sockaddr *)&address, size), 0);
    return listener;
}

/* What a client gets from a query that writes size bytes, adds a note, and ends with result. */
static char *reply_to(size_t size, int result)
{
    struct exchange exchange = {.size = size, .result = result, .base = event_base_new()};
    struct http_settings settings = {.most_connections = 2,
                                     .request_timeout = MINUTE,
                                     .fields = &(struct http_field){0},
                                     .handle = handle,
                                     .step = step,
                                     .context = &exchange};
    int listener = listen_with_client(&exchange.client);
    struct http_server *server;
    pthread_t reader;

    assert_int_equal(http_server_create(exchange.base, listener, &settings, &server, &(struct error){""}), 0);
    assert_int_equal(thread_start(&reader, "reader", ask, &exchange), 0);
    event_base_dispatch(exchange.base);
    pthread_join(reader, NULL);
    http_server_destroy(server);
    event_base_free(exchange.base);
    closep(&exchange.client);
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

    evthread_use_pthreads();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
