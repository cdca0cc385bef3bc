#include "client/http.h"

#include <jansson.h>
#include <strings.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "protocol/protocol.h"

#define READ_SIZE (256 * KIB)
#define LONGEST_LINE (64 * KIB)

void request_free(struct request *request)
{
    params_free(&request->params);
    buffer_free(&request->body);
}

void response_free(struct response *response)
{
    closep(&response->fd);
    string_vector_free(&response->notes);
    buffer_free(&response->input);
    *response = RESPONSE_EMPTY;
}

/* A failure is left for the reading to find, as a daemon that refuses a request early still says why. */
static void send_all(int fd, const struct buffer *bytes)
{
    for (size_t done = 0; done < bytes->size;) {
        ssize_t sent = TEMP_FAILURE_RETRY(send(fd, bytes->data + done, bytes->size - done, MSG_NOSIGNAL));

        if (sent < 0)
            return;
        done += (size_t)sent;
    }
}

static int send_request(int fd, const struct request *request, struct error *error)
{
    CLEANUP(buffer_free) struct buffer head = {0};

    buffer_printf(&head, "%s %s?", request->body.size > 0 ? "POST" : "GET", request->path);
    query_string_format(&head, &request->params);
    buffer_add_text(&head, " HTTP/1.1\r\nHost: perfconvd\r\nConnection: close\r\nTE: trailers\r\n");
    if (request->times_in_utc)
        buffer_add_text(&head, TIMES_FIELD ": utc\r\n");
    if (request->body.size > 0)
        buffer_printf(&head, "Content-Length: %zu\r\n", request->body.size);
    buffer_add_text(&head, "\r\n");
    if (head.size > LARGEST_HEAD)
        return error_set(error, -EINVAL, "the options are too long: a request may have %s",
                         format_size(LARGEST_HEAD).text);
    send_all(fd, &head);
    send_all(fd, &request->body);
    return 0;
}

static int receive(struct response *response, struct error *error)
{
    buffer_consume(&response->input, response->position);
    response->position = 0;

    ssize_t got =
        TEMP_FAILURE_RETRY(read(response->fd, buffer_reserve(&response->input, READ_SIZE), READ_SIZE));
    if (got <= 0)
        return error_set(
            error, -ECONNRESET,
            "perfconvd closed the connection before its reply was complete; its log may say why");
    response->input.size += (size_t)got;
    return 0;
}

static int malformed(struct error *error)
{
    return error_set(error, -EBADMSG,
                     "the reply is not one of perfconvd; check which program owns the socket");
}

/* Without its line break; valid until the next read. */
static int read_line(struct response *response, char **ret, struct error *error)
{
    for (;;) {
        char *start = buffer_text(&response->input) + response->position;
        size_t available = response->input.size - response->position;
        char *end = memmem(start, available, "\r\n", 2);

        if (end) {
            *end = '\0';
            response->position += (size_t)(end - start) + 2;
            *ret = start;
            return 0;
        }
        int r = available > LONGEST_LINE ? malformed(error) : receive(response, error);
        if (r < 0)
            return r;
    }
}

/* Headers or trailers, up to the empty line. */
static int read_fields(struct response *response, struct error *error)
{
    char *value;
    int r;

    while ((r = read_line(response, &value, error)) >= 0 && *value) {
        const char *name = strsep(&value, ":");

        if (!value)
            return malformed(error);
        value += strspn(value, " \t");
        if (strcasecmp(name, NOTE_FIELD) == 0)
            vector_push(&response->notes, xstrdup(value));
        else if (strcasecmp(name, "Content-Type") == 0)
            text_copy(response->content_type, sizeof(response->content_type), value);
        else if (strcasecmp(name, "Transfer-Encoding") == 0)
            response->chunked = true;
        else if (strcasecmp(name, "Content-Length") == 0 &&
                 parse_unsigned(value, UINT64_MAX, &response->left) < 0)
            return malformed(error);
    }
    return r;
}

/* Leaves response->left at 0 after the last chunk. */
static int begin_chunk(struct response *response, struct error *error)
{
    char *line, *end;
    int r = read_line(response, &line, error);

    if (r >= 0 && response->in_chunk)
        r = *line ? malformed(error) : read_line(response, &line, error);
    if (r < 0)
        return r;
    response->left = strtoull(line, &end, 16);
    response->in_chunk = true;
    if (end == line)
        return malformed(error);
    if (text_after(end, ERROR_EXTENSION)) {
        char *message = end + strlen(ERROR_EXTENSION);

        if (!*message || percent_decode(message) < 0)
            return malformed(error);
        return error_set(error, -EIO, "%s", message);
    }
    if (response->left > 0)
        return 0;
    response->chunked = false;
    return read_fields(response, error);
}

int response_read(struct response *response, const void **data, size_t *size, struct error *error)
{
    int r = response->left == 0 && response->chunked ? begin_chunk(response, error) : 0;

    if (r < 0 || response->left == 0)
        return r;
    if (response->position == response->input.size && (r = receive(response, error)) < 0)
        return r;
    *data = response->input.data + response->position;
    *size = MIN(response->left, response->input.size - response->position);
    response->position += *size;
    response->left -= *size;
    return 1;
}

int response_read_all(struct response *response, struct buffer *body, struct error *error)
{
    const void *data = NULL;
    size_t size = 0;
    int r;

    while ((r = response_read(response, &data, &size, error)) > 0)
        buffer_add(body, data, size);
    return r;
}

static int read_refusal(struct response *response, struct error *error)
{
    CLEANUP(buffer_free) struct buffer body = {0};
    int r = response_read_all(response, &body, error), status = response->status;

    if (r < 0)
        return r;
    json_auto_t *object = json_loads(buffer_text(&body), 0, NULL);
    const char *message = json_string_value(json_object_get(object, "error"));
    if (!message || !*message)
        return error_set(error, -EIO, "the request was refused with HTTP status %d", status);
    return error_set(error, status == 400 ? -EINVAL : status == 404 ? -ENODATA : -EIO, "%s", message);
}

int http_exchange(const struct request *request, struct response *response, struct error *error)
{
    char *line;
    int r = send_request(response->fd, request, error);

    if (r >= 0)
        r = read_line(response, &line, error);
    if (r < 0)
        return r;
    const char *code = text_after(line, "HTTP/1.1 ");
    if (!code)
        return malformed(error);
    response->status = (int)strtol(code, NULL, 10);

    r = read_fields(response, error);
    if (r < 0)
        return r;
    if (response->status != 200)
        return read_refusal(response, error);
    /* Only chunks show that a reply is whole. */
    return response->chunked ? 0 : malformed(error);
}
