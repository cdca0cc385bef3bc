#include "binary/binary.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "binary/name_table.h"
#include "host/watchdog.h"

/* How long ago the sample may have been taken that causes a binary to be loaded. */
#define LONGEST_WAIT_IN_RING (5 * SECOND)

struct binary *binary_create(const char *path, enum address_kind address_kind, enum problem problem)
{
    static _Atomic uint32_t last_serial;
    struct binary *binary = NEW(struct binary);

    binary->references = 1;
    while (binary->serial == 0)
        binary->serial = ++last_serial;
    binary->path = xstrdup(path);
    binary->address_kind = address_kind;
    binary->problem = problem;
    binary->fd = -1;
    binary->loaded = true;
    return binary;
}

struct binary *binary_of_file(const char *path, int fd)
{
    struct binary *binary = binary_create(path, ADDRESS_FILE_OFFSET, PROBLEM_FILE_UNAVAILABLE);

    binary->fd = MAX(fd, -1);
    binary->loaded = fd < 0;
    binary->file_identity = fd < 0 ? 0 : watchdog_file_identity(fd);
    return binary;
}

struct binary *binary_of_build_id(const char *path, const char *build_id)
{
    struct binary *binary = binary_create(path, ADDRESS_VIRTUAL, PROBLEM_FILE_UNAVAILABLE);

    text_copy(binary->build_id, sizeof(binary->build_id), build_id);
    return binary;
}

struct binary *binary_of_finder(const char *path, struct binary_finder *finder)
{
    struct binary *binary = binary_of_file(path, -1);

    binary->finder = finder;
    binary->loaded = false;
    return binary;
}

static bool has_changed(const struct binary *binary)
{
    return !binary->is_copy && watchdog_file_identity(binary->fd) != binary->file_identity;
}

/* A change from before the first sample is harmless: whoever still maps the file runs what it has now. */
static bool has_changed_lately(const struct binary *binary)
{
    struct stat status;

    return has_changed(binary) && fstat(binary->fd, &status) == 0 &&
           status.st_ctim.tv_sec >= (clock_wall() - LONGEST_WAIT_IN_RING) / SECOND;
}

void binary_load(struct binary *binary)
{
    if (binary->loaded)
        return;
    binary->loaded = true;
    if (binary->finder)
        binary->fd = binary->finder->find(binary->finder, binary);
    else if (binary->fd >= 0 && has_changed_lately(binary))
        closep(&binary->fd);
    if (binary->fd < 0)
        return;
    if (!binary->is_copy)
        binary->file_identity = watchdog_file_identity(binary->fd);
    watchdog_parsing(WATCHDOG_UNWINDER, binary->file_identity);
    binary->image = image_open(binary->fd);
    watchdog_parsing(WATCHDOG_UNWINDER, 0);
    if (!binary->image) {
        binary->problem = PROBLEM_FILE_MALFORMED;
        closep(&binary->fd);
        return;
    }
    binary->address_kind = ADDRESS_VIRTUAL;
    binary->fingerprint = binary->image->fingerprint;
    text_copy(binary->build_id, sizeof(binary->build_id), binary->image->build_id);
}

bool binary_is_intact(const struct binary *binary)
{
    if (!has_changed(binary))
        return true;

    struct image *now = image_open(binary->fd);
    bool is_same =
        now && now->fingerprint == binary->fingerprint && text_equal(now->build_id, binary->build_id);

    image_close(now);
    return is_same;
}

struct binary *binary_hold(struct binary *binary)
{
    atomic_fetch_add_explicit(&binary->references, 1, memory_order_relaxed);
    return binary;
}

void binary_release(struct binary *binary)
{
    if (!binary || atomic_fetch_sub(&binary->references, 1) > 1)
        return;
    name_table_destroy(binary->names);
    image_close(binary->image);
    closep(&binary->fd);
    free(binary->path);
    free(binary);
}

struct frame frame_hold(const struct frame *frame, struct arena *labels)
{
    struct frame held = *frame;

    binary_hold(held.binary);
    for (const struct code_label **link = &held.label; *link;) {
        struct code_label *label = ARENA_NEW(labels, struct code_label);

        *label = **link;
        if (label->name)
            label->name = arena_copy(labels, label->name, strlen(label->name));
        if (label->file)
            label->file = arena_copy(labels, label->file, strlen(label->file));
        *link = label;
        link = &label->inlined_into;
    }
    return held;
}
