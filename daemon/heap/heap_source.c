#include "heap/heap_source.h"

#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash_map.h"
#include "heap/heap_sender.h"

/* A user may have a quarter of the senders that others have left, so there is always room for another. */
#define MAX_SENDERS 1024
#define USER_SHARE 4

/* Connections whose greeting has not come. It is sent within microseconds, and tried again if it fails. */
#define MAX_PENDING 64
#define GREETING_TIMEOUT (2 * SECOND)

#define ACCEPTS_PER_POLL 256

/* How often credit is renewed, and every sender is checked for an exec, which no event announces. */
#define CENSUS_INTERVAL (400 * MILLISECOND)

/* A user can save up the records of so many seconds. */
#define BURST_SECONDS 100

struct user {
    size_t senders;
    double credit; /* in records */
    bool trusted;
};

struct sender {
    struct heap_sender reader;
    struct user *user;
    bool is_done; /* its end has been staged */
};

struct pending {
    int fd;
    int64_t deadline;
};

struct heap_source {
    struct stream stream; /* its fd is an epoll set: the listener, pending connections and senders' pidfds */
    struct heap_source_options options;
    VECTOR(struct pending) pending;
    VECTOR(struct sender *) senders;
    struct hash_map users;
    uint64_t last_sender;
    uint64_t refusals; /* not yet delivered */
    bool finishing;

    int64_t earliest, latest; /* the times of this round */
    int64_t last_census;
    time_queue queue; /* of senders with a staged record */
};

static void watch(struct heap_source *source, int fd, void *sender)
{
    (void)epoll_ctl(source->stream.fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){EPOLLIN | EPOLLET, {sender}});
}

static double full_credit(const struct heap_source *source)
{
    return (double)(source->options.rate * BURST_SECONDS);
}

static struct user *find_user(struct heap_source *source, uint32_t uid)
{
    struct hash_entry *entry = hash_map_put(&source->users, uid);

    if (!entry->pointer) {
        struct user user = {0, full_credit(source), source->options.trusts_self && uid == geteuid()};

        entry->pointer = xmemdup(&user, sizeof(user));
    }
    return entry->pointer;
}

static bool has_credit(const struct heap_source *source, const struct user *user)
{
    return user->trusted || user->credit > 0 || source->finishing;
}

static bool has_room(const struct heap_source *source, const struct user *user)
{
    size_t left_by_others = MAX_SENDERS - (source->senders.count - user->senders);

    return user->senders < (user->trusted ? left_by_others : left_by_others / USER_SHARE);
}

static bool add_sender(struct heap_source *source, int connection, int memfd)
{
    struct ucred peer;

    /* Pid 0 is a process outside the daemon's PID namespace. */
    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof(peer)}) < 0 ||
        peer.pid <= 0)
        return false;

    struct user *user = find_user(source, peer.uid);
    if (!has_room(source, user))
        return false;

    AUTO_FREE struct sender *sender = NEW(struct sender);
    if (heap_sender_open(&sender->reader, connection, memfd, &peer) < 0) {
        heap_sender_close(&sender->reader);
        return false;
    }
    sender->user = user;
    sender->reader.record.sender = ++source->last_sender;
    sender->reader.record.trusted = user->trusted;
    user->senders++;
    if (sender->reader.pidfd >= 0)
        watch(source, sender->reader.pidfd, sender);
    vector_push(&source->senders, TAKE(sender));
    return true;
}

/* Returns whether the connection has served its purpose, and then has closed it. */
static bool take_greeting(struct heap_source *source, int connection, bool last_chance)
{
    /* From here on sending fails, so a greeting is either seen or known to be lost. */
    if (last_chance)
        shutdown(connection, SHUT_RD);

    AUTO_CLOSE int memfd = heap_greeting_receive(connection);
    if (memfd == -EAGAIN && !last_chance)
        return false;
    source->refusals += memfd == -EBADMSG;
    if (memfd >= 0 && !add_sender(source, connection, memfd)) {
        heap_greeting_refuse(memfd);
        source->refusals++;
    }
    close(connection);
    return true;
}

static void accept_connections(struct heap_source *source)
{
    size_t kept = 0;

    VECTOR_FOREACH(pending, &source->pending)
        if (!take_greeting(source, pending->fd, source->latest >= pending->deadline))
            source->pending.items[kept++] = *pending;
    source->pending.count = kept;

    /* accept() makes a socket before it finds that nobody is waiting, and mostly nobody is. */
    if (poll(&(struct pollfd){source->options.listener, POLLIN, 0}, 1, 0) == 0)
        return;
    for (int i = 0; i < ACCEPTS_PER_POLL || (source->finishing && i < SOMAXCONN); i++) {
        int fd = accept4(source->options.listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

        if (fd < 0)
            return;
        if (take_greeting(source, fd, false))
            continue;

        /* The oldest gives way, so that idle connections keep nobody out. */
        if (source->pending.count == MAX_PENDING) {
            take_greeting(source, source->pending.items[0].fd, true);
            vector_splice(&source->pending, 0, 1, NULL, 0);
        }
        watch(source, fd, NULL);
        vector_push(&source->pending, (struct pending){fd, source->latest + GREETING_TIMEOUT});
    }
}

static void destroy_sender(struct sender *sender)
{
    sender->user->senders--;
    heap_sender_close(&sender->reader);
    free(sender);
}

static void remove_done_senders(struct heap_source *source)
{
    size_t kept = 0;

    VECTOR_FOREACH(sender, &source->senders)
        if ((*sender)->is_done)
            destroy_sender(*sender);
        else
            source->senders.items[kept++] = *sender;
    source->senders.count = kept;
}

static void note_exits(struct heap_source *source)
{
    struct epoll_event events[64];
    int count = ARRAY_SIZE(events);

    while (count == ARRAY_SIZE(events)) {
        count = epoll_wait(source->stream.fd, events, ARRAY_SIZE(events), 0);
        for (int i = 0; i < count; i++)
            if (events[i].data.ptr)
                heap_sender_look(&((struct sender *)events[i].data.ptr)->reader, true);
    }
}

/* A user is remembered until its credit is whole again, or leaving and coming back would restore it. */
static void renew_credit(struct heap_source *source, int64_t elapsed)
{
    CLEANUP(u64_vector_free) u64_vector idle = {0};

    HASH_MAP_FOREACH(entry, &source->users) {
        struct user *user = entry->pointer;

        user->credit += (double)source->options.rate * (double)elapsed / SECOND;
        user->credit = MIN(user->credit, full_credit(source));
        if (user->senders == 0 && user->credit >= full_credit(source))
            vector_push(&idle, entry->key);
    }
    VECTOR_FOREACH(uid, &idle) {
        free(hash_map_pointer(&source->users, *uid));
        hash_map_remove(&source->users, *uid);
    }
}

/* In records: roughly what each takes of the daemon's time, or of the store. */
static double cost_of(const struct heap_record *record)
{
    switch (record->type) {
    case HEAP_RECORD_BEGIN:
        return 20 + (double)strlen(record->begin.command_line) / 8;
    case HEAP_RECORD_MAPPING:
        return 4 + (double)strlen(record->mapping.path) / 8;
    case HEAP_RECORD_READ_MAPPINGS:
        return 1000;
    case HEAP_RECORD_STACK:
        return 1 + (double)record->stack.chain.depth / 4;
    default:
        return 1;
    }
}

static bool stage(struct heap_source *source, struct sender *sender)
{
    struct heap_sender *reader = &sender->reader;

    if (sender->is_done || !has_credit(source, sender->user))
        return false;
    if (heap_sender_stage(reader, source->earliest, source->latest)) {
        sender->user->credit -= cost_of(&reader->record);
        return true;
    }
    if (!reader->has_ended)
        return false;
    source->refusals += reader->is_broken;
    reader->record.type = HEAP_RECORD_END;
    reader->time = source->latest;
    sender->is_done = true;
    return true;
}

bool heap_source_poll(struct heap_source *source, int64_t drained)
{
    source->latest = clock_monotonic();
    bool census = source->latest - source->last_census >= CENSUS_INTERVAL;

    if (census) {
        renew_credit(source, source->latest - source->last_census);
        source->last_census = source->latest;
    }
    remove_done_senders(source);
    note_exits(source);
    accept_connections(source);
    VECTOR_FOREACH(sender, &source->senders) {
        struct heap_sender *reader = &(*sender)->reader;

        heap_sender_look(reader, (census || reader->pidfd < 0) && heap_sender_is_gone(reader));
    }

    source->earliest = drained;
    source->latest = clock_monotonic();
    source->queue.count = 0;
    for (size_t i = 0; i < source->senders.count; i++)
        if (stage(source, source->senders.items[i]))
            time_queue_push(&source->queue, source->senders.items[i]->reader.time, i);
    return source->senders.count + source->pending.count > 0;
}

static bool peek(struct stream *stream, int64_t *time)
{
    const struct heap_source *source = (struct heap_source *)stream;

    *time = source->queue.count > 0 ? source->queue.items[0].time : source->latest;
    return source->queue.count > 0 || source->refusals > 0;
}

static void pop(struct stream *stream, const struct record_sink *sink)
{
    struct heap_source *source = (struct heap_source *)stream;

    if (source->queue.count == 0) {
        record_deliver(sink, &(struct record){RECORD_LOST, source->latest,
                                              .lost = {LOSS_HEAP_SENDERS, source->refusals}});
        source->refusals = 0;
        return;
    }

    struct sender *sender = source->senders.items[source->queue.items[0].item];
    struct heap_sender *reader = &sender->reader;
    struct record record; /* not cleared: this runs for every allocation of a busy program */

    record.type = RECORD_HEAP;
    record.time = reader->time;
    record.pid = record.tid = reader->parser.pid;
    record.heap = &reader->record;
    record_deliver(sink, &record);
    if (stage(source, sender))
        time_queue_postpone(&source->queue, reader->time);
    else
        time_queue_pop(&source->queue);
}

int heap_source_create(const struct heap_source_options *options, struct heap_source **ret,
                       struct error *error)
{
    int fd = epoll_create1(EPOLL_CLOEXEC);

    if (fd < 0)
        return error_set(error, -EMFILE, "cannot watch the heap socket: %m");
    *ret = NEW(struct heap_source);
    (*ret)->stream = (struct stream){.peek = peek, .pop = pop, .fd = fd};
    (*ret)->options = *options;
    watch(*ret, options->listener, NULL);
    return 0;
}

void heap_source_destroy(struct heap_source *source)
{
    if (!source)
        return;
    VECTOR_FOREACH(pending, &source->pending)
        close(pending->fd);
    VECTOR_FOREACH(sender, &source->senders)
        destroy_sender(*sender);
    HASH_MAP_FOREACH(entry, &source->users)
        free(entry->pointer);
    hash_map_free(&source->users);
    vector_free(&source->pending);
    vector_free(&source->senders);
    vector_free(&source->queue);
    close(source->stream.fd);
    free(source);
}

struct stream *heap_source_stream(struct heap_source *source)
{
    return &source->stream;
}

void heap_source_finish(struct heap_source *source)
{
    source->finishing = true;
}
