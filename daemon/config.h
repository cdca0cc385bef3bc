/* The daemon's settings, from its defaults, then the config file, then the command line. One table defines
 * the options, the keys of the same names, and --help. */
#pragma once

#include "base/params.h"
#include "fleet/endpoint.h"
#include "kubernetes/settings.h"
#include "serve/scrape.h"
#include "upkeep/store_limits.h"

struct config {
    char *config_file;
    char *store, *socket;
    char *backend;
    uint64_t frequency;
    string_vector events;
    bool off_cpu;
    unsigned runtimes; /* the bit 1 << kind for each enum code_kind */
    u32_vector pids;
    string_vector cgroups;
    bool is_resumed;      /* not a setting: this is not the first child, so targets may have gone */
    bool store_is_proven; /* nor this: an earlier child has sampled into it */
    bool no_collect;
    bool no_heap;
    uint64_t heap_rate;
    char *heap_socket; /* NULL if there is to be none */
    struct store_limits limits;
    param_list labels; /* without host */
    char *host;
    char *debuginfod;
    struct kubernetes_settings kubernetes;
    struct scrape_settings listen;
    struct endpoint clickhouse, pyroscope, otlp;
    char *pyroscope_tenant_file, *pyroscope_tenant;
    char *tls_ca;
    int64_t ship_window;

    /* See protocol/private_daemon.h. */
    bool is_private;
    char *title;
    uint64_t command;
    bool import;
    char *symfs, *convert;
};

/* Returns 1 if there is a daemon to run, 0 after answering --help or --version, or a negative errno value:
 * -EINVAL for a mistake. Free the result in any case. */
int config_load(int argc, char **argv, struct config *ret, struct error *error);
void config_free(struct config *config);
