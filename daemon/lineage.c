#include "lineage.h"

#include <errno.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash_map.h"
#include "base/log.h"
#include "collect/procfs.h"
#include "host/host.h"

#define MAX_MEMBERS (256 * KIB)

/* Those that have ended are dropped once the list has doubled, and grown by this many. */
#define PRUNING_STEP 1024

struct member {
    uint32_t pid, root; /* the root as it was given, which may be one of its threads */
    bool is_root;
    int64_t since; /* after boot; a process that began later only has the same number */
};

/* A child may be killed at any moment, which at worst leaves a member in the list twice. */
static struct {
    _Atomic size_t count;
    struct member members[MAX_MEMBERS];
} * list;

static struct hash_map wanted_roots; /* by this child */
static struct hash_map roots_by_pid; /* of their members */

void lineage_share(void)
{
    list =
        mmap(NULL, sizeof(*list), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (list == MAP_FAILED)
        list = NULL;
}

static size_t member_count(void)
{
    return list ? MIN(list->count, MAX_MEMBERS) : 0;
}

static bool is_alive(struct member member)
{
    struct process_stat stat;

    return procfs_stat(member.pid, &stat) && stat.start_time <= member.since && procfs_is_running(member.pid);
}

static const struct member *find_root(uint32_t root)
{
    for (size_t i = 0; i < member_count(); i++)
        if (list->members[i].is_root && list->members[i].root == root)
            return &list->members[i];
    return NULL;
}

static void add(struct member member)
{
    size_t count = member_count();

    if (count == MAX_MEMBERS)
        return;
    list->members[count] = member;
    list->count = count + 1;
    hash_map_put(&roots_by_pid, member.pid)->number = member.root;
}

/* A root that is still asked for stays, to tell since when its descendants count. */
static void prune(void)
{
    size_t kept = 0;

    hash_map_free(&roots_by_pid);
    for (size_t i = 0; i < member_count(); i++) {
        struct member member = list->members[i];
        bool lives = is_alive(member), is_wanted = hash_map_find(&wanted_roots, member.root);

        if (lives || (member.is_root && is_wanted))
            list->members[kept++] = member;
        if (lives && is_wanted)
            hash_map_put(&roots_by_pid, member.pid)->number = member.root;
    }
    list->count = kept;
}

/* Those that were born between two children, or whose records were lost. */
static void add_unseen_descendants(void)
{
    CLEANUP(u32_vector_free) u32_vector pids = {0};
    struct process_stat stat;

    procfs_list_processes(&pids);
    for (size_t known = 0; known < roots_by_pid.count;) {
        known = roots_by_pid.count;
        VECTOR_FOREACH(pid, &pids) {
            if (hash_map_find(&roots_by_pid, *pid) || !procfs_stat(*pid, &stat))
                continue;

            const struct hash_entry *parent = hash_map_find(&roots_by_pid, stat.parent_pid);
            const struct member *root = parent ? find_root((uint32_t)parent->number) : NULL;
            if (root && stat.start_time > root->since)
                add((struct member){*pid, root->root, .since = stat.start_time});
        }
    }
}

/* One may have become another user's, and must not keep the daemon from starting. */
static bool may_be_sampled(uint32_t pid)
{
    AUTO_CLOSE int maps = host_open_maps(pid);

    return maps != -EACCES && maps != -EPERM;
}

static void replace_ended_roots(struct config *config)
{
    CLEANUP(u32_vector_free) u32_vector given = config->pids;

    config->pids = (u32_vector){0};
    VECTOR_FOREACH(pid, &given) {
        const struct member *root = find_root(*pid);

        if (root && is_alive(*root)) {
            vector_push(&config->pids, root->pid);
            continue;
        }
        log_warning("pid %" PRIu32 " is gone, and no longer sampled", *pid);
        HASH_MAP_FOREACH(entry, &roots_by_pid)
            if (entry->number == *pid && may_be_sampled((uint32_t)entry->key))
                vector_push(&config->pids, (uint32_t)entry->key);
    }
    config->no_collect |= config->pids.count + config->cgroups.count == 0;
}

void lineage_resume(struct config *config)
{
    if (!list || config->no_collect || config->pids.count == 0)
        return;
    VECTOR_FOREACH(pid, &config->pids) {
        uint32_t process = procfs_process_of(*pid);

        hash_map_put(&wanted_roots, *pid);
        if (process > 0 && !find_root(*pid))
            add((struct member){process, *pid, true, procfs_now()});
    }
    prune();
    if (config->is_resumed)
        replace_ended_roots(config);
}

void lineage_add_descendants(u32_vector *pids)
{
    CLEANUP(hash_map_free) struct hash_map present = {0};

    if (roots_by_pid.count == 0)
        return;
    add_unseen_descendants();
    VECTOR_FOREACH(pid, pids)
        hash_map_put(&present, *pid);
    HASH_MAP_FOREACH(entry, &roots_by_pid)
        if (!hash_map_find(&present, entry->key) && may_be_sampled((uint32_t)entry->key))
            vector_push(pids, (uint32_t)entry->key);
}

void lineage_add_existing(u32_vector *pids)
{
    CLEANUP(u32_vector_free) u32_vector all = {0};
    CLEANUP(hash_map_free) struct hash_map parents = {0};
    struct process_stat stat;

    if (pids->count == 0)
        return;
    procfs_list_processes(&all);
    VECTOR_FOREACH(pid, &all)
        if (*pid != (uint32_t)getppid() && procfs_stat(*pid, &stat))
            hash_map_put(&parents, *pid)->number = stat.parent_pid;
    VECTOR_FOREACH(pid, pids)
        hash_map_remove(&parents, *pid);
    for (size_t next = 0; next < pids->count; next++)
        HASH_MAP_FOREACH(entry, &parents)
            if (entry->number == pids->items[next] && may_be_sampled((uint32_t)entry->key))
                vector_push(pids, (uint32_t)entry->key);
}

void lineage_apply(const struct record *record)
{
    if (record->type != RECORD_FORK || record->pid == record->fork.parent_pid || roots_by_pid.count == 0)
        return;

    const struct hash_entry *parent = hash_map_find(&roots_by_pid, record->fork.parent_pid);
    if (parent)
        add((struct member){record->pid, (uint32_t)parent->number,
                            .since = record->time + clock_time_asleep()});
    else
        hash_map_remove(&roots_by_pid, record->pid);
}

void lineage_tick(void)
{
    static size_t count_after_pruning;

    if (member_count() < MIN(2 * count_after_pruning + PRUNING_STEP, MAX_MEMBERS))
        return;
    prune();
    count_after_pruning = member_count();
}
