#include "child.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "host/channel.h"
#include "host/interpreter/attach.h"
#include "host/memory_server.h"
#include "host/opener.h"
#include "host/sandbox.h"
#include "lineage.h"
#include "manager.h"

static int make_store(const struct config *config, struct error *error)
{
    int r = file_make_folder(config->store, 0700);

    /* What is only served may be a single segment, and the catalog will tell if it is nothing. */
    if (r < 0 && !config->no_collect)
        return error_set(error, r == -EINVAL ? -EIO : r, "cannot create the store %s: %s", config->store,
                         strerror(-r));
    return 0;
}

int child_run(struct config *config, int channel, struct error *error)
{
    struct stat store = {0};
    sigset_t stops;

    /* The loop unblocks these once it can take them. */
    sigemptyset(&stops);
    sigaddset(&stops, SIGTERM);
    sigaddset(&stops, SIGINT);
    signal(SIGHUP, SIG_IGN);
    sigprocmask(SIG_SETMASK, &stops, NULL);

    /* Nothing that the parent holds may come along. */
    if (channel > STDERR_FILENO + 1)
        close_range(STDERR_FILENO + 1, (unsigned)channel - 1, 0);
    close_range((unsigned)channel + 1, ~0U, 0);
    channel_use(channel);

    interpreter_allow(config->runtimes);
    virtual_machines_allow(config->runtimes);

    int r = make_store(config, error);
    if (r == 0 && !config->no_collect)
        r = opener_start(error);
    if (r < 0)
        return r;
    lineage_resume(config);

    bool found = stat(config->store, &store) == 0;
    r = sandbox_enter(store.st_uid, store.st_gid, error);
    if (r < 0)
        return r;
    if (found && access(config->store, F_OK) < 0)
        return error_set(
            error, -EACCES,
            "cannot reach the store %s: %m. The daemon works as the store's owner, without root's "
            "powers; give the store to the owner of the folders above it",
            config->store);
    return manager_run(config, error);
}
