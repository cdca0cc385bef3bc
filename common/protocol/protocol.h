/* What perfconvd and perfconvctl agree on beyond plain HTTP. docs/api.md describes it. */
#pragma once

#include "base/buffer.h"
#include "base/params.h"

#define DEFAULT_SOCKET_PATH "/run/perfconv/perfconvd.sock"
#define SOCKET_GROUP "perfconv"

#define NOTE_FIELD "Perfconv-Note"   /* a header or trailer: one sentence for the user */
#define TIMES_FIELD "Perfconv-Times" /* a request's header: "utc" for the times in sentences */
#define ERROR_EXTENSION ";error="    /* on the last chunk header of a failed reply; percent-encoded */
#define BASE_PREFIX "base."          /* before the parameters of the selection to compare with */
#define LARGEST_BODY (64 * MIB)
#define LARGEST_HEAD (32 * KIB) /* the request line and the headers */
#define LONGEST_BUILD_ID 32     /* bytes; only so much of a longer one is stored or sent */

void percent_encode(struct buffer *buffer, const char *text);

/* In place, with + for a space. Fails with -EINVAL on a malformed escape or an escaped NUL. */
int percent_decode(char *text);

/* The part of a URL after its question mark. A name without = has an empty value. */
void query_string_format(struct buffer *buffer, const param_list *params);
int query_string_parse(const char *text, param_list *params, struct error *error);
