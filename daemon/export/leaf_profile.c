#include "export/leaf_profile.h"

#include <inttypes.h>

#include "base/buffer.h"

#define MOST_NAMED 6

struct candidate {
    const struct stored_binary *binary;
    uint64_t samples;
};

void leaf_profile_free(struct leaf_profile *profile)
{
    vector_free(&profile->leaves);
}

/* Higher is better. */
static int usefulness(const struct stored_binary *binary)
{
    return (binary->address_kind != ADDRESS_NONE) + (binary->address_kind == ADDRESS_VIRTUAL) +
           (binary->address_kind != ADDRESS_NONE && binary->path[0] != '[' && !binary->kernel);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;

    if (!a->binary || !b->binary)
        return COMPARE(!a->binary, !b->binary);
    if (usefulness(a->binary) != usefulness(b->binary))
        return COMPARE(usefulness(b->binary), usefulness(a->binary));
    return a->samples != b->samples ? COMPARE(b->samples, a->samples) : COMPARE(a->binary->id, b->binary->id);
}

/* With the build ID, since two builds may have had one path. */
static void describe(struct buffer *text, const struct candidate *candidate)
{
    buffer_printf(text, "%.200s (", candidate->binary->path);
    if (*candidate->binary->build_id)
        buffer_printf(text, "build %.8s, ", candidate->binary->build_id);
    buffer_printf(text, "%" PRIu64 " sample%s)", candidate->samples, candidate->samples == 1 ? "" : "s");
}

static void note_choice(struct cursor *cursor, const struct candidate *candidates, size_t count)
{
    CLEANUP(buffer_free) struct buffer text = {0};

    describe(&text, &candidates[0]);
    cursor_note(cursor, "%zu binaries match; using %s; choose with --binary, --pid or --run", count,
                buffer_text(&text));
    text.size = 0;
    for (size_t i = 1; i < MIN(count, MOST_NAMED); i++) {
        buffer_add_text(&text, i > 1 ? ", " : "");
        describe(&text, &candidates[i]);
    }
    if (count > MOST_NAMED)
        buffer_printf(&text, " and %zu more", count - MOST_NAMED);
    cursor_note(cursor, "left out: %s", buffer_text(&text));
}

static struct candidate choose_binary(const struct leaf_profile *profile, struct cursor *cursor)
{
    VECTOR(struct candidate) candidates = {0};

    VECTOR_FOREACH(leaf, &profile->leaves) {
        if (leaf->samples == 0)
            continue;
        struct candidate *candidate = vector_at(&candidates, leaf->location->binary->id);
        candidate->binary = leaf->location->binary;
        candidate->samples += leaf->samples;
    }
    vector_sort(&candidates, compare_candidates);

    size_t count = VECTOR_PARTITION(&candidates, candidate, candidate->binary);
    struct candidate chosen = count > 0 ? candidates.items[0] : (struct candidate){0};
    if (count > 1)
        note_choice(cursor, candidates.items, count);
    vector_free(&candidates);
    return chosen;
}

static int compare_leaves(const void *left, const void *right)
{
    const struct location *a = ((const struct leaf *)left)->location,
                          *b = ((const struct leaf *)right)->location;

    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(a->id, b->id);
}

int leaf_profile_read(struct leaf_profile *profile, struct cursor *cursor, const char *format_name,
                      struct error *error)
{
    const struct sample *sample;
    size_t kept = 0;
    int r;

    while ((r = cursor_next(cursor, &sample, error)) > 0) {
        const struct location *location = cursor_leaf(cursor);
        struct leaf *leaf = vector_at(&profile->leaves, location->id);

        leaf->location = location;
        leaf->samples += sample->action == SAMPLE_TAKEN ? sample->count : 0;
    }
    if (r < 0)
        return r;

    struct candidate chosen = choose_binary(profile, cursor);
    if (!chosen.binary || chosen.binary->address_kind == ADDRESS_NONE)
        return error_set(error, -ENODATA,
                         "the %s format needs the address of each sample, and these have none; "
                         "give perf script -F the ip and dso fields, or use a format such as folded",
                         format_name);

    VECTOR_FOREACH(leaf, &profile->leaves)
        if (leaf->samples > 0 && leaf->location->binary == chosen.binary)
            profile->leaves.items[kept++] = *leaf;
    profile->leaves.count = kept;
    profile->binary = chosen.binary;
    profile->samples = chosen.samples;
    vector_sort(&profile->leaves, compare_leaves);
    return 0;
}
