/* The TCP listener of --listen, which serves pprof and metrics, and nothing else. */
#pragma once

#include <netinet/in.h>

#include "serve/server.h"

/* Zeroed, it is off. */
struct scrape_settings {
    char *address; /* as it was given */
    char *token_file;

    char *token; /* or NULL */
    union socket_address {
        struct sockaddr any;
        struct sockaddr_in ipv4;
        struct sockaddr_in6 ipv6;
    } socket;
};

/* False if it is not ADDR:PORT. */
bool scrape_settings_set_address(struct scrape_settings *settings, const char *address);

/* Reads the token, without which the address must be on loopback. Fails with -EINVAL. */
int scrape_settings_load(struct scrape_settings *settings, struct error *error);
void scrape_settings_free(struct scrape_settings *settings);

/* Returns a listening descriptor. */
int scrape_listen(const struct scrape_settings *settings, struct error *error);

/* As server_create(). Keeps settings. */
int scrape_server_create(struct event_base *base, int listener, const struct service *service,
                         const struct scrape_settings *settings, struct server **ret, struct error *error);
