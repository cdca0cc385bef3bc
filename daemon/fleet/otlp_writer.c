#include "fleet/otlp_writer.h"

#include <inttypes.h>
#include <libdeflate.h>

#include "base/clock.h"
#include "base/reader.h"
#include "base/text.h"
#include "export/otlp/otlp_fields.h"
#include "export/otlp/otlp_profiles.h"
#include "export/pprof/gzip_output.h"
#include "fleet/http_client.h"
#include "fleet/push_progress.h"

#define PATH "/v1development/profiles"

/* Before compression. A collector may pass a request on by gRPC, whose default limit is 4 MiB. */
#define REQUEST_SIZE (2 * MIB)

#define REQUEST_TIMEOUT (30 * SECOND)
#define MAX_QUOTE 300

struct writer {
    const struct endpoint *endpoint;
    struct http_client *http;
    struct libdeflate_compressor *compressor;
    struct push_progress progress;
};

/* The last field with this number. Gives its value, or its bytes in contents. */
static uint64_t read_field(struct reader *message, uint32_t field, struct reader *contents)
{
    uint64_t found = 0;

    for (message->position = 0; reader_left(message) > 0;) {
        uint64_t key = reader_varint(message), value = reader_varint(message);
        struct reader bytes =
            reader_slice(message, key % 8 == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED ? value : 0);

        if (key % 8 != PROTOBUF_C_WIRE_TYPE_VARINT && key % 8 != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
            reader_fail(message);
        if (key / 8 == field) {
            found = value;
            *contents = bytes;
        }
    }
    return found;
}

/* A reply of 200 can still say that profiles were rejected, which must not be sent again: that is -EBADMSG.
 */
static int check_receipt(const struct writer *writer, const struct buffer *body, struct error *error)
{
    struct reader response = reader_of(body->data, body->size), partial = {0}, text = {0};

    read_field(&response, RESPONSE_PARTIAL_SUCCESS, &partial);

    uint64_t rejected = read_field(&partial, PARTIAL_SUCCESS_REJECTED, &text);
    read_field(&partial, PARTIAL_SUCCESS_MESSAGE, &text);
    if (response.failed || partial.failed)
        return error_set(error, -EPROTO, "%s does not answer as an OTLP receiver does; check the URL",
                         writer->endpoint->url);
    if (rejected == 0)
        return 0;

    AUTO_FREE char *reason = xstrndup(text.size > 0 ? (const char *)text.data : "", text.size);
    endpoint_redact(writer->endpoint, reason);
    reason[strnlen(reason, MAX_QUOTE)] = '\0';
    text_make_printable(reason);
    return error_set(error, -EBADMSG, "%s rejected %" PRIu64 " profiles: %s", writer->endpoint->url, rejected,
                     reason);
}

/* Of the server's own errors, the protocol allows a retry only after these. */
static bool is_refused_for_good(int status)
{
    return status_refuses_data(status) || (status / 100 == 5 && (status < 502 || status > 504));
}

static int post_request(struct writer *writer, const struct outbox_batch *batch, const struct buffer *request,
                        struct error *error)
{
    static const char *const headers[] = {"Content-Type: application/x-protobuf", "Content-Encoding: gzip",
                                          NULL};
    CLEANUP(buffer_free) struct buffer body = {0};
    CLEANUP(http_reply_free) struct http_reply reply = {0};
    struct http_call post = {.path = text_ends_with(writer->endpoint->url, PATH) ? "" : PATH,
                             .headers = headers,
                             .body = &body,
                             .timeout = REQUEST_TIMEOUT,
                             .reply_limit = 64 * KIB,
                             .cancelled = batch->cancelled};

    gzip_append(writer->compressor, request, &body);

    int r = http_client_send(writer->http, &post, &reply, error) ?: check_receipt(writer, &reply.body, error);
    return push_progress_note(&writer->progress, r, r == -EBADMSG || is_refused_for_good(reply.status),
                              error);
}

/* Of the heap, only allocations go: what is still allocated is no sum over windows. */
static int read_window(const struct outbox_batch *batch, struct otlp_profiles *profiles, struct error *error)
{
    const struct sample *sample;
    int r;

    cursor_flatten_heap(batch->cursor);
    while ((r = cursor_next(batch->cursor, &sample, error)) > 0) {
        struct sum sum = {.thread = sample->thread};

        if (sample->event->kind == EVENT_HEAP)
            sum.made = (struct allocated){sample->allocations, sample->weight};
        else
            sum.amount = (struct amount){.samples = sample->count, .weight = sample->weight};
        otlp_profiles_add(profiles, sample->event, &sum);
    }
    return r;
}

static int ship(void *context, const struct outbox_batch *batch, struct error *error)
{
    struct writer *writer = context;
    CLEANUP(otlp_profiles_destroyp)
    struct otlp_profiles *profiles = otlp_profiles_create(batch->cursor, batch->since, batch->window);
    CLEANUP(buffer_free) struct buffer request = {0};
    int r = read_window(batch, profiles, error);

    push_progress_begin(&writer->progress, batch);
    while (r == 0 && (r = otlp_profiles_next_request(profiles, REQUEST_SIZE, &request, error)) > 0) {
        r = push_progress_is_due(&writer->progress) ? post_request(writer, batch, &request, error) : 0;
        request.size = 0;
    }
    return r < 0 ? r : push_progress_end(&writer->progress, error);
}

static void destroy(void *context)
{
    struct writer *writer = context;

    http_client_destroy(writer->http);
    libdeflate_free_compressor(writer->compressor);
    free(writer);
}

int otlp_writer_create(const struct endpoint *endpoint, struct outbox_destination *ret, struct error *error)
{
    struct writer *writer = NEW(struct writer);
    int r = http_client_create(endpoint, &writer->http, error)
                ?: gzip_create_compressor(&writer->compressor, error);

    if (r < 0) {
        destroy(writer);
        return r;
    }
    writer->endpoint = endpoint;
    *ret = (struct outbox_destination){.name = "otlp",
                                       .url = endpoint->url,
                                       .single_windows = true,
                                       .context = writer,
                                       .ship = ship,
                                       .destroy = destroy};
    return 0;
}
