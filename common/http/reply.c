#include "http/reply.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <jansson.h>

#include "base/clock.h"
#include "base/text.h"
#include "protocol/protocol.h"

#define WINDOW (256 * KIB) /* held back at first; then the size of a chunk, and the backlog to wait at */
#define MOST_NOTES 100     /* HTTP clients limit the size of headers */

/* Long, since the reader may be a person with a pager. */
static const struct timeval write_timeout = {.tv_sec = 5 * MINUTE / SECOND};

void reply_cancel(struct reply *reply)
{
    reply->cancelled = true;
    sem_post(&reply->progress);
}

static void on_sent(struct bufferevent *stream, void *argument)
{
    struct reply *reply = argument;

    (void)stream;
    sem_post(&reply->progress);
}

static void on_failure(struct bufferevent *stream, short what, void *reply)
{
    (void)stream;
    if (what & BEV_EVENT_WRITING)
        reply_cancel(reply);
}

/* Whenever evhttp sends, it takes the stream's callbacks and reads on. It would then free the request under
 * the writing thread, and take a half-closed connection for a lost one. So this takes them back first. */
static void unlock_stream(struct reply *reply)
{
    bufferevent_setcb(reply->stream, NULL, on_sent, on_failure, reply);
    bufferevent_disable(reply->stream, EV_READ);
    bufferevent_enable(reply->stream, EV_WRITE);
    bufferevent_unlock(reply->stream);
}

void reply_init(struct reply *reply, struct evhttp_request *request)
{
    reply->request = request;
    reply->stream = evhttp_connection_get_bufferevent(evhttp_request_get_connection(request));
    reply->pending = evbuffer_new();
    sem_init(&reply->progress, 0, 0);
    bufferevent_lock(reply->stream);
    bufferevent_setwatermark(reply->stream, EV_WRITE, WINDOW, 0);
    bufferevent_set_max_single_write(reply->stream, 2 * WINDOW);
    bufferevent_set_timeouts(reply->stream, NULL, &write_timeout);
    unlock_stream(reply);
}

void reply_free(struct reply *reply)
{
    evbuffer_free(reply->pending);
    sem_destroy(&reply->progress);
}

bool reply_flush(struct reply *reply)
{
    struct evbuffer *output = bufferevent_get_output(reply->stream);

    evbuffer_unfreeze(output, true);
    evbuffer_write(output, bufferevent_getfd(reply->stream));
    return evbuffer_get_length(output) == 0;
}

static void wait_for_reader(struct reply *reply, size_t backlog)
{
    reply->waiting_memory = memory_thread_balance();
    reply->waiting_since = clock_monotonic();
    while (!reply->cancelled && evbuffer_get_length(bufferevent_get_output(reply->stream)) > backlog)
        sem_wait(&reply->progress);
    reply->waiting_since = 0;
}

/* NULL once all have been sent. */
static char *next_note(struct reply *reply)
{
    size_t count = reply->notes ? reply->notes->count : 0, index = reply->notes_sent;

    if (index >= MIN(count, MOST_NOTES))
        return NULL;
    if (++reply->notes_sent == MOST_NOTES && count > MOST_NOTES)
        return xasprintf("and %zu more notes", count - index);

    char *note = xstrndup(reply->notes->items[index], 2 * KIB);
    text_make_printable(note);
    return note;
}

static void add_field(struct reply *reply, const char *name, const char *value)
{
    evhttp_add_header(evhttp_request_get_output_headers(reply->request), name, value);
}

static void describe_body(struct reply *reply, const char *content_type)
{
    add_field(reply, "Content-Type", content_type);
    for (char *note; (note = next_note(reply)); free(note))
        add_field(reply, NOTE_FIELD, note);
}

void reply_begin(struct reply *reply)
{
    bufferevent_lock(reply->stream);
    if (!reply->begun) {
        describe_body(reply, reply->content_type);
        add_field(reply, "Trailer", NOTE_FIELD);
        evhttp_send_reply_start(reply->request, HTTP_OK, NULL);
        reply->begun = true;
    }
    evhttp_send_reply_chunk(reply->request, reply->pending);
    unlock_stream(reply);
}

int reply_deliver(void *context, const void *data, size_t size)
{
    struct reply *reply = context;

    for (size_t done = 0; done < size && !reply->cancelled; done += WINDOW) {
        evbuffer_add(reply->pending, (const char *)data + done, MIN(size - done, WINDOW));
        if (reply->begun || evbuffer_get_length(reply->pending) >= WINDOW) {
            reply_begin(reply);
            wait_for_reader(reply, WINDOW);
        }
    }
    return reply->cancelled ? -ECANCELED : 0;
}

void reply_with_text(struct reply *reply, int status, const char *content_type, const char *text)
{
    bufferevent_lock(reply->stream);
    describe_body(reply, content_type);
    evbuffer_add(evhttp_request_get_output_buffer(reply->request), text, strlen(text));
    evhttp_send_reply(reply->request, status, NULL, NULL);
    unlock_stream(reply);
}

/* evhttp can write neither a chunk's extension nor trailers, so the last lines of a body are written here. */
static void send_last_lines(struct reply *reply, const char *failure)
{
    CLEANUP(buffer_free) struct buffer lines = {0};

    if (failure) {
        buffer_add_text(&lines, "1" ERROR_EXTENSION);
        percent_encode(&lines, failure);
    } else {
        buffer_add_text(&lines, "0\r\n");
        for (char *note; (note = next_note(reply)); free(note))
            buffer_printf(&lines, NOTE_FIELD ": %s\r\n", note);
    }
    buffer_add_text(&lines, "\r\n");
    bufferevent_write(reply->stream, lines.data, lines.size);
}

void reply_fail(struct reply *reply, int status, const char *message)
{
    if (reply->begun) {
        send_last_lines(reply, message);
        return;
    }
    AUTO_FREE char *printable = xstrdup(message);
    text_make_printable(printable);
    json_auto_t *object = json_pack("{s:s}", "error", printable);
    AUTO_FREE char *json = json_dumps(object, 0), *line = xasprintf("%s\n", json);

    if (status == 401)
        add_field(reply, "WWW-Authenticate", "Bearer");
    if (status == 405)
        add_field(reply, "Allow", "GET");
    reply_with_text(reply, status, JSON_CONTENT_TYPE, line);
}

static int status_of(int result)
{
    switch (result) {
    case -EINVAL:
        return 400;
    case -ENODATA:
        return 404;
    case -E2BIG:
        return 422;
    case -ECANCELED:
        return 503;
    default:
        return 500;
    }
}

void reply_end(struct reply *reply, int result, const struct error *error)
{
    if (result < 0) {
        reply_fail(reply, status_of(result), error->message);
    } else {
        reply_begin(reply);
        send_last_lines(reply, NULL);
    }
    wait_for_reader(reply, 0);
}
