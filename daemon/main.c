/* perfconvd: samples, stores and serves. docs/architecture.md is the map. */
#include <malloc.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/mapped_file.h"
#include "host/opener.h"
#include "manager.h"
#include "supervisor.h"

enum {
    EXIT_USAGE = 2
};

static void prepare_process(void)
{
    struct rlimit limit;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    mapped_file_survive_truncation();

    /* Left to itself, malloc keeps large blocks that were freed, and an arena for every query's thread. */
    mallopt(M_MMAP_THRESHOLD, 256 * KIB);
    mallopt(M_ARENA_MAX, 4);

    /* Every mapped binary takes a descriptor, and so does every event on every CPU. */
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        (void)setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* A private daemon has only its caller's privilege, so there is none to keep apart. */
static int run(int argc, char **argv, struct config *config, struct error *error)
{
    prepare_process();
    if (!config->is_private)
        return supervisor_run(argc, argv, config, error);
    log_setup("perfconvd", LOG_LEVEL_WARNING);

    int r = config->import || config->no_collect ? 0 : opener_start(error);
    return r < 0 ? r : manager_run(config, error);
}

int main(int argc, char **argv)
{
    CLEANUP(config_free) struct config config = {0};
    struct error error;

    log_setup("perfconvd", LOG_LEVEL_INFO);
    int r = config_load(argc, argv, &config, &error);
    if (r > 0)
        r = run(argc, argv, &config, &error);
    if (r >= 0)
        return r;
    log_error("%s", error.message);
    return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}
