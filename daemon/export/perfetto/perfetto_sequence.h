/* One sequence of Perfetto packets (schema/perfetto.proto), and what its packets refer to: threads, call
 * stacks, frames and names, each written before its first use. */
#pragma once

#include "base/buffer.h"
#include "export/format.h"
#include "query/call_tree.h"
#include "schema/perfetto.pb-c.h"

/* A frame for each level of inlining, all at one address, and the outermost first. */
struct perfetto_frames {
    uint32_t first, count;
};

struct perfetto_sequence {
    struct buffer *buffer;
    int64_t time; /* of the packets written next */
    bool started;
    struct call_tree tree;
    u32_vector callstack_of_node;
    written_flags threads, processes, mappings, script_mappings, function_names, source_paths;
    VECTOR(struct perfetto_frames) frames_of_location;
    uint32_t frame_count;
    uint32_t callstack_count;
    u32_vector path;
    struct buffer inner, outer, packet;
};

void perfetto_sequence_free(struct perfetto_sequence *sequence);

/* Fills in the packet's time and sequence, and writes it. */
void perfetto_write_packet(struct perfetto_sequence *sequence, Perfetto__TracePacket *packet);

/* The same for a packet with only a sample, several times faster. It cannot be the first. */
void perfetto_write_sample(struct perfetto_sequence *sequence, const Perfetto__PerfSample *sample);

/* Returns the pid that the thread goes under. */
uint32_t perfetto_define_thread(struct perfetto_sequence *sequence, const struct stored_thread *thread);

/* Returns the iid of the stack of the sample last read. */
uint32_t perfetto_define_callstack(struct perfetto_sequence *sequence, struct cursor *cursor);
