#include "base/log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"

static const char *program_name = "perfconv";
static enum log_level threshold = LOG_LEVEL_INFO;
static bool to_journal;

static bool stderr_is_journal(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    char expected[48];

    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    snprintf(expected, sizeof(expected), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return text_equal(stream, expected);
}

void log_setup(const char *program, enum log_level level)
{
    program_name = program;
    threshold = level;
    to_journal = stderr_is_journal();
}

void log_write(enum log_level level, const char *format, ...)
{
    int saved_errno = errno;
    char message[2048];
    va_list arguments;

    if (level > threshold)
        return;
    va_start(arguments, format);
    vsnprintf(message, sizeof(message), format, arguments);
    va_end(arguments);
    text_make_printable(message);

    if (to_journal)
        fprintf(stderr, "<%d>%s\n", level, message);
    else
        fprintf(stderr, "%s: %s%s\n", program_name, level == LOG_LEVEL_WARNING ? "warning: " : "", message);
    errno = saved_errno;
}
