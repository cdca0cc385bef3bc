/* A page that the child writes and its parent reads: whether the child's loop still turns, and which files
 * its threads are parsing. If it dies or hangs in one, the parent sets that file aside. Without a parent,
 * the child's calls do nothing. */
#pragma once

#include "base/macros.h"

enum vigil_post {
    VIGIL_UNWINDER,
    VIGIL_NAMER,
    VIGIL_POSTS
};

/* Tells this file, as it is now, from any other. Never 0. */
uint64_t vigil_file_identity(int fd);

/* For the child. An identity of 0 says that the thread is between files. */
void vigil_beat(void);
void vigil_parsing(enum vigil_post post, uint64_t identity);

/* For the parent. Begin before each fork. */
void vigil_begin(void);

struct vigil_reading {
    uint64_t beats;
    uint64_t files[VIGIL_POSTS], changes[VIGIL_POSTS];
};

struct vigil_reading vigil_read(void);

/* After a crash: counts it against the files being parsed. One that was surely to blame is set aside at
 * once, any other the second time. Returns how many were set aside. */
unsigned vigil_blame(bool surely);

/* Passes on the result of opening a file, or closes it and returns -EKEYREJECTED if it is set aside. */
int vigil_screen(int fd);
