/* A server to talk to, and what proves to it who is calling. Its files are read once, with the
 * configuration, so they may be readable by root alone. */
#pragma once

#include "base/error.h"

/* A zeroed endpoint is one that was not configured. */
struct endpoint {
    char *url;              /* holds no secret once it is loaded, and may be shown */
    char *credentials_file; /* one line: USER:PASSWORD, or a bearer token; may be NULL */

    char *secret;        /* the password or the token, or NULL */
    char *authorization; /* the value of that header, or NULL */
    char *certificates;  /* PEM, trusted instead of the system's; or NULL */
};

/* Takes slashes off the end. Returns NULL, or what was expected instead. */
const char *endpoint_check_url(char *url);

/* Reads the files. option names the URL in messages, which never quote a file's contents. ca_file may be
 * NULL. Fails with -EINVAL. */
int endpoint_load(struct endpoint *endpoint, const char *option, const char *ca_file, struct error *error);
struct endpoint endpoint_copy(const struct endpoint *endpoint);
void endpoint_free(struct endpoint *endpoint);

/* For a token that is replaced from time to time. A failure leaves the old one. */
int endpoint_reload_credentials(struct endpoint *endpoint, struct error *error);

/* The one line of a file of secrets, to be freed. Fails with -EINVAL. */
int endpoint_read_secret(const char *path, char **ret, struct error *error);

/* Overwrites the endpoint's secrets wherever text, which came from the server, repeats them. */
void endpoint_redact(const struct endpoint *endpoint, char *text);
