/* The reply to one request. evhttp frames it, and the one thread that writes it also sends it. So a slow
 * reader makes only that thread wait, and no output of a query passes through the event loop.
 *
 * The first output is held back, so that an early failure still gets its status code. A later one ends the
 * reply with the header of a chunk that never comes, with the cause as its extension: every HTTP client
 * sees a broken transfer, and perfconvctl can say why. */
#pragma once

#include <event2/http.h>
#include <stdatomic.h>

#include "base/error.h"
#include "base/vector.h"

#define JSON_CONTENT_TYPE "application/json"

struct reply {
    /* For the writing thread to set. */
    const char *content_type;
    const string_vector *notes; /* may grow while the reply is written; may be NULL */

    /* For the loop thread to set. A client that has only closed its sending half, as netcat does, still waits
     * for the reply. But over TCP one that has gone looks the same. */
    bool ends_at_half_close;
    bool released; /* nobody uses it any more, so the server may send the rest and free it */

    /* Shared by both. */
    atomic_bool cancelled;          /* the client has gone or stopped reading, or the server gives up on it */
    _Atomic int64_t waiting_since;  /* monotonic; 0 unless the writing thread waits for the reader */
    _Atomic int64_t waiting_memory; /* what that thread holds meanwhile */

    int fd; /* does not block */
    struct evhttp_request *request;
    struct evbuffer *pending, *framed; /* the body before evhttp has seen it; what is ready for the socket */
    size_t notes_sent;
    bool begun;
};

/* These wait for the reader, so they are not for the loop thread. */

/* Adds to the body. Fails with -ECANCELED. It fits a struct output, whose context is the reply. */
int reply_deliver(void *context, const void *data, size_t size);

/* Sends the head, with the status 200, unless that is done. Nothing is held back from then on. */
void reply_stream(struct reply *reply);

/* Completes the reply, or, if result is negative, reports the error with the status that fits it. */
void reply_end(struct reply *reply, int result, const struct error *error);

/* These end the reply without waiting, and leave the sending to the server. The status of a failure is lost
 * if the reply has begun. */
void reply_with_text(struct reply *reply, int status, const char *content_type, const char *text);
void reply_fail(struct reply *reply, int status, const char *message);

/* Sends what the socket takes at once, and returns whether that was all. */
bool reply_flush(struct reply *reply);
