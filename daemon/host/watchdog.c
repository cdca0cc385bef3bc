#include "host/watchdog.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/hash_map.h"

#define STRIKES_TO_SET_ASIDE 2
#define MAX_SUSPECTS 4096

/* Each counter has one writer. Relaxed order is enough: the parent acts only on what stays unchanged. */
static struct watchdog_page {
    _Atomic uint64_t beats, losses;
    struct {
        _Alignas(64) _Atomic uint64_t file, changes;
    } threads[WATCHDOG_THREADS];
} * page;

static struct hash_map strikes; /* the parent's, by identity */

static void count(_Atomic uint64_t *counter)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + 1,
                          memory_order_relaxed);
}

uint64_t watchdog_file_identity(int fd)
{
    struct stat status = {0};

    (void)fstat(fd, &status);
    uint64_t facts[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
                        (uint64_t)status.st_mtim.tv_sec, (uint64_t)status.st_mtim.tv_nsec};
    return hash_bytes(facts, sizeof(facts), 0) | 1;
}

void watchdog_beat(void)
{
    if (page)
        count(&page->beats);
}

void watchdog_parsing(enum watchdog_thread thread, uint64_t identity)
{
    if (!page)
        return;
    atomic_store_explicit(&page->threads[thread].file, identity, memory_order_relaxed);
    count(&page->threads[thread].changes);
}

void watchdog_note_losses(uint64_t count)
{
    if (page)
        page->losses = count;
}

uint64_t watchdog_losses(void)
{
    return page ? page->losses : 0;
}

void watchdog_begin(void)
{
    uint64_t losses = watchdog_losses();

    if (page)
        munmap(page, sizeof(*page));
    page = mmap(NULL, sizeof(*page), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        page = NULL;
    watchdog_note_losses(losses);
}

struct watchdog_reading watchdog_read(void)
{
    static uint64_t readings; /* without a page, the child is taken to be well */
    struct watchdog_reading reading = {.beats = page ? page->beats : ++readings};

    for (size_t thread = 0; page && thread < WATCHDOG_THREADS; thread++) {
        reading.files[thread] = page->threads[thread].file;
        reading.changes[thread] = page->threads[thread].changes;
    }
    return reading;
}

unsigned watchdog_blame(bool surely)
{
    struct watchdog_reading reading = watchdog_read();
    size_t suspects = 0;
    unsigned set_aside = 0;

    for (size_t thread = 0; thread < WATCHDOG_THREADS; thread++)
        suspects += reading.files[thread] != 0;
    for (size_t thread = 0; thread < WATCHDOG_THREADS && strikes.count < MAX_SUSPECTS; thread++)
        if (reading.files[thread]) {
            uint64_t *total = &hash_map_put(&strikes, reading.files[thread])->number;

            *total += surely && suspects == 1 ? STRIKES_TO_SET_ASIDE : 1;
            set_aside += *total >= STRIKES_TO_SET_ASIDE;
        }
    return set_aside;
}

int watchdog_screen(int fd)
{
    const struct hash_entry *entry =
        fd >= 0 && strikes.count > 0 ? hash_map_find(&strikes, watchdog_file_identity(fd)) : NULL;

    if (!entry || entry->number < STRIKES_TO_SET_ASIDE)
        return fd;
    close(fd);
    return -EKEYREJECTED;
}
