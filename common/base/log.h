/* Messages on stderr, one line each, safe for a terminal whatever bytes they quote. Under systemd they
 * carry the journal's priority prefix. */
#pragma once

#include "base/macros.h"

enum log_level {
    LOG_LEVEL_ERROR = 3,
    LOG_LEVEL_WARNING = 4,
    LOG_LEVEL_INFO = 6,
};

/* Call before starting threads. Messages less urgent than level are dropped. */
void log_setup(const char *program, enum log_level level);

void log_write(enum log_level level, const char *format, ...) PRINTF(2);

#define log_error(...) log_write(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_write(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_write(LOG_LEVEL_INFO, __VA_ARGS__)
