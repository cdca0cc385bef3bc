/* The text that the two programs are given. The first byte says what the rest is: a request's target, a
 * single value, the reply that the client reads, or the config file. */
#include <assert.h>

#include "base/file.h"
#include "base/time_text.h"
#include "client/http.h"
#include "config.h"
#include "protocol/protocol.h"
#include "serve/route.h"
#include "tests/fuzz/harness.h"

static void check_round_trip(const param_list *params)
{
    CLEANUP(buffer_free) struct buffer text = {0};
    CLEANUP(params_free) param_list again = {0};
    struct error error;

    query_string_format(&text, params);
    assert(query_string_parse(buffer_text(&text), &again, &error) >= 0);
    assert(again.count == params->count);
    for (size_t i = 0; i < again.count; i++)
        assert(text_equal(again.items[i].name, params->items[i].name) &&
               text_equal(again.items[i].value, params->items[i].value));
}

static void fuzz_target(struct reader input)
{
    AUTO_FREE char *target = fuzz_text(&input);
    CLEANUP(query_free) struct query query = {0};
    struct error error = {""};
    char *rest = target;

    if (fuzz_explained(route_find(strsep(&rest, "?"), &query.route, &error), &error) >= 0 &&
        fuzz_explained(query_parse(&query, rest ? rest : "", &error), &error) >= 0)
        check_round_trip(&query.params);
}

static void fuzz_value(struct reader input)
{
    AUTO_FREE char *text = fuzz_text(&input);
    struct error error = {""};
    int64_t time, again;
    uint64_t size;

    if (fuzz_explained(parse_time(text, 1800000000 * SECOND, &time, &error), &error) >= 0) {
        fuzz_touch(format_time(time).text);
        assert(time < 0 ||
               (parse_time(format_time_exact(time).text, 0, &again, &error) >= 0 && again == time));
    }
    if (parse_duration(text, &time) >= 0)
        fuzz_touch(format_duration(time).text);
    if (parse_size(text, &size) >= 0)
        fuzz_touch(format_size(size).text);
    text_make_printable(text);
    assert(!strpbrk(text, "\n\r\033"));
}

static void fuzz_reply(struct reader input)
{
    CLEANUP(response_free) struct response response = RESPONSE_EMPTY;
    CLEANUP(buffer_free) struct buffer body = {0};
    struct error error = {""};

    /* Sending to a file fails, which the client leaves for its reading to find. */
    response.fd = fuzz_file(input);
    if (fuzz_explained(http_exchange(&(struct request){.path = "/"}, &response, &error), &error) >= 0)
        fuzz_explained(response_read_all(&response, &body, &error), &error);
    assert(body.size <= input.size);
}

static void fuzz_config(struct reader input)
{
    static const char *const file_keys[] = {"-credentials", "-file", "tls-ca"};
    AUTO_CLOSE int fd = fuzz_file(input);
    AUTO_FREE char *option = xasprintf("--config=/proc/self/fd/%d", fd);
    CLEANUP(config_free) struct config config = {0};
    struct error error = {""};

    /* These keys name files, which loading would read. */
    for (size_t i = 0; i < ARRAY_SIZE(file_keys); i++)
        if (memmem(input.data, input.size, file_keys[i], strlen(file_keys[i])))
            return;
    fuzz_explained(config_load(2, (char *[]){"perfconvd", option, NULL}, &config, &error), &error);
}

void fuzz_one(struct reader input)
{
    uint8_t kind = reader_u8(&input);

    if (kind == 'q')
        fuzz_target(input);
    else if (kind == 'v')
        fuzz_value(input);
    else if (kind == 'r')
        fuzz_reply(input);
    else if (kind == 'c')
        fuzz_config(input);
}
