#include "collect/family_times.h"

#include "base/clock.h"

/* /proc rounds start times down to this. */
#define START_TIME_UNIT (10 * MILLISECOND)

struct family_member {
    uint32_t pid;
    struct process_stat last;  /* as last read; zeroed before that */
    struct cpu_times children; /* the part of its ended children's time that needs no counting any more */
    bool is_root;
    bool is_older; /* than the start; it then comes from a cgroup, unless it is a root */
    bool has_ended;
};

static struct family_member *find_member(const struct family_times *family, uint32_t pid)
{
    const struct hash_entry *entry = hash_map_find(&family->positions, pid);

    return entry ? &family->members.items[entry->number] : NULL;
}

void family_times_add(struct family_times *family, uint32_t pid)
{
    if (find_member(family, pid))
        return;
    hash_map_put(&family->positions, pid)->number = family->members.count;
    vector_push(&family->members, (struct family_member){.pid = pid});
}

/* Raises *counted to now, and adds the rise to *total. */
static void count_rise(struct cpu_times *counted, struct cpu_times now, struct cpu_times *total)
{
    total->user += MAX(now.user - counted->user, 0);
    total->kernel += MAX(now.kernel - counted->kernel, 0);
    *counted = (struct cpu_times){MAX(now.user, counted->user), MAX(now.kernel, counted->kernel)};
}

static void read_member(struct family_times *family, struct family_member *member)
{
    bool is_new = member->last.state == '\0';
    struct process_stat now;

    member->has_ended =
        !procfs_stat(member->pid, &now) || (!is_new && now.start_time != member->last.start_time);
    if (member->has_ended)
        return;
    if (is_new && (member->is_root || now.start_time + START_TIME_UNIT < family->start_time)) {
        member->is_older = true;
        member->children = now.children;
    } else {
        count_rise(&member->last.own, now.own, &family->total);
    }
    member->last = now;
}

/* Its whole time goes to its parent, but what was read from it must not be counted there again. */
static void hand_to_parent(const struct family_times *family, const struct family_member *member)
{
    struct family_member *parent = find_member(family, member->last.parent_pid);

    if (parent) {
        parent->children.user += member->last.own.user + member->children.user;
        parent->children.kernel += member->last.own.kernel + member->children.kernel;
    }
}

static bool drop_ended_outsiders(struct family_times *family)
{
    size_t before = family->outsiders.count, kept = 0;

    VECTOR_FOREACH(pid, &family->outsiders)
        if (clock_of_process(*pid) >= 0)
            family->outsiders.items[kept++] = *pid;
    family->outsiders.count = kept;
    return kept < before;
}

static void count_children(struct family_times *family, struct family_member *member, bool outsider_ended)
{
    struct cpu_times ignored = {0};
    struct process_stat now;

    /* The time of an outsider cannot be told from that of other children who ended at about the same time. */
    if (member->is_root && outsider_ended && procfs_stat(member->pid, &now))
        count_rise(&member->children, now.children, &ignored);
    count_rise(&member->children, member->last.children,
               member->is_older && !member->is_root ? &ignored : &family->total);
}

void family_times_read(struct family_times *family)
{
    size_t kept = 0;

    VECTOR_FOREACH(member, &family->members)
        read_member(family, member);

    /* A child may have ended after it was read, and before its parent was. */
    for (size_t i = family->members.count; i-- > 0;) {
        struct family_member *member = &family->members.items[i];

        member->has_ended |= clock_of_process(member->pid) < 0;
        if (member->has_ended)
            hand_to_parent(family, member);
    }

    bool outsider_ended = drop_ended_outsiders(family);
    VECTOR_FOREACH(member, &family->members) {
        if (member->has_ended) {
            hash_map_remove(&family->positions, member->pid);
            continue;
        }
        count_children(family, member, outsider_ended);
        hash_map_put(&family->positions, member->pid)->number = kept;
        family->members.items[kept++] = *member;
    }
    family->members.count = kept;
}

/* Grandchildren count too, since a root may adopt them. */
static void list_outsiders(struct family_times *family)
{
    CLEANUP(u32_vector_free) u32_vector pids = {0};
    CLEANUP(hash_map_free) struct hash_map parents = {0};
    struct process_stat stat;

    procfs_list_processes(&pids);
    VECTOR_FOREACH(pid, &pids)
        if (!find_member(family, *pid) && procfs_stat(*pid, &stat))
            hash_map_put(&parents, *pid)->number = stat.parent_pid;
    HASH_MAP_FOREACH(entry, &parents) {
        const struct hash_entry *oldest = entry;

        for (size_t depth = 0; depth < parents.count && hash_map_find(&parents, oldest->number); depth++)
            oldest = hash_map_find(&parents, oldest->number);
        if (find_member(family, (uint32_t)oldest->number))
            vector_push(&family->outsiders, (uint32_t)entry->key);
    }
}

void family_times_start(struct family_times *family, const u32_vector *pids)
{
    *family = (struct family_times){0};
    VECTOR_FOREACH(pid, pids)
        family_times_add(family, *pid);
    list_outsiders(family);
    family->start_time = procfs_now();
    VECTOR_FOREACH(member, &family->members) {
        member->is_root = true;
        read_member(family, member);
    }
}

void family_times_free(struct family_times *family)
{
    vector_free(&family->members);
    hash_map_free(&family->positions);
    vector_free(&family->outsiders);
}
