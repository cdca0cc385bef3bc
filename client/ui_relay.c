#include "client/ui_relay.h"

#include <poll.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "client/ui_files.h"
#include "protocol/protocol.h"

#define HEAD_TIMEOUT (10 * SECOND)
#define LINGER_TIMEOUT (2 * SECOND)
#define NO_DEADLINE INT64_MAX
#define READ_SIZE (64 * KIB)

static const char guard_fields[] =
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'\r\n"
    "Cross-Origin-Opener-Policy: same-origin\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "Referrer-Policy: no-referrer\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "Cache-Control: no-store\r\n";

struct exchange {
    const struct ui_relay *relay;
    int browser;
    char *head; /* cut into the texts below */
    const char *method, *target, *host, *authorization;
    uint64_t body_size;
    struct buffer input; /* what followed the head */
};

static void exchange_free(struct exchange *exchange)
{
    free(exchange->head);
    buffer_free(&exchange->input);
}

/* Fails at the deadline, when the program stops, and, while it waits for the daemon, when the browser goes.
 */
static bool wait_for(const struct exchange *exchange, int fd, short events, int64_t deadline)
{
    struct pollfd fds[] = {
        {.fd = fd, .events = events},
        {.fd = exchange->relay->stop, .events = POLLIN},
        {.fd = fd == exchange->browser ? -1 : exchange->browser, .events = POLLRDHUP},
    };
    int64_t left = deadline == NO_DEADLINE ? -1 : (deadline - clock_monotonic()) / MILLISECOND;

    if (deadline != NO_DEADLINE && left < 0)
        return false;
    return TEMP_FAILURE_RETRY(poll(fds, ARRAY_SIZE(fds), (int)left)) > 0 && !fds[1].revents &&
           !fds[2].revents;
}

static bool receive(const struct exchange *exchange, int fd, int64_t deadline, struct buffer *buffer)
{
    while (wait_for(exchange, fd, POLLIN, deadline)) {
        ssize_t got = recv(fd, buffer_reserve(buffer, READ_SIZE), READ_SIZE, MSG_DONTWAIT);

        if (got < 0 && errno == EAGAIN)
            continue;
        buffer->size += (size_t)MAX(got, 0);
        return got > 0;
    }
    return false;
}

/* Empties the buffer. */
static bool transmit(const struct exchange *exchange, int fd, struct buffer *buffer)
{
    size_t done = 0, size = buffer->size;

    buffer->size = 0;
    while (done < size && wait_for(exchange, fd, POLLOUT, NO_DEADLINE)) {
        ssize_t sent = send(fd, buffer->data + done, size - done, MSG_NOSIGNAL | MSG_DONTWAIT);

        if (sent < 0 && errno != EAGAIN)
            return false;
        done += (size_t)MAX(sent, 0);
    }
    return done == size;
}

static void answer(const struct exchange *exchange, const char *status, const char *content_type,
                   const char *body)
{
    CLEANUP(buffer_free) struct buffer reply = {0};

    buffer_printf(&reply, "HTTP/1.1 %s\r\n%sConnection: close\r\nContent-Type: %s\r\n", status, guard_fields,
                  content_type);
    buffer_printf(&reply, "Content-Length: %zu\r\n\r\n%s", strlen(body), body);
    transmit(exchange, exchange->browser, &reply);
}

static void refuse(const struct exchange *exchange, const char *status, const char *message)
{
    AUTO_FREE char *printable = xstrdup(message);

    text_make_printable(printable);
    json_auto_t *object = json_pack("{s:s}", "error", printable);
    AUTO_FREE char *body = json_dumps(object, 0);
    answer(exchange, status, "application/json", body ? body : "{}");
}

static int read_head(struct exchange *exchange)
{
    int64_t deadline = clock_monotonic() + HEAD_TIMEOUT;
    struct buffer *input = &exchange->input;

    while (receive(exchange, exchange->browser, deadline, input)) {
        const uint8_t *end = memmem(input->data, MIN(input->size, LARGEST_HEAD), "\r\n\r\n", 4);

        if (end) {
            exchange->head = xstrndup((char *)input->data, (size_t)(end - input->data));
            buffer_consume(input, (size_t)(end - input->data) + 4);
            return 0;
        }
        if (input->size >= LARGEST_HEAD)
            return -E2BIG;
    }
    return -ECONNRESET;
}

static bool parse_field(struct exchange *exchange, char *value)
{
    const char *name = strsep(&value, ":");

    if (!value || strcasecmp(name, "Transfer-Encoding") == 0)
        return false;
    value += strspn(value, " \t");
    if (strcasecmp(name, "Content-Length") == 0)
        return parse_unsigned(value, UINT64_MAX, &exchange->body_size) == 0;
    if (strcasecmp(name, "Authorization") == 0)
        exchange->authorization = value;
    if (strcasecmp(name, "Host") != 0)
        return true;

    bool first = !exchange->host;
    exchange->host = value;
    return first;
}

static bool parse_head(struct exchange *exchange)
{
    char *rest, *line = strtok_r(exchange->head, "\r\n", &rest);

    exchange->method = strsep(&line, " ");
    exchange->target = strsep(&line, " ");
    if (!line || !text_equal(line, "HTTP/1.1"))
        return false;
    while ((line = strtok_r(NULL, "\r\n", &rest)))
        if (!parse_field(exchange, line))
            return false;
    return true;
}

/* With any port, since a tunnel may start at another. */
static bool is_loopback(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    uint64_t number;

    for (size_t i = 0; host && i < ARRAY_SIZE(names); i++) {
        const char *port = text_after(host, names[i]);

        if (port && (!*port || (*port == ':' && parse_unsigned(port + 1, UINT16_MAX, &number) == 0)))
            return true;
    }
    return false;
}

/* Takes as long for a near miss as for any other. */
static bool has_token(const struct exchange *exchange)
{
    const char *given = exchange->authorization ? text_after(exchange->authorization, "Bearer ") : NULL;
    volatile int difference = 0;

    if (!given || strlen(given) != UI_TOKEN_LENGTH)
        return false;
    for (size_t i = 0; i < UI_TOKEN_LENGTH; i++)
        difference |= given[i] ^ exchange->relay->token[i];
    return difference == 0;
}

/* A failure is left for the reply to show, as a daemon that refuses a request early still says why. */
static void pass_request(struct exchange *exchange, int daemon)
{
    CLEANUP(buffer_free) struct buffer head = {0};
    uint64_t left = exchange->body_size;

    buffer_printf(&head, "%s %s HTTP/1.1\r\nHost: perfconvd\r\nConnection: close\r\n", exchange->method,
                  exchange->target);
    buffer_printf(&head, "Content-Length: %ju\r\n\r\n", (uintmax_t)left);

    bool flowing = transmit(exchange, daemon, &head);
    while (
        flowing && left > 0 &&
        (exchange->input.size > 0 || receive(exchange, exchange->browser, NO_DEADLINE, &exchange->input))) {
        exchange->input.size = MIN(exchange->input.size, left);
        left -= exchange->input.size;
        flowing = transmit(exchange, daemon, &exchange->input);
    }
}

/* Byte for byte but for the added fields, so a reply that the daemon broke off reaches the browser broken. */
static void pass_reply(const struct exchange *exchange, int daemon)
{
    CLEANUP(buffer_free) struct buffer reply = {0}, head = {0};
    const uint8_t *line_end = NULL;

    while (!line_end && reply.size < LARGEST_HEAD && receive(exchange, daemon, NO_DEADLINE, &reply))
        line_end = memchr(reply.data, '\n', reply.size);
    if (!line_end) {
        refuse(exchange, "502 Bad Gateway", "perfconvd closed the connection without a reply");
        return;
    }
    buffer_add(&head, reply.data, (size_t)(line_end - reply.data) + 1);
    buffer_consume(&reply, head.size);
    buffer_add_text(&head, guard_fields);

    bool flowing = transmit(exchange, exchange->browser, &head);
    while (flowing)
        flowing =
            transmit(exchange, exchange->browser, &reply) && receive(exchange, daemon, NO_DEADLINE, &reply);
}

/* Closing the daemon's connection is what cancels the query of a browser that has gone. */
static void relay_query(struct exchange *exchange)
{
    struct error error;
    AUTO_CLOSE int daemon = source_connect(exchange->relay->source, &error);

    if (daemon < 0) {
        refuse(exchange, "502 Bad Gateway", error.message);
        return;
    }
    pass_request(exchange, daemon);
    pass_reply(exchange, daemon);
}

static void dispatch(struct exchange *exchange)
{
    AUTO_FREE char *path = xstrndup(exchange->target, strcspn(exchange->target, "?"));
    const struct ui_file *file = ui_file_find(path);
    bool get = text_equal(exchange->method, "GET");

    if (!is_loopback(exchange->host))
        refuse(exchange, "403 Forbidden", "the Host must be 127.0.0.1, localhost or [::1]");
    else if (!get && (file || !text_equal(exchange->method, "POST")))
        refuse(exchange, "405 Method Not Allowed\r\nAllow: GET", "this method is not allowed");
    else if (file)
        answer(exchange, "200 OK", file->content_type, file->text);
    else if (!has_token(exchange))
        refuse(exchange, "401 Unauthorized\r\nWWW-Authenticate: Bearer",
               "the token is missing or wrong; open the address that `perfconvctl ui` printed");
    else if (exchange->body_size > LARGEST_BODY)
        refuse(exchange, "413 Content Too Large", "a side file may have at most 64 MiB");
    else
        relay_query(exchange);
}

/* Closing with input unread would reset the connection, and the reply could be lost. */
static void linger(struct exchange *exchange)
{
    int64_t deadline = clock_monotonic() + LINGER_TIMEOUT;

    shutdown(exchange->browser, SHUT_WR);
    do
        exchange->input.size = 0;
    while (receive(exchange, exchange->browser, deadline, &exchange->input));
}

void ui_relay_serve(const struct ui_relay *relay, int browser)
{
    CLEANUP(exchange_free) struct exchange exchange = {.relay = relay, .browser = browser};
    int r = read_head(&exchange);

    if (r == -ECONNRESET)
        return;
    if (r < 0)
        refuse(&exchange, "431 Request Header Fields Too Large", "a request's head may have at most 32 KiB");
    else if (!parse_head(&exchange))
        refuse(&exchange, "400 Bad Request", "this is not HTTP/1.1 as a browser sends it");
    else
        dispatch(&exchange);
    linger(&exchange);
}
