/* Files that a server provides, over the network or through FUSE. The server may stop answering at any time,
 * and then every stat(), read(), close() and page fault waits with it. So the opener does not pass such
 * files on: it copies binaries into memory, and relays the reads of files that grow (relay.h). */
#pragma once

#include "base/clock.h"

/* How long the loop thread waits for a file. The rings hold at least half a second of samples. */
#define LOOP_PATIENCE (400 * MILLISECOND)

/* The file system that holds the daemon's own program is taken to be local: nothing works without it. */
void remote_files_find_own_device(void);
bool remote_files_is_own_device(uint64_t device);

/* The rest is for the opener. In any other process, no file counts as remote. */
void remote_files_begin(void);
bool file_is_remote(int fd);

/* Takes over fd, which may be an error. Gives a remote file's copy, which has its modification time, and is
 * the same for as long as the file is. Gives fd itself if it is local, or if there is no room. */
int remote_file_copy(int fd);

/* Frees the copies that nobody has open any more. */
void remote_files_sweep(void);
