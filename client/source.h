/* The daemon that a command talks to: a running one, or a private one that lives as long as the source. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "client/command.h"
#include "client/http.h"

#define DEFAULT_STORE "./perfconv.store"

struct source {
    const char *socket_path; /* of a running daemon; else NULL, and the rest is set */
    const char *store;       /* NULL if it is a scratch store */
    pid_t daemon;
    int socket_file; /* O_PATH: the socket has no name */
    int lifeline;
};

#define SOURCE_EMPTY ((struct source){.socket_file = -1, .lifeline = -1})

/* For reading commands: follows --store, --socket, PERFCONV_SOCKET and the defaults. */
int source_open(struct source *source, const struct arguments *arguments, struct error *error);

/* Starts perfconvd --private --store STORE OPTIONS..., as protocol/private_daemon.h describes. options ends
 * with NULL. */
int source_start(struct source *source, const char *store, const char *const *options, struct error *error);
int source_start_with_input(struct source *source, const char *store, const char *const *options, int input,
                            struct error *error);

/* Waits for a private daemon to store what it has. If it failed and has said why, the message is empty. */
int source_stop(struct source *source, struct error *error);
void source_close(struct source *source);

/* Returns a new connection to the daemon. Any thread may call it. */
int source_connect(const struct source *source, struct error *error);

/* Like http_exchange(). */
int source_request(struct source *source, const struct request *request, struct response *response,
                   struct error *error);

/* A whole exchange whose reply is JSON. If the user asked for it, say so with report, which names the source
 * and prints the notes. */
int source_get_json(struct source *source, const struct request *request, bool report, json_t **ret,
                    struct error *error);

/* Tells the user, on stderr, what was read and what the daemon noted. */
void source_report(const struct source *source, const struct response *response);
