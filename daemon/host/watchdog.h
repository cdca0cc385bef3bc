/* A page that the child writes and its parent reads: whether the child's loop still turns, and which files
 * its threads are parsing. If it dies or hangs in one, the parent sets that file aside. Without a parent,
 * the child's calls do nothing. */
#pragma once

#include "base/macros.h"

enum watchdog_thread {
    WATCHDOG_UNWINDER,
    WATCHDOG_NAMER,
    WATCHDOG_LATE_NAMER,
    WATCHDOG_THREADS
};

/* Tells this file, as it is now, from any other. Never 0. */
uint64_t watchdog_file_identity(int fd);

/* For the child. An identity of 0 says that the thread is between files. */
void watchdog_beat(void);
void watchdog_parsing(enum watchdog_thread thread, uint64_t identity);

/* Samples that were lost while the store could not be written. The count passes from child to child. */
void watchdog_note_losses(uint64_t count);
uint64_t watchdog_losses(void);

/* For the parent. Call this one before each fork, to give the child a fresh page. */
void watchdog_begin(void);

struct watchdog_reading {
    uint64_t beats;
    uint64_t files[WATCHDOG_THREADS], changes[WATCHDOG_THREADS];
};

struct watchdog_reading watchdog_read(void);

/* After a crash: counts it against the files being parsed. One that was surely to blame is set aside at
 * once, any other the second time. Returns how many were set aside. */
unsigned watchdog_blame(bool surely);

/* Passes on the result of opening a file, or closes it and returns -EKEYREJECTED if it is set aside. */
int watchdog_screen(int fd);
