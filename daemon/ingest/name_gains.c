#include "ingest/name_gains.h"

#include "base/hash.h"

static struct binary_gains *gains_of(struct name_gains *gains, const struct binary *binary, uint64_t key)
{
    struct hash_entry *position = hash_map_put(&gains->positions, key);

    if (position->number == 0) {
        vector_push(&gains->binaries,
                    (struct binary_gains){
                        arena_copy(&gains->text, binary->path, strlen(binary->path)),
                        .build_id = arena_copy(&gains->text, binary->build_id, strlen(binary->build_id))});
        position->number = gains->binaries.count;
    }
    return &gains->binaries.items[position->number - 1];
}

void name_gains_count(struct name_gains *gains, const struct frame *frame, enum symbol_detail before,
                      enum symbol_detail after)
{
    const struct binary *binary = frame->binary;

    if (before == after && after != SYMBOL_NAMELESS)
        return;

    uint64_t key = hash_text(binary->path, hash_text(binary->build_id, 0));
    struct hash_entry *counted =
        hash_map_put(&gains->counted, hash_bytes(&frame->address, sizeof(frame->address), key));
    if (counted->number++ > 0)
        return;

    struct binary_gains *own = gains_of(gains, binary, key);
    if (after == SYMBOL_NAMELESS)
        own->nameless++;
    else if (before == SYMBOL_NAMELESS)
        own->named++;
    else
        own->lined++;
}

void name_gains_free(struct name_gains *gains)
{
    vector_free(&gains->binaries);
    hash_map_free(&gains->positions);
    hash_map_free(&gains->counted);
    arena_free(&gains->text);
}
