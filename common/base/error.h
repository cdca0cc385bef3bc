/* A failure on its way to the user. Functions return a negative errno value; those that can explain it
 * also take a struct error, last, and do not log.
 *
 * Two values have a meaning of their own at the top: -EINVAL is a mistake in the request (HTTP 400, exit
 * status 2), and -ENODATA is a selection that matches nothing (HTTP 404, exit status 1). Damaged input is
 * -EBADMSG, and a limit that was passed is -E2BIG. */
#pragma once

#include <errno.h>

#include "base/macros.h"

struct error {
    char message[1024];
};

void error_format(struct error *error, const char *format, ...) PRINTF(2);

/* Sets the message and evaluates to code, which is negative: return error_set(error, -EINVAL, "..."). */
#define error_set(error, code, ...)       \
    ({                                    \
        int code_ = (code);               \
        error_format(error, __VA_ARGS__); \
        code_;                            \
    })

/* Puts "CONTEXT: " before the message that is there. */
void error_prefix(struct error *error, const char *format, ...) PRINTF(2);

/* -errno after a failed call, in a form that analysers know to be negative. */
static inline int negative_errno(void)
{
    int code = -errno;

    return code < 0 ? code : -EIO;
}
