/* Something that holds code: a file, the kernel, or a process's generated code. It is shared by the thread
 * that resolves and the one that names, and is freed by whichever lets go last. */
#pragma once

#include <stdatomic.h>

#include "resolve/image.h"
#include "resolve/problem.h"

/* What the addresses in a binary are. The values are stored. */
enum address_kind {
    ADDRESS_NONE = 0,        /* there are none: markers, or text without addresses */
    ADDRESS_VIRTUAL = 1,     /* ELF virtual addresses, as in the linker's map file */
    ADDRESS_FILE_OFFSET = 2, /* offsets into a file that could not be read */
    ADDRESS_RUN_TIME = 3,    /* addresses in one process: JIT code, or text from perf script */
    ADDRESS_KERNEL = 4,      /* offsets that do not reveal the kernel's layout */
};

struct binary;

/* Puts off the search for a file until it is needed. find() returns a descriptor, or a negative number. */
struct binary_finder {
    int (*find)(struct binary_finder *finder, struct binary *binary);
};

/* Once a frame refers to a binary, only its atomic fields change. */
struct binary {
    atomic_uint references;
    uint32_t serial; /* never 0, and not used again for years */
    char *path;
    char build_id[2 * BUILD_ID_MAX_SIZE + 1];
    uint64_t fingerprint; /* binaries equal in this, build ID and path are stored as one */
    enum address_kind address_kind;
    bool kernel;
    bool generated;       /* it stands for a process's anonymous executable memory */
    enum problem problem; /* why an address has no name, if it has no image or table to look in */

    int fd;                       /* or -1 */
    uint64_t file_identity;       /* of the file as it was found; see vigil.h */
    bool is_copy;                 /* fd is a private copy, which cannot change */
    struct binary_finder *finder; /* or NULL */
    bool loaded;
    struct image *image;       /* NULL until loaded, and if that failed */
    struct name_table *names;  /* the kernel's own symbols */
    _Atomic uint32_t last_pid; /* a process that maps it, in whose root to look for debug files */
    atomic_uint mappings;      /* how many there are of it */
    atomic_bool retired;       /* no more frames will refer to it */
};

/* A binary without a file, and one reference to it. */
struct binary *binary_create(const char *path, enum address_kind address_kind, enum problem problem);

/* Takes over fd, which may be negative if the file could not be opened. Nothing is read yet. */
struct binary *binary_of_file(const char *path, int fd);

/* Keeps finder until it is loaded. */
struct binary *binary_of_finder(const char *path, struct binary_finder *finder);

/* Reads the file's headers, which settles its identity and the kind of its addresses. */
void binary_load(struct binary *binary);

/* Of a loaded file: whether it still has the contents that its frames were taken from. */
bool binary_is_intact(const struct binary *binary);

struct binary *binary_hold(struct binary *binary);
void binary_release(struct binary *binary);
