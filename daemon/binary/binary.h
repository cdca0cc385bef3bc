/* Something that holds code: a file, the kernel, or a process's generated code. It is shared by the thread
 * that resolves and the one that names, and is freed by whichever lets go last. */
#pragma once

#include <stdatomic.h>

#include "base/arena.h"
#include "binary/image.h"
#include "model/frame.h"

struct binary;

/* Puts off the search for a file until it is needed. find() returns a descriptor, or a negative number. */
struct binary_finder {
    int (*find)(struct binary_finder *finder, struct binary *binary);
};

/* What is known of the program that generated some code. */
enum generator {
    GENERATOR_UNKNOWN,
    GENERATOR_V8,      /* its functions always link their frames by the frame pointer */
    GENERATOR_CORECLR, /* so do those of its functions that call others */
    GENERATOR_HOTSPOT, /* its compiled methods do so only with -XX:+PreserveFramePointer */
};

static inline bool generator_links_callers(enum generator generator)
{
    return generator == GENERATOR_V8 || generator == GENERATOR_CORECLR;
}

/* Once a frame refers to a binary, only its atomic fields change. */
struct binary {
    atomic_uint references;
    uint32_t serial; /* never 0, and not used again for years */
    char *path;
    char build_id[2 * LONGEST_BUILD_ID + 1];
    uint64_t fingerprint; /* binaries equal in this, build ID and path are stored as one */
    enum address_kind address_kind;
    bool kernel;
    bool generated;       /* it stands for a process's anonymous executable memory */
    enum problem problem; /* why an address has no name, if it has no image or table to look in */

    int fd;                       /* or -1 */
    uint64_t file_identity;       /* of the file as it was found; see watchdog.h */
    bool is_copy;                 /* fd is a private copy, which cannot change */
    struct binary_finder *finder; /* or NULL */
    bool loaded;
    struct image *image;        /* NULL until loaded, and if that failed */
    struct name_table *names;   /* the kernel's own symbols */
    _Atomic uint32_t last_pid;  /* a process that maps it, in whose root to look for debug files */
    atomic_uint mappings;       /* how many it has; those that a fork shares count once */
    atomic_bool is_interpreter; /* the frames of its language are read from memory */
    atomic_bool retired;        /* no more frames will refer to it */

    _Atomic enum generator generator; /* that made this code, or that this file holds */
    atomic_bool was_seen_linking;     /* generated frames have shown that they set the frame pointer */
};

/* A binary without a file, and one reference to it. */
struct binary *binary_create(const char *path, enum address_kind address_kind, enum problem problem);

/* Takes over fd, which may be negative if the file could not be opened. Nothing is read yet. */
struct binary *binary_of_file(const char *path, int fd);

/* Stands for a file that is gone, whose frames have its virtual addresses. build_id is in hex. */
struct binary *binary_of_build_id(const char *path, const char *build_id);

/* Keeps finder until it is loaded. */
struct binary *binary_of_finder(const char *path, struct binary_finder *finder);

/* Reads the file's headers, once, which settles its identity and the kind of its addresses. */
void binary_load(struct binary *binary);

/* Of a loaded file: whether it still has the contents that its frames were taken from. */
bool binary_is_intact(const struct binary *binary);

struct binary *binary_hold(struct binary *binary);
void binary_release(struct binary *binary);

/* A frame to keep: its binary is held, for the caller to release, and its label copied to the arena. */
struct frame frame_hold(const struct frame *frame, struct arena *labels);
