/* Names for the code that programs generate, from perf maps and jitdump files: the name that was valid at a
 * sample's time, or none. A frame whose name may yet come or change gets a provisional label, which the sink
 * is later told to replace. Everything here belongs to the resolver's thread. */
#pragma once

#include "binary/binary.h"
#include "model/record.h"
#include "model/trace.h"

struct jit;
struct jit_code;

/* Copies sink. */
struct jit *jit_create(const struct trace_sink *sink);

/* Every code must have been ended. Reads what they left, for a few seconds at most. */
void jit_destroy(struct jit *jit);

/* Reads the files that are due, for a few milliseconds. Call it at the monotonic time that jit_next_poll()
 * gives, which is INT64_MAX if there is nothing to follow. */
void jit_poll(struct jit *jit);
int64_t jit_next_poll(const struct jit *jit);

/* Delivers the names that have come late. Call it about twice a second. */
void jit_tick(struct jit *jit);

/* The same, after looking at every file. */
void jit_flush(struct jit *jit);

/* The code of a running program. born is the monotonic time of its exec or fork, or 0 if that was not seen.
 */
struct jit_code *jit_code_create(struct jit *jit, uint32_t pid, int64_t born);

/* A child begins with its parent's code. */
struct jit_code *jit_code_fork(struct jit_code *parent, uint32_t pid, int64_t time);

/* The code of a recorded process. Takes over map_fd, which is its perf map, or negative. */
struct jit_code *jit_code_of_recording(struct jit *jit, uint32_t pid, int map_fd);

/* The program is gone, by time. Takes NULL. */
void jit_code_end(struct jit_code *code, int64_t time);

/* Whether a mapping is a runtime's way to announce its jitdump file. */
bool jit_is_dump_marker(const char *path);

/* Takes the mmap record of generated code or of a marker. Returns the binary that stands for the code. */
struct binary *jit_code_map(struct jit_code *code, const struct record *record);

/* HotSpot's perf map is no log, but a list of the code that exists when it is written. */
void jit_code_set_generator(struct jit_code *code, enum generator generator);

/* Labels those of the frames that are in generated code. The labels last until the next call. */
void jit_code_label(struct jit_code *code, int64_t time, frame_vector *frames);
