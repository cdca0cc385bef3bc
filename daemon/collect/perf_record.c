#include "collect/perf_record.h"

#include <errno.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "collect/event_name.h"

#define WORD sizeof(uint64_t)
#define CONTEXT_USER_DEFERRED ((uint64_t)-640) /* PERF_CONTEXT_USER_DEFERRED, from Linux 6.19 */

/* What sample_id_all appends to every record but samples. */
#define TRAILER_FIELDS                                                                               \
    (PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
     PERF_SAMPLE_IDENTIFIER)

static size_t size_of_fields(uint64_t fields)
{
    return (size_t)__builtin_popcountll(fields) * WORD;
}

static uint64_t read_if(struct reader *reader, uint64_t present)
{
    return present ? reader_u64(reader) : 0;
}

static void skip_items(struct reader *reader, uint64_t count, size_t item_size)
{
    if (count > PERF_RECORD_MAX_SIZE)
        reader_fail(reader);
    else
        reader_bytes(reader, count * item_size);
}

int64_t perf_record_time(const struct perf_event_attr *attributes, struct reader bytes)
{
    uint64_t fields = attributes->sample_type;
    struct perf_event_header header;

    reader_copy(&bytes, &header, sizeof(header));
    if (!(fields & PERF_SAMPLE_TIME))
        return 0;
    if (header.type == PERF_RECORD_SAMPLE)
        reader_bytes(&bytes,
                     size_of_fields(fields & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID)));
    else if (attributes->sample_id_all)
        reader_seek(&bytes,
                    bytes.size - size_of_fields(fields & TRAILER_FIELDS & ~(uint64_t)PERF_SAMPLE_TID));
    else
        return 0;
    return (int64_t)(reader_u64(&bytes) & INT64_MAX);
}

static struct reader read_counters(struct reader *reader, uint64_t format)
{
    struct reader start = *reader;
    uint64_t count = format & PERF_FORMAT_GROUP ? reader_u64(reader) : 1;

    reader_bytes(reader,
                 size_of_fields(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)));
    skip_items(reader, count, WORD + size_of_fields(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST)));
    return reader_slice(&start, reader->position - start.position);
}

static struct reader read_branches(struct reader *reader, uint64_t branch_type)
{
    const uint64_t with_counters = UINT64_C(1) << 19; /* PERF_SAMPLE_BRANCH_COUNTERS, from Linux 6.8 */
    uint64_t count = reader_u64(reader);

    read_if(reader, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);

    struct reader entries = *reader;
    skip_items(reader, count, sizeof(struct perf_branch_entry) + (branch_type & with_counters ? WORD : 0));
    return reader_slice(&entries, count * sizeof(struct perf_branch_entry));
}

/* A chain is runs of addresses, each after a marker that says whose they are. */
static void read_chain(struct reader *reader, bool in_kernel, struct perf_record *ret)
{
    struct sample_record *sample = &ret->record.sample;
    struct call_chain *current = in_kernel ? &sample->kernel : &sample->user;
    uint64_t count = reader_u64(reader);

    if (count > MIN(reader_left(reader) / WORD, ARRAY_SIZE(ret->chain))) {
        reader_fail(reader);
        return;
    }
    reader_copy(reader, ret->chain, count * WORD);
    for (size_t start = 0, end; start < count; start = end + 1) {
        for (end = start; end < count && ret->chain[end] < (uint64_t)PERF_CONTEXT_MAX;)
            end++;
        if (current && current->depth == 0 && end > start) {
            current->addresses = ret->chain + start;
            current->depth = end - start;
        }
        if (end + 1 < count && ret->chain[end] == CONTEXT_USER_DEFERRED)
            ret->cookie = ret->chain[end + 1];
        if (end < count)
            current = ret->chain[end] == (uint64_t)PERF_CONTEXT_KERNEL ? &sample->kernel
                      : ret->chain[end] == (uint64_t)PERF_CONTEXT_USER ? &sample->user
                                                                       : NULL;
    }
}

/* Returns the ABI, which is PERF_SAMPLE_REGS_ABI_NONE for a kernel thread. */
static uint64_t read_registers(struct reader *reader, const struct arch *arch, uint64_t mask,
                               struct registers *ret)
{
    uint64_t abi = reader_u64(reader);

    *ret = (struct registers){0};
    for (; abi != PERF_SAMPLE_REGS_ABI_NONE && mask; mask &= mask - 1) {
        int number = arch ? arch->register_from_perf((unsigned)__builtin_ctzll(mask)) : -1;
        uint64_t value = reader_u64(reader);

        if (number >= 0)
            ret->value[number] = value;
    }
    return abi;
}

static void read_stack(struct reader *reader, struct stack_copy *copy)
{
    uint64_t reserved = reader_u64(reader);

    copy->stack.address = copy->arch ? copy->registers.value[copy->arch->sp] : 0;
    copy->stack.bytes = reader_bytes(reader, reserved);
    copy->stack.size = read_if(reader, reserved);
    copy->other = copy->code = (struct memory_copy){0};
    if (copy->stack.size > reserved)
        reader_fail(reader);
}

static void read_user_state(const struct perf_event_attr *attributes, struct reader *reader,
                            struct perf_record *ret)
{
    struct sample_record *sample = &ret->record.sample;
    const struct arch *arch = ret->copy.arch;
    uint64_t abi = PERF_SAMPLE_REGS_ABI_NONE;

    if (attributes->sample_type & PERF_SAMPLE_REGS_USER)
        abi = read_registers(reader, arch, attributes->sample_regs_user, &ret->copy.registers);
    sample->link =
        abi == PERF_SAMPLE_REGS_ABI_64 && arch && arch->link ? ret->copy.registers.value[arch->link] : 0;
    if (!(attributes->sample_type & PERF_SAMPLE_STACK_USER))
        return;
    read_stack(reader, &ret->copy);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    if (arch && (abi == PERF_SAMPLE_REGS_ABI_64 || arch_narrow_copy(&ret->copy)))
        sample->copy = &ret->copy;
    else
        sample->user_cut = true;
}

/* The cgroup comes last, after fields that are of no use here. */
static uint64_t read_cgroup(const struct perf_event_attr *attributes, struct reader *reader)
{
    uint64_t fields = attributes->sample_type;
    struct registers ignored;

    if (!(fields & PERF_SAMPLE_CGROUP))
        return 0;
    reader_bytes(reader, size_of_fields(fields & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT |
                                                  PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION)));
    if (fields & PERF_SAMPLE_REGS_INTR)
        read_registers(reader, NULL, attributes->sample_regs_intr, &ignored);
    read_if(reader, fields & PERF_SAMPLE_PHYS_ADDR);
    return reader_u64(reader);
}

/* For samples that do not give theirs. The kernel turns a clock's frequency into a fixed period. */
static uint64_t usual_period(const struct perf_event_attr *attributes)
{
    if (!attributes->freq)
        return attributes->sample_period;
    return event_type_of("", attributes).unit == UNIT_NANOSECONDS ? SECOND / MAX(attributes->sample_freq, 1)
                                                                  : 1;
}

static void parse_sample(const struct perf_event_attr *attributes, uint16_t misc, struct reader *reader,
                         struct perf_record *ret)
{
    bool in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    struct sample_record *sample = &ret->record.sample;
    uint64_t fields = attributes->sample_type;

    ret->record.type = RECORD_SAMPLE;
    ret->id = read_if(reader, fields & PERF_SAMPLE_IDENTIFIER);
    ret->instruction = read_if(reader, fields & PERF_SAMPLE_IP);
    if (fields & PERF_SAMPLE_TID) {
        ret->record.pid = reader_u32(reader);
        ret->record.tid = reader_u32(reader);
    }
    reader_bytes(reader, size_of_fields(fields & (PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)));
    if (fields & PERF_SAMPLE_ID)
        ret->id = reader_u64(reader);
    read_if(reader, fields & PERF_SAMPLE_STREAM_ID);
    sample->cpu = fields & PERF_SAMPLE_CPU ? (uint32_t)reader_u64(reader) : CPU_UNKNOWN;
    sample->count = 1;
    sample->weight = fields & PERF_SAMPLE_PERIOD ? reader_u64(reader) : usual_period(attributes);
    if (fields & PERF_SAMPLE_READ)
        ret->counters = read_counters(reader, attributes->read_format);
    if (fields & PERF_SAMPLE_CALLCHAIN)
        read_chain(reader, in_kernel, ret);
    if (fields & PERF_SAMPLE_RAW)
        reader_bytes(reader, reader_u32(reader));
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        ret->branches = read_branches(reader, attributes->branch_sample_type);
    read_user_state(attributes, reader, ret);
    sample->cgroup_id = read_cgroup(attributes, reader);

    struct call_chain *innermost = in_kernel ? &sample->kernel : &sample->user;
    if (fields & PERF_SAMPLE_IP && innermost->depth == 0)
        *innermost = (struct call_chain){&ret->instruction, 1};
}

static void read_thread(struct reader *reader, enum record_type type, struct record *record)
{
    record->type = type;
    record->pid = reader_u32(reader);
    record->tid = reader_u32(reader);
}

static void read_file_identity(uint16_t misc, struct reader *reader, struct mmap_record *mmap)
{
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        const size_t room = 20, size = reader_u32(reader) & 0xff;

        mmap->build_id = reader_bytes(reader, room);
        mmap->build_id_size = MIN(size, room);
    } else {
        uint32_t major = reader_u32(reader), minor = reader_u32(reader);

        mmap->device = makedev(major, minor);
        mmap->inode = reader_u64(reader);
        reader_u64(reader); /* the inode's generation */
    }
    reader_u64(reader); /* protection and flags */
}

static void parse_mmap(const struct perf_event_header *header, struct reader *reader, struct record *record)
{
    read_thread(reader, RECORD_MMAP, record);
    record->mmap.start = reader_u64(reader);
    record->mmap.size = reader_u64(reader);
    record->mmap.offset = reader_u64(reader);
    if (header->type == PERF_RECORD_MMAP2)
        read_file_identity(header->misc, reader, &record->mmap);
    record->mmap.path = reader_string(reader);
}

static void parse_task(enum record_type type, struct reader *reader, struct record *record)
{
    record->type = type;
    record->pid = reader_u32(reader);
    record->fork.parent_pid = reader_u32(reader);
    record->tid = reader_u32(reader);
    record->fork.parent_tid = reader_u32(reader);
}

static void parse_kernel_code(struct reader *reader, struct record *record)
{
    record->type = RECORD_KERNEL_CODE;
    record->kernel_code.start = reader_u64(reader);
    record->kernel_code.size = reader_u32(reader);
    reader_u16(reader); /* what kind of code */
    if (!(reader_u16(reader) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER))
        record->kernel_code.name = reader_string(reader);
}

static void set_loss(struct record *record, enum loss what, uint64_t count)
{
    record->type = RECORD_LOST;
    record->lost.what = what;
    record->lost.count = count;
}

int perf_record_parse(const struct arch *arch, const struct perf_event_attr *attributes, struct reader bytes,
                      struct perf_record *ret)
{
    struct record *record = &ret->record;
    struct perf_event_header header;

    memset(record, 0, sizeof(*record));
    record->time = perf_record_time(attributes, bytes);
    ret->id = ret->cookie = 0;
    ret->branches = (struct reader){0};
    ret->copy.arch = arch;
    reader_copy(&bytes, &header, sizeof(header));

    switch (header.type) {
    case PERF_RECORD_SAMPLE:
        parse_sample(attributes, header.misc, &bytes, ret);
        break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        if (header.misc & PERF_RECORD_MISC_MMAP_DATA)
            return 0;
        parse_mmap(&header, &bytes, record);
        break;
    case PERF_RECORD_COMM:
        read_thread(&bytes, RECORD_COMM, record);
        record->comm.name = reader_string(&bytes);
        record->comm.exec = header.misc & PERF_RECORD_MISC_COMM_EXEC;
        break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        parse_task(header.type == PERF_RECORD_FORK ? RECORD_FORK : RECORD_EXIT, &bytes, record);
        break;
    case PERF_RECORD_KSYMBOL:
        parse_kernel_code(&bytes, record);
        break;
    case PERF_RECORD_LOST:
        ret->id = reader_u64(&bytes);
        set_loss(record, LOSS_SAMPLES, reader_u64(&bytes));
        break;
    case PERF_RECORD_LOST_SAMPLES:
        set_loss(record, LOSS_SAMPLES, reader_u64(&bytes));
        break;
    case PERF_RECORD_THROTTLE:
        set_loss(record, LOSS_THROTTLED, 1);
        break;
    default:
        return bytes.failed ? -EBADMSG : 0;
    }
    return bytes.failed ? -EBADMSG : 1;
}
