/* A relay stands for a remote file that is still being written. It is a socket to a thread of the opener,
 * which does the reading. Closing it closes the file. */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "base/macros.h"

/* In the opener. Takes over fd, which may be an error, and gives it back unless it is a remote file. */
int relay_if_remote(int fd);

bool is_relay(int fd);

/* As fstat() and pread(). They return -1 if the answer takes too long, and at once until it has come. */
int relay_stat(int relay, struct stat *ret);
ssize_t relay_read(int relay, void *data, size_t size, off_t offset);
