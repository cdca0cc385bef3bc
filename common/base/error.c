#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_format(struct error *error, const char *format, ...)
{
    struct error formatted; /* the arguments may quote the old message */
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(formatted.message, sizeof(formatted.message), format, arguments);
    va_end(arguments);
    *error = formatted;
}

void error_prefix(struct error *error, const char *format, ...)
{
    struct error context;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(context.message, sizeof(context.message), format, arguments);
    va_end(arguments);
    error_format(error, "%s: %s", context.message, error->message);
}
