#include "serve/reply.h"

#include <poll.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/text.h"
#include "protocol/protocol.h"
#include "serve/json.h"

#define HELD_BACK (256 * KIB)
#define LARGEST_CHUNK (256 * KIB)
#define WRITE_TIMEOUT (5 * MINUTE) /* long, since the reader may be a person with a pager */
#define CANCEL_CHECK_MILLISECONDS 100
#define MOST_NOTES 100 /* HTTP clients limit the size of headers */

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

static const char *status_phrase(int status)
{
    switch (status) {
    case 200:
        return "OK";
    case 400:
        return "Bad Request";
    case 401:
        return "Unauthorized";
    case 403:
        return "Forbidden";
    case 404:
        return "Not Found";
    case 405:
        return "Method Not Allowed";
    case 413:
        return "Content Too Large";
    case 422:
        return "Unprocessable Content";
    case 503:
        return "Service Unavailable";
    case 505:
        return "HTTP Version Not Supported";
    default:
        return "Internal Server Error";
    }
}

static bool wait_for_reader(struct reply *reply)
{
    struct pollfd socket = {.fd = reply->fd, .events = POLLOUT};
    int64_t start = clock_monotonic();
    bool ready = false;

    reply->waiting_memory = memory_thread_balance();
    reply->waiting_since = start;
    while (!ready && !reply->cancelled && clock_monotonic() - start < WRITE_TIMEOUT)
        ready = poll(&socket, 1, CANCEL_CHECK_MILLISECONDS) > 0;
    reply->waiting_since = 0;
    return ready;
}

/* Does nothing once the reply is broken, so callers check only at the end. */
static void send_bytes(struct reply *reply, const void *data, size_t size)
{
    for (size_t done = 0; done < size && !reply->broken;) {
        ssize_t sent = send(reply->fd, (const char *)data + done, size - done, MSG_NOSIGNAL | MSG_DONTWAIT);

        if (sent >= 0)
            done += (size_t)sent;
        else
            reply->broken = errno != EAGAIN || !wait_for_reader(reply);
    }
}

static void send_chunks(struct reply *reply, const uint8_t *data, size_t size)
{
    for (size_t done = 0; done < size && !reply->broken;) {
        size_t length = MIN(size - done, LARGEST_CHUNK);
        char header[24];

        send_bytes(reply, header, (size_t)snprintf(header, sizeof(header), "%zx\r\n", length));
        send_bytes(reply, data + done, length);
        send_bytes(reply, "\r\n", 2);
        done += length;
    }
}

static void add_new_notes(struct reply *reply, struct buffer *text)
{
    for (; reply->notes && reply->notes_sent < MIN(reply->notes->count, MOST_NOTES); reply->notes_sent++) {
        AUTO_FREE char *note = xstrndup(reply->notes->items[reply->notes_sent], 2 * KIB);

        text_make_printable(note);
        if (reply->notes_sent + 1 == MOST_NOTES && reply->notes->count > MOST_NOTES)
            buffer_printf(text, NOTE_FIELD ": and %zu more notes\r\n",
                          reply->notes->count - reply->notes_sent);
        else
            buffer_printf(text, NOTE_FIELD ": %s\r\n", note);
    }
}

static void add_head(struct reply *reply, int status, const char *content_type, struct buffer *text)
{
    buffer_printf(text,
                  "HTTP/1.1 %d %s\r\nServer: perfconvd/" PERFCONV_VERSION "\r\nConnection: close\r\n"
                  "Content-Type: %s\r\n",
                  status, status_phrase(status), content_type);
    add_new_notes(reply, text);
}

static void begin(struct reply *reply)
{
    CLEANUP(buffer_free) struct buffer head = {0};

    add_head(reply, 200, reply->content_type, &head);
    buffer_add_text(&head, "Transfer-Encoding: chunked\r\nTrailer: " NOTE_FIELD "\r\n\r\n");
    send_bytes(reply, head.data, head.size);
    send_chunks(reply, reply->pending.data, reply->pending.size);
    buffer_free(&reply->pending);
    reply->begun = true;
}

int reply_deliver(void *context, const void *data, size_t size)
{
    struct reply *reply = context;

    if (!reply->begun && reply->pending.size + size < HELD_BACK) {
        buffer_add(&reply->pending, data, size);
    } else {
        if (!reply->begun)
            begin(reply);
        send_chunks(reply, data, size);
    }
    return reply->broken || reply->cancelled ? -ECANCELED : 0;
}

static void add_error_reply(struct reply *reply, int status, const char *message, struct buffer *text)
{
    json_auto_t *object = json_pack("{s:o}", "error", json_text(message));
    AUTO_FREE char *body = json_dumps(object, 0);

    add_head(reply, status, JSON_CONTENT_TYPE, text);
    if (status == 401)
        buffer_add_text(text, "WWW-Authenticate: Bearer\r\n");
    if (status == 405)
        buffer_add_text(text, "Allow: GET\r\n");
    buffer_printf(text, "Content-Length: %zu\r\n\r\n%s\n", strlen(body) + 1, body);
}

void reply_end(struct reply *reply, int result, const struct error *error)
{
    CLEANUP(buffer_free) struct buffer text = {0};

    if (result >= 0) {
        if (!reply->begun)
            begin(reply);
        buffer_add_text(&text, "0\r\n");
        add_new_notes(reply, &text);
        buffer_add_text(&text, "\r\n");
    } else if (reply->begun) {
        buffer_add_text(&text, "1" ERROR_EXTENSION);
        percent_encode(&text, error->message);
        buffer_add_text(&text, "\r\n");
    } else {
        add_error_reply(reply, status_of(result), error->message, &text);
    }
    send_bytes(reply, text.data, text.size);
    buffer_free(&reply->pending);
}

void reply_refuse(int fd, int status, const char *message)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    struct reply reply = {.fd = fd, .cancelled = true};

    add_error_reply(&reply, status, message, &text);
    send_bytes(&reply, text.data, text.size);
}
