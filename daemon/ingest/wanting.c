#include "ingest/wanting.h"

#include "base/clock.h"
#include "ingest/recovery.h"

#define LONGEST_PAUSE (5 * MINUTE)

void wanting_note(struct wanting *wanting, struct symbolizer *symbolizer, uint32_t location,
                  const struct frame *frame, const struct symbol *symbol)
{
    struct binary *binary = frame->binary;
    enum symbol_detail own = symbol_detail(symbol);

    if (own == SYMBOL_WITH_LINES || frame->label || binary->names || binary->address_kind != ADDRESS_VIRTUAL)
        return;

    enum symbol_detail of_files = symbolizer_detail(symbolizer, binary);
    if (of_files == SYMBOL_WITH_LINES)
        return;

    struct hash_entry *position = hash_map_put(&wanting->positions, binary->serial);
    if (position->number == 0) {
        vector_push(&wanting->binaries, (struct wanting_binary){binary_hold(binary), .detail = of_files,
                                                                .since = clock_monotonic()});
        position->number = wanting->binaries.count;
    }

    struct wanting_binary *wanted = &wanting->binaries.items[position->number - 1];
    wanted->detail = MIN(wanted->detail, of_files);
    vector_push(&wanted->locations,
                (struct wanting_location){frame->address, location, (uint8_t)own, (uint8_t)symbol->problem});
}

static void release_file(struct wanting_binary *wanted)
{
    struct binary *file = wanted->binary;

    wanted->binary = binary_of_build_id(file->path, file->build_id);
    wanted->binary->fingerprint = file->fingerprint;
    wanted->binary->retired = true;
    binary_release(file);
}

/* Only the file itself has the name of the debug file that lies beside it. */
static void reopen_file(struct wanting_binary *wanted)
{
    struct binary *gone = wanted->binary;
    struct binary *file = recovery_reopen_binary(&(struct binary_row){
        0, gone->path, gone->build_id, (int64_t)gone->fingerprint, ADDRESS_VIRTUAL, false});

    file->retired = true;
    if (file->image)
        wanted->binary = file;
    binary_release(file->image ? gone : file);
}

void wanting_end_search(struct wanting_binary *wanted)
{
    if (wanted->binary->image && wanted->binary->retired)
        release_file(wanted);
}

void wanting_release_files(struct wanting *wanting)
{
    VECTOR_FOREACH(wanted, &wanting->binaries)
        wanting_end_search(wanted);
}

struct wanting_binary *wanting_next_due(struct wanting *wanting, int64_t last_query)
{
    int64_t now = clock_monotonic();

    for (size_t left = wanting->binaries.count; left > 0; left--) {
        struct wanting_binary *wanted = &wanting->binaries.items[wanting->next++ % wanting->binaries.count];

        if (!wanted->binary->retired && wanted->detail < SYMBOL_WITH_LINES &&
            (now > wanted->next_search || last_query > wanted->last_search)) {
            wanted->last_search = now;
            wanted->next_search = now + MIN(3 * (now - wanted->since), LONGEST_PAUSE);
            return wanted;
        }
    }
    return NULL;
}

bool wanting_search(struct wanting_binary *wanted, struct symbolizer *symbolizer)
{
    if (wanted->detail == SYMBOL_WITH_LINES)
        return false;
    if (!wanted->binary->image)
        reopen_file(wanted);
    else if (!binary_is_intact(wanted->binary))
        release_file(wanted);
    return symbolizer_search_again(symbolizer, wanted->binary, &wanted->detail);
}

void wanting_free(struct wanting *wanting)
{
    VECTOR_FOREACH(wanted, &wanting->binaries) {
        binary_release(wanted->binary);
        vector_free(&wanted->locations);
    }
    vector_free(&wanting->binaries);
    hash_map_free(&wanting->positions);
}
