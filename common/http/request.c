#include "http/request.h"

#include <event2/buffer.h>
#include <strings.h>

void incoming_request_take_body(const struct incoming_request *request, struct buffer *body)
{
    size_t size = evbuffer_get_length(request->body);

    if (size > 0)
        body->size += (size_t)evbuffer_remove(request->body, buffer_reserve(body, size), size);
}

bool incoming_request_bears(const struct incoming_request *request, const char *token)
{
    static const char scheme[] = "Bearer ";

    if (!request->authorization || strncasecmp(request->authorization, scheme, strlen(scheme)) != 0)
        return false;

    const char *guess = request->authorization + strlen(scheme);
    size_t length = strlen(token), guess_length = strlen(guess);
    volatile size_t difference = length ^ guess_length;

    for (size_t i = 0; i < guess_length; i++)
        difference |= (uint8_t)(guess[i] ^ token[i % length]);
    return difference == 0;
}
