#include "client/heap/ledger.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/heap/apart.h"
#include "client/heap/glibc.h"
#include "client/heap/identity.h"
#include "client/heap/stacks.h"

#define PAGE_ALIGNED __attribute__((aligned(CPU_LARGEST_PAGE)))

#define MAX_BLOCKS (16 * MIB)
#define NAME_LIFETIME MILLISECOND
#define GENERATED_CODE_INTERVAL (100 * MILLISECOND)

/* So many addresses may be kept for stacks that no live block has. */
#define SPARE_ADDRESSES (64 * KIB)
#define SPARE_ADDRESSES_WHEN_EXACT (2 * MIB)

_Atomic uint8_t ledger_filter[LEDGER_FILTER_SIZE] PAGE_ALIGNED;

static struct PAGE_ALIGNED {
    pthread_mutex_t lock;
    pid_t pid;
    uint64_t first_number, last_number; /* 0 until the first sample */
    struct table blocks;
    struct channel channel;
    uint16_t ring_number;
    size_t unsent, next_unsent; /* how many blocks the daemon does not know, and the slot to look from */
    int64_t next_catch_up;

    struct stacks stacks;
    size_t kept_addresses;
    bool must_forget_stacks;
    uint64_t unloads;
    bool has_new_code;
    int64_t next_generated_code;

    struct identity identity;
    struct walker walker;
} ledger;

static __thread struct {
    uint64_t process; /* the first_number of the process that this was found out in */
    uint32_t tid;
    int64_t name_time;
    char name[HEAP_NAME_SIZE];
} this_thread;

static struct ledger_settings settings;

static void note_pid(void)
{
    ledger.pid = getpid();
}

bool ledger_start(const struct ledger_settings *given)
{
    settings = *given;
    note_pid();
    return syscall(SYS_madvise, &ledger, sizeof(ledger), MADV_WIPEONFORK) == 0 &&
           syscall(SYS_madvise, ledger_filter, sizeof(ledger_filter), MADV_WIPEONFORK) == 0;
}

/* Not in ledger_start(), which can run within pthread_atfork()'s own call of malloc(). */
__attribute__((constructor)) static void follow_forks(void)
{
    call_in_forked_children(note_pid);
}

/* A child of vfork() runs in its parent's memory, and must not greet the daemon in its parent's place. */
static bool is_vfork_child(void)
{
    return ledger.pid != 0 && ledger.pid != getpid();
}

static void change_filter(uint64_t address, int change)
{
    _Atomic uint8_t *slot = ledger_filter_slot(address);
    uint8_t count = atomic_load_explicit(slot, memory_order_relaxed);

    if (count < UINT8_MAX)
        atomic_store_explicit(slot, (uint8_t)(count + change), memory_order_relaxed);
}

static struct block *put_block(uint64_t address)
{
    size_t count = ledger.blocks.count;
    struct block *block = count < MAX_BLOCKS ? table_put(&ledger.blocks, address) : NULL;

    if (ledger.blocks.count > count)
        change_filter(address, 1);
    return block;
}

static bool is_unsent(const struct block *block)
{
    return block->number != 0 && (block->sent_in == 0 || block->sent_in != ledger.ring_number);
}

static bool send_identity(void *unused)
{
    (void)unused;
    identity_begin(&ledger.identity, &ledger.channel, settings.interval);
    return true;
}

static bool send_mappings(void *unused)
{
    (void)unused;
    return identity_send_mappings(&ledger.identity, &ledger.channel);
}

static bool send_stack(struct stack *stack)
{
    struct channel *channel = &ledger.channel;

    if (stack->sent_in == ledger.ring_number)
        return true;
    if (ledger.must_forget_stacks && !channel_send(channel, HEAP_FORGET_STACKS, NULL, 0, NULL, 0))
        return false;
    ledger.must_forget_stacks = false;
    if (ledger.has_new_code && !run_apart(send_mappings, NULL))
        return false;
    ledger.has_new_code = false;
    if (!channel_send(channel, HEAP_STACK, &(struct heap_stack){stack->key, stack->cut},
                      sizeof(struct heap_stack), ledger.stacks.addresses + stack->first,
                      stack->depth * sizeof(uint64_t)))
        return false;
    stack->sent_in = ledger.ring_number;
    return true;
}

static bool send_block(struct block *block, struct stack *stack, enum heap_message_type type)
{
    struct heap_allocation message = {block->number, block->size, block->stack, block->tid, ""};

    if (block->tid == this_thread.tid)
        memcpy(message.thread_name, this_thread.name, HEAP_NAME_SIZE);
    if (!ledger.channel.ring || (stack && !send_stack(stack)) ||
        !channel_send(&ledger.channel, type, &message, sizeof(message), NULL, 0))
        return false;
    block->sent_in = ledger.ring_number;
    return true;
}

/* Sends blocks from before this ring, or that it had no room for, while they fit. Entries move,
 * so one round of the table can miss some. */
static void catch_up(void)
{
    for (size_t left = ledger.blocks.capacity; left > 0 && ledger.unsent > 0; left--, ledger.next_unsent++) {
        struct block *block = table_slot(&ledger.blocks, ledger.next_unsent % ledger.blocks.capacity);

        if (!is_unsent(block))
            continue;
        if (!send_block(block, table_find(&ledger.stacks.table, block->stack), HEAP_EARLIER))
            break;
        ledger.unsent--;
    }
    ledger.next_catch_up = ledger.channel.now + 10 * MILLISECOND;
}

static void begin_ring(void)
{
    ledger.ring_number = ledger.ring_number % UINT16_MAX + 1;
    ledger.has_new_code = true;
    ledger.unsent = 0;
    for (size_t i = 0; i < ledger.blocks.capacity; i++)
        ledger.unsent += is_unsent(table_slot(&ledger.blocks, i));
    run_apart(send_identity, NULL);
}

/* Looks for a new daemon, and sends the blocks that the daemon does not know yet. */
static void keep_in_touch(void)
{
    if (channel_refresh(&ledger.channel, is_vfork_child))
        begin_ring();
    if (ledger.unsent > 0 && ledger.channel.ring && ledger.channel.now >= ledger.next_catch_up)
        catch_up();
}

/* Drops the stacks that no block has. */
static void compact_stacks(void)
{
    struct stacks kept = {0};

    for (size_t i = 0; i < ledger.blocks.capacity; i++) {
        const struct block *block = table_slot(&ledger.blocks, i);
        const struct stack *stack = block->number ? table_find(&ledger.stacks.table, block->stack) : NULL;

        if (stack)
            stacks_put(&kept, stack->key, ledger.stacks.addresses + stack->first, stack->depth, stack->cut);
    }
    stacks_free(&ledger.stacks);
    ledger.stacks = kept;
    ledger.kept_addresses = kept.count;
    ledger.must_forget_stacks = true;
}

/* The walk has come to an address that it has no rule for, so the daemon may lack its mapping. object is the
 * loader's link_map, or NULL for generated code. It is kept as a block, as its free tells of an unload. */
static void meet_code(void *object)
{
    struct block *block = object ? put_block((uintptr_t)object) : NULL;

    if (block && !block->is_object) {
        block->is_object = ledger.has_new_code = true;
    } else if (!object && ledger.channel.now >= ledger.next_generated_code) {
        ledger.next_generated_code = ledger.channel.now + GENERATED_CODE_INTERVAL;
        ledger.has_new_code = true;
    }
}

/* After an unload the same addresses can be other code. */
static uint64_t key_of_stack(uint64_t hash)
{
    return (hash + 2 * ledger.unloads) | 1;
}

static struct stack *capture_stack(struct walk_start caller)
{
    struct walker *walker = &ledger.walker;
    size_t spare = settings.interval == 1 ? SPARE_ADDRESSES_WHEN_EXACT : SPARE_ADDRESSES;
    uint64_t hash;
    struct stack *known =
        walker_recall(walker, caller, &hash) ? table_find(&ledger.stacks.table, key_of_stack(hash)) : NULL;

    if (known)
        return known;
    if (ledger.stacks.count > 2 * ledger.kept_addresses + spare)
        compact_stacks();
    walker_walk(walker, caller, meet_code);
    return stacks_put(&ledger.stacks, key_of_stack(walker->hash), walker->addresses, walker->depth,
                      walker->cut);
}

/* Brings this_thread up to date. */
static void know_thread(void)
{
    if (this_thread.process != ledger.first_number) {
        this_thread.process = ledger.first_number;
        this_thread.tid = (uint32_t)gettid();
    } else if (ledger.channel.now - this_thread.name_time < NAME_LIFETIME) {
        return;
    }
    this_thread.name_time = ledger.channel.now;
    syscall(SYS_prctl, PR_GET_NAME, this_thread.name);
}

static void report_free(const struct block *block)
{
    if (block->number != 0 && !is_unsent(block) &&
        !channel_send(&ledger.channel, HEAP_FREE, &block->number, sizeof(block->number), NULL, 0))
        ledger.channel.ring->lost_frees++;
}

/* Returns whether the daemon was told. */
static bool add_sample(uint64_t address, size_t size, struct walk_start caller)
{
    struct stack *stack = capture_stack(caller);
    struct block *block = stack ? put_block(address) : NULL;

    if (!block)
        return false;

    /* A block that is still here was freed behind our back, through the allocator's own interface. */
    ledger.unsent -= is_unsent(block);
    report_free(block);

    know_thread();
    *block =
        (struct block){address, ++ledger.last_number, size, stack->key, this_thread.tid, 0, block->is_object};
    if (send_block(block, stack, HEAP_ALLOCATION))
        return true;
    ledger.unsent++;
    return false;
}

void ledger_add(const void *pointer, size_t size, struct walk_start caller)
{
    pthread_mutex_lock(&ledger.lock);
    table_prefetch(&ledger.blocks, (uintptr_t)pointer);
    if (ledger.first_number == 0) {
        ledger.blocks.entry_size = sizeof(struct block);
        ledger.channel = (struct channel){settings.socket, .patient = settings.interval == 1};
        ledger.walker.keeps_trails = settings.interval == 1;
    }
    keep_in_touch();

    /* Counting on from the clock keeps apart the blocks of programs that have the same pid in turn. */
    if (ledger.first_number == 0)
        ledger.first_number = ledger.last_number = (uint64_t)ledger.channel.now;

    if (!add_sample((uintptr_t)pointer, size, caller) && ledger.channel.ring)
        ledger.channel.ring->lost_allocations++;
    pthread_mutex_unlock(&ledger.lock);
}

static bool take_block(const void *pointer, struct block *ret)
{
    struct block *block = pointer ? table_find(&ledger.blocks, (uintptr_t)pointer) : NULL;

    if (!block)
        return false;
    keep_in_touch();
    *ret = *block;
    ledger.unsent -= is_unsent(block);
    table_remove(&ledger.blocks, block);
    change_filter(ret->address, -1);
    if (ret->is_object) {
        ledger.unloads++;
        walker_forget(&ledger.walker);
        identity_forget_mappings(&ledger.identity);
    }
    return true;
}

void ledger_remove(const void *pointer)
{
    struct block block;

    pthread_mutex_lock(&ledger.lock);
    if (take_block(pointer, &block))
        report_free(&block);
    pthread_mutex_unlock(&ledger.lock);
}

bool ledger_take(const void *pointer, struct block *ret)
{
    pthread_mutex_lock(&ledger.lock);
    bool found = take_block(pointer, ret);
    pthread_mutex_unlock(&ledger.lock);
    return found;
}

void ledger_settle(const struct block *taken, bool freed)
{
    pthread_mutex_lock(&ledger.lock);
    struct block *block = freed ? NULL : put_block(taken->address);

    if (block) {
        *block = *taken;
        ledger.unsent += is_unsent(block);
    } else {
        report_free(taken);
    }
    pthread_mutex_unlock(&ledger.lock);
}

void ledger_finish(void)
{
    pthread_mutex_lock(&ledger.lock);
    if (ledger.unsent > 0) {
        ledger.next_catch_up = ledger.channel.next_look = 0;
        keep_in_touch();
    }
    pthread_mutex_unlock(&ledger.lock);
}
