/* One HTTP exchange with perfconvd, on a connection of its own. */
#pragma once

#include "base/buffer.h"
#include "base/params.h"

struct request {
    const char *path;
    param_list params;
    struct buffer body; /* POST if there is one */
    bool times_in_utc;
};

struct response {
    int fd;
    int status; /* 0 until its line has arrived */
    char content_type[64];
    string_vector notes; /* more may arrive with the end of the body */

    struct buffer input;
    size_t position; /* in input */
    uint64_t left;   /* of the chunk, or of a body that has a length */
    bool chunked, in_chunk;
};

#define RESPONSE_EMPTY ((struct response){.fd = -1})

void request_free(struct request *request);
void response_free(struct response *response);

/* Sends the request on response->fd and reads the head of the reply. A refusal is a failure with the
 * daemon's message: -EINVAL for a mistake in the request, -ENODATA if nothing matches. -ECONNRESET means
 * that the daemon went away without a word. */
int http_exchange(const struct request *request, struct response *response, struct error *error);

/* Returns 1 and the next piece of the body, or 0 at the end of a complete reply. */
int response_read(struct response *response, const void **data, size_t *size, struct error *error);
int response_read_all(struct response *response, struct buffer *body, struct error *error);
