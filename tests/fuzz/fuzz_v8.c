/* What BPF copies of V8's scripts, functions and code. The input is a row of parts, each a byte for its type,
 * identity, reference, number and size, and then its bytes. Every object is then asked for its functions. */
#include "host/interpreter/layouts.h"
#include "runtime/v8/v8.h"
#include "tests/fuzz/harness.h"

#define IDENTITIES 8
#define OFFSETS 24

static void ignore_problem(void *context, enum problem problem, const char *subject, uint64_t count)
{
    (void)context, (void)problem, (void)count;
    fuzz_touch(subject);
}

static void add_part(struct v8 *v8, struct reader *input)
{
    CLEANUP(buffer_free) struct buffer section = {0};
    uint8_t head[5];

    reader_copy(input, head, sizeof(head));

    struct v8_part part = {head[1] % IDENTITIES, head[2] % IDENTITIES, head[3], head[0] % 32, head[0] / 32};
    struct reader bytes = reader_slice(input, head[4]);
    buffer_add(&section, &part, sizeof(part));
    buffer_add(&section, bytes.data, bytes.size);
    v8_objects_add(&v8->objects, 0, reader_of(section.data, section.size));
}

void fuzz_one(struct reader input)
{
    static uint64_t sent[SENT_CODE_SLOTS];
    static const char *const versions[] = {"11.3", "12.4", "13.6", "14.6"};
    struct v8 *v8 = v8_runtime.create(&(struct trace_sink){.problem = ignore_problem},
                                      &(struct runtime_options){.sent_codes = sent});
    struct interpreted_program program = {
        .all = &v8->programs,
        .binary = v8->programs.binaries[CODE_JS],
        .file.layout =
            interpreter_layout_find(INTERPRETER_V8, versions[reader_u8(&input) % ARRAY_SIZE(versions)])};

    while (reader_left(&input) > 0)
        add_part(v8, &input);
    for (uint32_t i = 0; i < IDENTITIES * OFFSETS; i++) {
        v8->frames.count = 0;
        v8_add_functions(&program, i / OFFSETS, i % OFFSETS, i % 3 == 0);
        VECTOR_FOREACH(frame, &v8->frames) {
            fuzz_touch(frame->label->name);
            fuzz_touch(frame->label->file);
        }
    }
    v8_runtime.destroy(v8);
}
