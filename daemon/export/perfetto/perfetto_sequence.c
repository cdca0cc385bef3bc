#include "export/perfetto/perfetto_sequence.h"

#include "export/protobuf.h"

enum {
    SEQUENCE_ID = 1
};

/* A script's mapping is numbered this plus its file, and a binary's as the binary. */
#define SCRIPT_MAPPINGS (1U << 30)

/* The fields that are written by hand. */
enum {
    TRACE_PACKET = 1,
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_INTERNED_DATA = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_PERF_SAMPLE = 66,
    INTERNED_CALLSTACKS = 7,
    CALLSTACK_IID = 1,
    CALLSTACK_FRAME_IDS = 2
};

void perfetto_sequence_free(struct perfetto_sequence *sequence)
{
    call_tree_free(&sequence->tree);
    vector_free(&sequence->threads);
    vector_free(&sequence->processes);
    vector_free(&sequence->callstack_of_node);
    vector_free(&sequence->mappings);
    vector_free(&sequence->script_mappings);
    vector_free(&sequence->function_names);
    vector_free(&sequence->source_paths);
    vector_free(&sequence->frames_of_location);
    vector_free(&sequence->path);
    buffer_free(&sequence->inner);
    buffer_free(&sequence->outer);
    buffer_free(&sequence->packet);
}

void perfetto_write_packet(struct perfetto_sequence *sequence, Perfetto__TracePacket *packet)
{
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;

    packet->timestamp = (uint64_t)sequence->time;
    packet->trusted_packet_sequence_id = SEQUENCE_ID;
    packet->sequence_flags = sequence->started ? PERFETTO__TRACE_PACKET__SEQUENCE_FLAGS__NEEDS_STATE
                                               : PERFETTO__TRACE_PACKET__SEQUENCE_FLAGS__STATE_CLEARED;
    sequence->started = true;
    PROTOBUF_SET_ONE(trace, packet, packet);
    protobuf_add(sequence->buffer, &trace.base);
}

/* Empties contents. */
static void write_packet_by_hand(struct perfetto_sequence *sequence, uint32_t field, struct buffer *contents)
{
    struct buffer *packet = &sequence->packet;

    protobuf_add_number(packet, PACKET_TIMESTAMP, (uint64_t)sequence->time);
    protobuf_add_number(packet, PACKET_SEQUENCE_ID, SEQUENCE_ID);
    protobuf_add_number(packet, PACKET_SEQUENCE_FLAGS, PERFETTO__TRACE_PACKET__SEQUENCE_FLAGS__NEEDS_STATE);
    protobuf_move_bytes(packet, field, contents);
    protobuf_move_bytes(sequence->buffer, TRACE_PACKET, packet);
}

void perfetto_write_sample(struct perfetto_sequence *sequence, const Perfetto__PerfSample *sample)
{
    const uint64_t fields[] = {sample->cpu,           sample->pid,      sample->tid,
                               sample->callstack_iid, sample->cpu_mode, sample->timebase_count};

    for (uint32_t i = 0; i < ARRAY_SIZE(fields); i++)
        protobuf_add_number(&sequence->inner, i + 1, fields[i]);
    write_packet_by_hand(sequence, PACKET_PERF_SAMPLE, &sequence->inner);
}

static void write_process_tree(struct perfetto_sequence *sequence, Perfetto__ProcessTree *tree)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;

    packet.process_tree = tree;
    perfetto_write_packet(sequence, &packet);
}

/* Perfetto names a process after its first argument, and joins them all again for its command line. */
static void write_process(struct perfetto_sequence *sequence, const struct stored_process *process,
                          uint32_t pid)
{
    AUTO_FREE char *command = xstrdup(*process->command_line ? process->command_line : process->name);
    char *rest = command, *first = *process->command_line ? strsep(&rest, " ") : TAKE(rest);
    Perfetto__Process message = PERFETTO__PROCESS__INIT;
    Perfetto__ProcessTree tree = PERFETTO__PROCESS_TREE__INIT;

    message.pid = (int32_t)pid;
    message.ppid = (int32_t)process->parent_pid;
    message.n_cmdline = rest ? 2 : 1;
    message.cmdline = (char *[]){first, rest};
    PROTOBUF_SET_ONE(tree, processes, &message);
    write_process_tree(sequence, &tree);
}

uint32_t perfetto_define_thread(struct perfetto_sequence *sequence, const struct stored_thread *thread)
{
    /* Pid 0 is the idle task to Perfetto, so a thread of an unknown process stands for one. */
    uint32_t pid = thread->process->pid ? thread->process->pid : thread->tid;

    if (!first_use(&sequence->threads, thread->id))
        return pid;
    if (first_use(&sequence->processes, thread->process->id) || !thread->process->pid)
        write_process(sequence, thread->process, pid);

    Perfetto__Thread message = PERFETTO__THREAD__INIT;
    Perfetto__ProcessTree tree = PERFETTO__PROCESS_TREE__INIT;

    message.tid = (int32_t)thread->tid;
    message.tgid = (int32_t)pid;
    message.name = (char *)thread->name;
    PROTOBUF_SET_ONE(tree, threads, &message);
    write_process_tree(sequence, &tree);
    return pid;
}

static void write_interned(struct perfetto_sequence *sequence, Perfetto__InternedData *data)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;

    packet.interned_data = data;
    perfetto_write_packet(sequence, &packet);
}

static Perfetto__InternedString interned_bytes(uint32_t iid, const void *data, size_t size)
{
    Perfetto__InternedString string = PERFETTO__INTERNED_STRING__INIT;

    string.iid = iid;
    string.str = (ProtobufCBinaryData){.len = size, .data = (uint8_t *)data};
    return string;
}

static void write_mapping(struct perfetto_sequence *sequence, uint32_t iid, const char *file, const char *hex)
{
    CLEANUP(buffer_free) struct buffer bytes = {0};

    for (; hex[0] && hex[1]; hex += 2)
        buffer_add_byte(&bytes, (uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16));

    Perfetto__InternedString build_id = interned_bytes(iid, buffer_text(&bytes), bytes.size);
    Perfetto__InternedString path = interned_bytes(iid, file, strlen(file));
    Perfetto__Mapping mapping = PERFETTO__MAPPING__INIT;
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;

    mapping.iid = mapping.build_id = iid;
    PROTOBUF_SET_ONE(mapping, path_string_ids, iid);
    PROTOBUF_SET_ONE(data, build_ids, &build_id);
    PROTOBUF_SET_ONE(data, mapping_paths, &path);
    PROTOBUF_SET_ONE(data, mappings, &mapping);
    write_interned(sequence, &data);
}

/* Perfetto tells functions apart by name and mapping, so each script is a mapping of its own. */
static uint32_t define_mapping(struct perfetto_sequence *sequence, const struct stored_binary *binary,
                               const struct source_line *line)
{
    if (code_kind_is_script(line->function->kind) && line->file_id != 0) {
        if (first_use(&sequence->script_mappings, line->file_id))
            write_mapping(sequence, SCRIPT_MAPPINGS + line->file_id, line->file, "");
        return SCRIPT_MAPPINGS + line->file_id;
    }
    if (first_use(&sequence->mappings, binary->id))
        write_mapping(sequence, binary->id, binary->path, binary->build_id);
    return binary->id;
}

static void write_frame(struct perfetto_sequence *sequence, const struct location *location,
                        const struct source_line *line)
{
    const struct function *function = line->function;
    Perfetto__InternedString name =
        interned_bytes(function->name_id, function->full_name, strlen(function->full_name));
    Perfetto__InternedString file = interned_bytes(line->file_id, line->file, strlen(line->file));
    Perfetto__Frame frame = PERFETTO__FRAME__INIT;
    Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;

    frame.iid = ++sequence->frame_count;
    frame.function_name_id = function->name_id;
    frame.mapping_id = define_mapping(sequence, location->binary, line);
    frame.rel_pc = location->address;
    frame.has_source_path_iid = frame.has_line_number = line->file_id != 0;
    frame.source_path_iid = line->file_id;
    frame.line_number = line->line;

    PROTOBUF_SET_ONE(data, frames, &frame);
    PROTOBUF_SET_ONE(data, function_names, &name);
    PROTOBUF_SET_ONE(data, source_paths, &file);
    data.n_function_names = first_use(&sequence->function_names, function->name_id);
    data.n_source_paths = line->file_id != 0 && first_use(&sequence->source_paths, line->file_id);
    write_interned(sequence, &data);
}

static struct perfetto_frames define_frames(struct perfetto_sequence *sequence, uint32_t location_id)
{
    struct perfetto_frames *frames = vector_at(&sequence->frames_of_location, location_id);

    if (frames->count == 0) {
        const struct location *location = sequence->tree.locations.items[location_id];

        *frames = (struct perfetto_frames){sequence->frame_count + 1, (uint32_t)location->line_count};
        for (size_t i = location->line_count; i-- > 0;)
            write_frame(sequence, location, &location->lines[i]);
    }
    return *frames;
}

static void write_callstack(struct perfetto_sequence *sequence, uint32_t node, uint32_t iid)
{
    struct buffer *inner = &sequence->inner, *outer = &sequence->outer;

    call_tree_path(&sequence->tree, node, &sequence->path);
    protobuf_add_number(inner, CALLSTACK_IID, iid);
    for (size_t i = sequence->path.count; i-- > 0;) {
        struct perfetto_frames frames = define_frames(sequence, sequence->path.items[i]);
        uint8_t *next = buffer_reserve(inner, 6 * (size_t)frames.count);

        for (uint32_t level = 0; level < frames.count; level++)
            next =
                put_varint(put_varint(next, protobuf_number_key(CALLSTACK_FRAME_IDS)), frames.first + level);
        inner->size = (size_t)(next - inner->data);
    }
    protobuf_move_bytes(outer, INTERNED_CALLSTACKS, inner);
    write_packet_by_hand(sequence, PACKET_INTERNED_DATA, outer);
}

uint32_t perfetto_define_callstack(struct perfetto_sequence *sequence, struct cursor *cursor)
{
    uint32_t node = call_tree_add(&sequence->tree, cursor),
             *iid = vector_at(&sequence->callstack_of_node, node);

    if (*iid == 0) {
        *iid = ++sequence->callstack_count;
        write_callstack(sequence, node, *iid);
    }
    return *iid;
}
