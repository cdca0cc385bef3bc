#include "tests/fuzz/harness.h"

#include <assert.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/memory.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* libFuzzer's own limit is in wall time, which on a busy machine says little. SIGUSR1 asks it to finish. */
static void stop_after_cpu_time(long seconds)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
    timer_t timer;

    if (timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer) < 0 ||
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, NULL) < 0)
        abort();
}

int LLVMFuzzerInitialize(int *argc, char ***argv) /* NOLINT(readability-non-const-parameter) */
{
    const char *seconds = getenv("FUZZ_SECONDS");

    (void)argc;
    log_setup((*argv)[0], LOG_LEVEL_ERROR);
    if (seconds)
        stop_after_cpu_time(strtol(seconds, NULL, 10));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_one(reader_of(data, size));
    return 0;
}

int fuzz_file(struct reader contents)
{
    static int fd = -1;
    size_t size = reader_left(&contents);

    if (fd < 0)
        fd = memfd_create("input", MFD_CLOEXEC);
    if (pwrite(fd, reader_bytes(&contents, size), size, 0) < 0 || ftruncate(fd, (off_t)size) < 0 ||
        lseek(fd, 0, SEEK_SET) < 0)
        abort();
    return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

char *fuzz_text(struct reader *input)
{
    size_t size = reader_left(input);

    return size > 0 ? xstrndup(reader_bytes(input, size), size) : xstrdup("");
}

void fuzz_touch(const char *text)
{
    volatile size_t length = text ? strlen(text) : 0;

    (void)length;
}

int fuzz_explained(int r, struct error *error)
{
    assert(r >= 0 || error->message[0] != '\0');
    error->message[0] = '\0';
    return r;
}
