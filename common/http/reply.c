#include "http/reply.h"

#include <event2/buffer.h>
#include <jansson.h>
#include <poll.h>

#include "base/clock.h"
#include "base/text.h"
#include "protocol/protocol.h"

#define HELD_BACK (256 * KIB)      /* also the size at which a chunk is cut */
#define WRITE_TIMEOUT (5 * MINUTE) /* long, since the reader may be a person with a pager */
#define CANCEL_CHECK_MILLISECONDS 100
#define MOST_NOTES 100 /* HTTP clients limit the size of headers */

bool reply_flush(struct reply *reply)
{
    if (evbuffer_get_length(reply->framed) > 0 && evbuffer_write(reply->framed, reply->fd) < 0 &&
        errno != EAGAIN)
        reply->cancelled = true;
    return evbuffer_get_length(reply->framed) == 0;
}

static void send_all(struct reply *reply)
{
    struct pollfd socket = {.fd = reply->fd, .events = POLLOUT};

    while (!reply_flush(reply) && !reply->cancelled) {
        reply->waiting_memory = memory_thread_balance();
        reply->waiting_since = clock_monotonic();
        while (!reply->cancelled && poll(&socket, 1, CANCEL_CHECK_MILLISECONDS) <= 0)
            if (clock_monotonic() - reply->waiting_since > WRITE_TIMEOUT)
                reply->cancelled = true;
        reply->waiting_since = 0;
    }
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

void reply_stream(struct reply *reply)
{
    if (!reply->begun) {
        describe_body(reply, reply->content_type);
        add_field(reply, "Trailer", NOTE_FIELD);
        evhttp_send_reply_start(reply->request, HTTP_OK, NULL);
        reply->begun = true;
    }
    evhttp_send_reply_chunk(reply->request, reply->pending);
    send_all(reply);
}

int reply_deliver(void *context, const void *data, size_t size)
{
    struct reply *reply = context;

    for (size_t done = 0; done < size && !reply->cancelled; done += HELD_BACK) {
        evbuffer_add(reply->pending, (const char *)data + done, MIN(size - done, HELD_BACK));
        if (reply->begun || evbuffer_get_length(reply->pending) >= HELD_BACK)
            reply_stream(reply);
    }
    return reply->cancelled ? -ECANCELED : 0;
}

void reply_with_text(struct reply *reply, int status, const char *content_type, const char *text)
{
    describe_body(reply, content_type);
    evbuffer_add(evhttp_request_get_output_buffer(reply->request), text, strlen(text));
    evhttp_send_reply(reply->request, status, NULL, NULL);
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
    evbuffer_add(reply->framed, lines.data, lines.size);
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
    } else if (reply->cancelled) { /* a delivery may have been dropped */
        reply_fail(reply, status_of(-ECANCELED), "the query was cancelled");
    } else {
        reply_stream(reply);
        send_last_lines(reply, NULL);
    }
    send_all(reply);
}
