#include "import/named_frames.h"

#include "base/text.h"

void named_frames_free(struct named_frames *named)
{
    HASH_MAP_FOREACH(entry, &named->binaries)
        binary_release(entry->pointer);
    hash_map_free(&named->binaries);
    string_table_free(&named->spelled);
    vector_free(&named->labels);
    vector_free(&named->spelling);
}

static bool has_no_path(const struct named_frame *frame)
{
    return !frame->path || text_equal(frame->path, "[unknown]");
}

/* Without a name there is nothing that a kernel address could be an offset from. */
static struct binary *find_binary(struct named_frames *named, const struct named_frame *frame)
{
    enum address_kind kind = !frame->kernel ? ADDRESS_RUN_TIME : frame->name ? ADDRESS_KERNEL : ADDRESS_NONE;
    struct hash_entry *entry = hash_map_put(&named->binaries, (uint64_t)(uintptr_t)frame->path << 3 | kind);

    if (!entry->pointer) {
        bool is_kernel_text = frame->kernel && (has_no_path(frame) || text_after(frame->path, "[kernel."));
        struct binary *binary = binary_create(is_kernel_text ? "[kernel]" : frame->path ?: "[unknown]", kind,
                                              PROBLEM_UNNAMED_BY_PERF);

        binary->kernel = frame->kernel;
        entry->pointer = binary;
    }
    return entry->pointer;
}

/* Labels a machine frame: lines[0] is its innermost inlined function. Equal text is at one address, so a list
 * of addresses spells the label, and numbering those gives a hash without collisions. */
static const struct code_label *add_label(struct named_frames *named, const struct named_frame *lines,
                                          size_t count)
{
    struct code_label *first = named->labels.items + named->labels.count;
    const struct named_frame *real = &lines[count - 1];

    named->spelling.count = 0;
    for (size_t i = 0; i < count; i++) {
        vector_push(&named->labels,
                    (struct code_label){.name = lines[i].name ?: "[unknown]",
                                        .line = lines[i].line,
                                        .file = lines[i].file,
                                        .inlined_into = i + 1 < count ? first + i + 1 : NULL});
        vector_push(&named->spelling, (uintptr_t)lines[i].name);
        vector_push(&named->spelling, (uintptr_t)lines[i].file);
        vector_push(&named->spelling, lines[i].line);
    }
    first->hash = string_table_intern_bytes(&named->spelled, named->spelling.items,
                                            named->spelling.count * sizeof(uint64_t), NULL);
    if (!real->kernel && real->offset <= real->address)
        first->start = real->address - real->offset;
    return first;
}

static struct frame make_frame(struct named_frames *named, const struct named_frame *lines, size_t count,
                               bool is_leaf, struct binary *unknown)
{
    const struct named_frame *real = &lines[count - 1];
    bool has_name = count > 1 || real->name;

    if (!has_name && !real->kernel && real->path && has_no_path(real))
        return (struct frame){.binary = unknown};

    uint64_t address = !real->kernel                              ? real->address
                       : real->name && real->offset <= UINT32_MAX ? real->offset
                                                                  : 0;
    return (struct frame){find_binary(named, real), address - (has_name && !is_leaf && address > 0),
                          .label = has_name ? add_label(named, lines, count) : NULL};
}

static bool is_thread_entry(const char *name)
{
    static const char *const entries[] = {"_start",  "clone",    "clone3",
                                          "__clone", "__clone3", "runtime.goexit"};

    for (size_t i = 0; name && i < ARRAY_SIZE(entries); i++)
        if (text_equal(name, entries[i]))
            return true;
    return false;
}

/* A chain passes over the caller of code that has not set its frame pointer. Generated code has not at its
 * beginning and at each of its ends, which text does not show, and HotSpot's by default never has. */
static bool may_skip_generated_code(const struct named_frame *lines, size_t count)
{
    bool is_leaf = true, has_generated = false, has_hotspot = false;

    for (const struct named_frame *line = lines; line < lines + count; line++) {
        if (line->kernel || line->inlined)
            continue;

        const char *file = text_base_name(line->path ?: "");
        has_generated |=
            text_after(file, "jitted-") || (text_after(file, "perf-") && text_ends_with(file, ".map"));
        has_hotspot |= text_equal(file, "libjvm.so");
        if (has_generated && (is_leaf || has_hotspot))
            return true;
        is_leaf = false;
    }
    return false;
}

enum problem named_frames_add(struct named_frames *named, const struct sample_record *sample,
                              struct binary *unknown, frame_vector *frames)
{
    const struct named_frame *lines = sample->named;
    const size_t total = sample->named_count;

    named->labels.count = 0;
    vector_reserve(&named->labels, total); /* so that they stay where they are */
    for (size_t first = 0, last; first < total; first = last + 1) {
        for (last = first;
             last + 1 < total && lines[last].inlined && lines[last + 1].address == lines[last].address;)
            last++;
        if (frames->count == TRACE_MAX_DEPTH)
            return PROBLEM_STACK_TOO_DEEP;
        vector_push(frames, make_frame(named, lines + first, last + 1 - first, first == 0, unknown));
    }
    if (sample->user_cut)
        return PROBLEM_NO_USER_STACK;
    if (sample->has_chain && may_skip_generated_code(lines, total))
        return PROBLEM_CALLER_UNKNOWN;
    return sample->at_depth_limit && !is_thread_entry(lines[total - 1].name) ? PROBLEM_PERF_DEPTH_LIMIT
                                                                             : PROBLEM_NONE;
}
