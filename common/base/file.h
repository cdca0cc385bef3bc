/* Descriptors. Functions return 0 or a negative errno value, and retry when interrupted. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Closes *fd unless it is negative, and sets it to -1. Keeps errno. */
void closep(int *fd);

#define AUTO_CLOSE CLEANUP(closep)

/* Moves a descriptor out of a variable, so that the variable's cleanup leaves it open. */
static inline int take_fd(int *variable)
{
    int fd = *variable;

    *variable = -1;
    return fd;
}

/* Appends all that is left to read, or fails with -E2BIG once that is more than limit bytes. */
int file_read_all(int fd, size_t limit, struct buffer *contents);
int file_read_path(const char *path, size_t limit, struct buffer *contents);

/* The first line of a small file, such as a sysctl, without its line break. */
int file_read_line(const char *path, char *line, size_t size);

int file_write_all(int fd, const void *data, size_t size);

/* Creates a folder with this mode, and its missing parents with 0755. It may exist. */
int file_make_folder(const char *path, unsigned mode);

/* TMPDIR if that is an absolute path, else /tmp. */
const char *file_scratch_folder(void);

/* A new folder in TMPDIR that only the caller can enter. Free its path. */
int file_make_temporary_folder(char **ret, struct error *error);

/* For a file that is to replace another, if that exists, and as far as the caller may. */
void file_take_owner_and_mode(int fd, const char *replaced);
