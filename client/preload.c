#include "client/preload.h"

#include <inttypes.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/text.h"
#include "protocol/heap_protocol.h"

#define LIBRARY_NAME "libperfconv-heap.so"

/* Leaves room for the name in a socket's address. */
#define LONGEST_FOLDER 70

/* Beside this program in a build, and in ../lib once installed. */
static char *find_library(void)
{
    static const char *const folders[] = {"", "../lib/"};
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    char *found = NULL;

    for (size_t i = 0; self && !found && i < ARRAY_SIZE(folders); i++) {
        AUTO_FREE char *path =
            xasprintf("%.*s%s" LIBRARY_NAME, (int)(text_base_name(self) - self), self, folders[i]);

        found = realpath(path, NULL);
    }
    return found;
}

/* Not in a private folder, as the command's children may change their user. */
static char *choose_socket(void)
{
    const char *folder = getenv("TMPDIR");
    uint64_t number = (uint64_t)getpid();

    if (!folder || folder[0] != '/' || strlen(folder) > LONGEST_FOLDER)
        folder = "/tmp";
    (void)!getrandom(&number, sizeof(number), GRND_NONBLOCK);
    return xasprintf("%s/perfconv-%016" PRIx64 HEAP_SOCKET_SUFFIX, folder, number);
}

int preload_prepare(const param_list *options, struct preload *ret, struct error *error)
{
    const char *given = params_get(options, "heap-interval"), *others = getenv("LD_PRELOAD");
    uint64_t interval = HEAP_DEFAULT_INTERVAL;

    if (!given && !params_get(options, "heap"))
        return 0;
    if (given && (parse_size(given, &interval) < 0 || interval < 1 || interval > HEAP_MAX_INTERVAL))
        return error_set(error, -EINVAL, "--heap-interval takes a size from 1 to 1G, such as 64K, not '%s'",
                         given);
    if (params_get(options, "pid") || params_get(options, "unit") || params_get(options, "cgroup"))
        return error_set(error, -EINVAL,
                         "--heap needs a command, not what runs already: the library has to be loaded as a "
                         "program starts");

    AUTO_FREE char *library = find_library();
    if (!library)
        return error_set(error, -ENOENT,
                         "cannot find " LIBRARY_NAME "; it must be beside perfconvctl, or in ../lib");
    if (strpbrk(library, " :"))
        return error_set(error, -ENOEXEC,
                         "cannot preload %s: the loader takes no path with a space or a colon", library);

    /* First, so that it stands in front of an allocator that is preloaded too. */
    ret->socket = choose_socket();
    vector_push(&ret->environment,
                xasprintf("LD_PRELOAD=%s%s%s", library, others ? ":" : "", others ? others : ""));
    /* Or a program that was built with AddressSanitizer refuses to start behind another library. */
    vector_push(&ret->environment,
                xasprintf("ASAN_OPTIONS=verify_asan_link_order=0:%s", getenv("ASAN_OPTIONS") ?: ""));
    vector_push(&ret->environment, xasprintf(HEAP_SOCKET_VARIABLE "=%s", ret->socket));
    vector_push(&ret->environment, xasprintf(HEAP_INTERVAL_VARIABLE "=%" PRIu64, interval));
    return 0;
}

void preload_free(struct preload *preload)
{
    if (preload->socket)
        (void)unlink(preload->socket); /* if the daemon did not get to it */
    free(preload->socket);
    string_vector_free(&preload->environment);
}
