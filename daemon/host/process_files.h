/* Opening files on behalf of other processes. Their owners choose the paths, so each file is first held
 * without being opened, and opened only once it has proved to be a regular file. */
#pragma once

#include "host/host.h"
#include "model/record.h"

/* /proc/PID/NAME */
int process_open(uint32_t pid, const char *name, int flags);

/* Takes a line of /proc/PID/maps, which ret then points into. False if the line is cut short. */
bool process_parse_mapping(char *line, struct mmap_record *ret);

/* These give O_PATH descriptors, or a negative number. Symbolic links cannot lead out of root. */
int path_hold_in_root(int root, const char *path);
int process_hold_mapping(const struct mapped_file *file);

/* Opens a held file for reading, if it is a regular one. */
int path_open_held(int held);

/* The ELF file whose code a process has mapped at an address. origin is where that mapping would have the
 * file's first byte. */
int process_open_code_at(uint32_t pid, uint64_t address, uint64_t *origin);

/* See host.h. */
int process_open_mapping(const struct mapped_file *file);
int process_open_debug_file(uint32_t pid, const char *path);
