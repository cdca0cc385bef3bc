#include "fleet/http_client.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#define LIBRARY "libcurl.so.4"
#define CONNECT_TIMEOUT (10 * SECOND)
#define POLL_MILLISECONDS 100
#define STREAM_POLL_MILLISECONDS 1000
#define MAX_QUOTE 400

/* clang-format off */
#define CURL_FUNCTIONS(X) \
    X(global_init) X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_strerror) X(easy_cleanup) \
    X(multi_init) X(multi_add_handle) X(multi_perform) X(multi_poll) X(multi_info_read) \
    X(multi_remove_handle) X(multi_cleanup) X(slist_append) X(slist_free_all)
/* clang-format on */

static struct {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    CURL_FUNCTIONS(DECLARE)
#undef DECLARE
    bool loaded;
} curl;

struct http_client {
    const struct endpoint *endpoint;
    CURLM *multi;     /* holds the connection between requests */
    int certificates; /* a file in memory, since curl takes them as text only from 7.77 on; or -1 */
};

struct transfer {
    CURL *easy;
    struct curl_slist *headers;
    struct buffer *reply;
    const struct http_call *call;
    char message[CURL_ERROR_SIZE];
};

static void load_library(void)
{
    void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    bool complete = true;

    if (!handle)
        return;
#define LOAD(name) complete &= (curl.name = dlsym(handle, "curl_" #name)) != NULL;
    CURL_FUNCTIONS(LOAD)
#undef LOAD
    curl.loaded = complete && curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

int http_client_create(const struct endpoint *endpoint, struct http_client **ret, struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, load_library);
    if (!curl.loaded)
        return error_set(error, -ELIBACC, "cannot load " LIBRARY ", which %s needs; install libcurl4",
                         endpoint->url);

    const char *text = endpoint->certificates;
    AUTO_CLOSE int certificates = text ? memfd_create("certificates", MFD_CLOEXEC) : -1;
    CURLM *multi = text && file_write_all(certificates, text, strlen(text)) < 0 ? NULL : curl.multi_init();
    if (!multi)
        return error_set(error, -EMFILE, "cannot set up a connection to %s", endpoint->url);
    *ret = NEW(struct http_client);
    **ret = (struct http_client){endpoint, multi, take_fd(&certificates)};
    return 0;
}

void http_client_destroy(struct http_client *client)
{
    if (!client)
        return;
    curl.multi_cleanup(client->multi);
    closep(&client->certificates);
    free(client);
}

void http_reply_free(struct http_reply *reply)
{
    buffer_free(&reply->body);
}

static void transfer_free(struct transfer *transfer)
{
    curl.easy_cleanup(transfer->easy);
    curl.slist_free_all(transfer->headers);
}

static size_t receive(const char *data, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    const struct http_call *call = transfer->call;
    long status = 0;

    (void)one;
    if (size > call->reply_limit - transfer->reply->size)
        return 0;
    buffer_add(transfer->reply, data, size);
    curl.easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    return !call->take || status / 100 != 2 || call->take(call->context, transfer->reply) ? size : 0;
}

static void add_header(struct transfer *transfer, const char *header)
{
    transfer->headers = curl.slist_append(transfer->headers, header) ?: transfer->headers;
}

static void set_certificates(CURL *easy, int fd)
{
    AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);

    curl.easy_setopt(easy, CURLOPT_CAINFO, path);
    curl.easy_setopt(easy, CURLOPT_CAPATH, NULL);
}

static void set_endpoint(struct transfer *transfer, const struct endpoint *endpoint, const char *path)
{
    AUTO_FREE char *url = xasprintf("%s%s", endpoint->url, path);

    curl.easy_setopt(transfer->easy, CURLOPT_URL, url);
    curl.easy_setopt(transfer->easy, CURLOPT_PROXY, "");
    if (endpoint->authorization) {
        AUTO_FREE char *header = xasprintf("Authorization: %s", endpoint->authorization);

        add_header(transfer, header);
    }
}

static void set_request(struct transfer *transfer, const struct http_call *call)
{
    CURL *easy = transfer->easy;

    add_header(transfer, "Expect:"); /* saves a round trip */
    for (const char *const *header = call->headers; header && *header; header++)
        add_header(transfer, *header);
    curl.easy_setopt(easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl.easy_setopt(easy, CURLOPT_USERAGENT, "perfconv/" PERFCONV_VERSION);
    if (call->body) {
        curl.easy_setopt(easy, CURLOPT_POSTFIELDS, call->body->data ? (const char *)call->body->data : "");
        curl.easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)call->body->size);
    }
    curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
    curl.easy_setopt(easy, CURLOPT_WRITEDATA, transfer);
    curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer->message);
    curl.easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)(call->timeout / MILLISECOND));
    curl.easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)(CONNECT_TIMEOUT / MILLISECOND));
    curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    curl.easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L); /* giving up does not wait for a silent name server */
#endif
}

/* curl_easy_perform() would notice a cancellation only once a second. */
static CURLcode perform(CURLM *multi, CURL *easy, const struct http_call *call)
{
    const atomic_bool *cancelled = call->cancelled;
    CURLcode result = CURLE_ABORTED_BY_CALLBACK;
    int running = 1, left;

    if (curl.multi_add_handle(multi, easy) != CURLM_OK)
        return CURLE_FAILED_INIT;
    while (!(cancelled && *cancelled) && curl.multi_perform(multi, &running) == CURLM_OK && running > 0)
        curl.multi_poll(multi, NULL, 0, call->take ? STREAM_POLL_MILLISECONDS : POLL_MILLISECONDS, NULL);

    const CURLMsg *message = curl.multi_info_read(multi, &left);
    if (message)
        result = message->data.result;
    curl.multi_remove_handle(multi, easy);
    return result;
}

static int explain_status(const struct endpoint *endpoint, struct http_reply *reply, struct error *error)
{
    char *text = buffer_text(&reply->body);

    if (reply->status == 401)
        return error_set(error, -EREMOTEIO, "%s answered 401: it %s", endpoint->url,
                         endpoint->secret ? "refuses the credentials" : "wants credentials");
    if (reply->status / 100 == 3)
        return error_set(error, -EREMOTEIO, "%s answered %d: redirects are not followed; give the final URL",
                         endpoint->url, reply->status);
    endpoint_redact(endpoint, text);

    AUTO_FREE char *line = xstrndup(text, MAX_QUOTE);
    for (char *next = line; (next = strpbrk(next, "\r\n"));)
        *next = next[1] ? ' ' : '\0';
    text_make_printable(line);
    return error_set(error, -EREMOTEIO, "%s answered %d%s%s", endpoint->url, reply->status, *line ? ": " : "",
                     line);
}

int http_client_send(struct http_client *client, const struct http_call *call, struct http_reply *ret,
                     struct error *error)
{
    CLEANUP(transfer_free)
    struct transfer transfer = {curl.easy_init(), NULL, &ret->body, call, ""};
    const char *url = client->endpoint->url;
    long status = 0;

    *ret = (struct http_reply){0};
    if (!transfer.easy)
        return error_set(error, -ECOMM, "cannot set up a connection to %s", url);
    if (client->certificates >= 0)
        set_certificates(transfer.easy, client->certificates);
    set_endpoint(&transfer, client->endpoint, call->path);
    set_request(&transfer, call);

    CURLcode result = perform(client->multi, transfer.easy, call);
    curl.easy_getinfo(transfer.easy, CURLINFO_RESPONSE_CODE, &status);
    ret->status = (int)status;
    if (result == CURLE_OK)
        return status / 100 == 2 ? 0 : explain_status(client->endpoint, ret, error);
    if (result == CURLE_ABORTED_BY_CALLBACK)
        return error_set(error, -ECANCELED, "the request to %s was cancelled", url);
    if (result == CURLE_WRITE_ERROR)
        return error_set(error, -E2BIG, "the answer of %s is larger than %s", url,
                         format_size(call->reply_limit).text);
    endpoint_redact(client->endpoint, transfer.message);
    text_make_printable(transfer.message);
    return error_set(error, result == CURLE_OPERATION_TIMEDOUT ? -ETIMEDOUT : -ECOMM, "no answer from %s: %s",
                     url, *transfer.message ? transfer.message : curl.easy_strerror(result));
}
