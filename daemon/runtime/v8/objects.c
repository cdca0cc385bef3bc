#include "runtime/v8/objects.h"

#include "base/hash.h"
#include "base/random.h"
#include "bpf/interpreter.h"
#include "runtime/interpreter/code_table.h"

#define GENERATION_MEMORY (24 * MIB)
#define ALLOCATION_OVERHEAD 128 /* malloc's, and the object's share of the maps */

struct v8_objects v8_objects_of(uint64_t *sent) // NOLINT(readability-non-const-parameter): it is kept
{
    return (struct v8_objects){.sent = sent, .secret = random_number()};
}

static void clear_note(struct v8_objects *objects, uint64_t identity)
{
    if (objects->sent[identity % SENT_CODE_SLOTS] == identity)
        objects->sent[identity % SENT_CODE_SLOTS] = 0;
}

void v8_objects_unsettle(struct v8_objects *objects, uint64_t identity)
{
    clear_note(objects, V8_SETTLED(identity));
}

static void ask_again(struct v8_objects *objects, uint64_t identity)
{
    clear_note(objects, identity);
    v8_objects_unsettle(objects, identity);
}

static void free_generation(struct hash_map *generation)
{
    HASH_MAP_FOREACH(entry, generation) {
        struct v8_object *object = entry->pointer;

        for (size_t i = 0; i < ARRAY_SIZE(object->parts); i++)
            buffer_free(&object->parts[i]);
        vector_free(&object->lines.starts);
        vector_free(&object->inlined);
        vector_free(&object->positions);
        call_sites_free(&object->sites);
        free(object);
    }
    hash_map_free(generation);
}

void v8_objects_free(struct v8_objects *objects)
{
    free_generation(&objects->newer);
    free_generation(&objects->older);
}

static void make_room(struct v8_objects *objects)
{
    if (objects->newer_memory < GENERATION_MEMORY)
        return;
    HASH_MAP_FOREACH(entry, &objects->older)
        ask_again(objects, ((struct v8_object *)entry->pointer)->identity);
    free_generation(&objects->older);
    objects->older = objects->newer;
    objects->newer = (struct hash_map){0};
    objects->newer_memory = 0;
}

void v8_objects_weigh(struct v8_objects *objects, struct v8_object *object)
{
    size_t memory = sizeof(*object) + ALLOCATION_OVERHEAD + object->lines.starts.capacity * sizeof(uint32_t) +
                    object->inlined.capacity * sizeof(uint64_t) +
                    object->positions.capacity * sizeof(*object->positions.items) +
                    call_sites_memory(&object->sites);

    for (size_t i = 0; i < ARRAY_SIZE(object->parts); i++)
        memory += object->parts[i].capacity;
    objects->newer_memory += memory - object->memory;
    object->memory = memory;
}

/* Whatever is used moves to the newer generation. */
static struct v8_object *use(struct v8_objects *objects, uint64_t key)
{
    struct v8_object *object = hash_map_pointer(&objects->newer, key);

    if (!object && (object = hash_map_pointer(&objects->older, key))) {
        hash_map_remove(&objects->older, key);
        hash_map_put(&objects->newer, key)->pointer = object;
        objects->newer_memory += object->memory;
    }
    return object;
}

struct v8_object *v8_objects_find(struct v8_objects *objects, uint32_t pid, uint64_t identity)
{
    struct v8_object *object = use(objects, code_identity_key(objects->secret, pid, identity));

    if (object && object->type >= V8_SCRIPT)
        return object;
    ask_again(objects, identity);
    return NULL;
}

/* A string is Latin-1 or UTF-16. A NUL, or half of a pair of surrogates, becomes U+FFFD. */
static void add_name(struct buffer *name, struct reader text, size_t width)
{
    while (reader_left(&text) >= width) {
        uint32_t character = (uint32_t)reader_unsigned(&text, width);
        struct reader rest = text;
        uint32_t second = reader_u16(&rest);

        if (character >> 10 == 0xd800 >> 10 && second >> 10 == 0xdc00 >> 10) {
            character = 0x10000 + ((character & 0x3ff) << 10 | (second & 0x3ff));
            text = rest;
        }
        buffer_add_utf8(name, character == 0 || character >> 11 == 0xd800 >> 11 ? 0xfffd : character);
    }
}

/* An attempt that failed may have left some, so a part with the number 0 begins anew. */
static void add_bytes(struct buffer *buffer, const struct v8_part *part, struct reader bytes)
{
    if (part->number == 0)
        buffer->size = 0;
    if (part->type == V8_NAME)
        add_name(buffer, bytes, part->width == 2 ? 2 : 1);
    else
        buffer_add(buffer, bytes.data, bytes.size);
}

static void complete(struct v8_objects *objects, struct v8_object *object, const struct v8_part *part)
{
    struct buffer *name = &object->parts[V8_NAME];

    object->type = part->type;
    object->owner = part->reference;
    object->line_offset = (int32_t)part->number;
    object->is_maglev = part->type == V8_OPTIMISED && part->number;
    object->name_hash = hash_bytes(name->data, name->size, objects->secret);
    if (name->size > 0)
        buffer_text(name);
}

static void add_part(struct v8_objects *objects, struct v8_object *object, const struct v8_part *part,
                     struct reader bytes)
{
    if (part->type == V8_SOURCE) {
        if (part->number == object->lines.length * part->width)
            line_index_add(&object->lines, bytes, part->width);
    } else if (part->type == V8_UNREAD_SOURCE) {
        object->unread_source = *part;
    } else if (object->type >= V8_SCRIPT) {
        return; /* it came again, because another object had taken its slot in objects->sent */
    } else if (part->type < V8_SOURCE) {
        add_bytes(&object->parts[part->type], part, bytes);
    } else if (part->type == V8_INLINED_FUNCTION) {
        *vector_at(&object->inlined, part->number % V8_MAX_INLINED) = part->reference;
    } else {
        complete(objects, object, part);
    }
}

void v8_objects_add(struct v8_objects *objects, uint32_t pid, struct reader section)
{
    struct v8_part part;

    reader_copy(&section, &part, sizeof(part));

    uint64_t key = code_identity_key(objects->secret, pid, part.identity);
    struct v8_object *object = use(objects, key);
    if (!object) {
        object = hash_map_put(&objects->newer, key)->pointer = NEW(struct v8_object);
        object->identity = part.identity;
    }
    add_part(objects, object, &part, reader_slice(&section, reader_left(&section)));
    v8_objects_weigh(objects, object);
    make_room(objects);
}
