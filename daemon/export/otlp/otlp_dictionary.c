#include "export/otlp/otlp_dictionary.h"

#define TRACE_ID_SIZE 16
#define SPAN_ID_SIZE 8

void otlp_dictionary_free(struct otlp_dictionary *dictionary)
{
    for (size_t i = 0; i < ARRAY_SIZE(dictionary->tables); i++)
        string_table_free(&dictionary->tables[i]);
    vector_free(&dictionary->location_indexes);
    buffer_free(&dictionary->numbers);
    buffer_free(&dictionary->stack);
}

static uint32_t intern(struct otlp_dictionary *dictionary, uint32_t table, const void *data, size_t size)
{
    bool added;
    uint32_t index = string_table_intern_bytes(&dictionary->tables[table], data, size, &added);

    dictionary->size += added ? size : 0;
    return index;
}

uint32_t otlp_dictionary_string(struct otlp_dictionary *dictionary, const char *text)
{
    return intern(dictionary, DICTIONARY_STRINGS, text, strlen(text));
}

uint32_t otlp_dictionary_attribute(struct otlp_dictionary *dictionary, const char *key, const char *text,
                                   uint64_t number)
{
    CLEANUP(buffer_free) struct buffer message = {0};

    otlp_add_number(&message, ATTRIBUTE_KEY, otlp_dictionary_string(dictionary, key));
    otlp_add_value(&message, text, number);
    return intern(dictionary, DICTIONARY_ATTRIBUTES, message.data, message.size);
}

static void add_attribute(struct otlp_dictionary *dictionary, struct buffer *message, uint32_t field,
                          const char *key, const char *text)
{
    protobuf_add_packed_number(message, field, otlp_dictionary_attribute(dictionary, key, text, 0));
}

/* Addresses are already those of the file, which a mapping of the whole address space says. */
static uint32_t intern_mapping(struct otlp_dictionary *dictionary, const struct stored_binary *binary)
{
    CLEANUP(buffer_free) struct buffer message = {0};

    otlp_add_number(&message, MAPPING_LIMIT, UINT64_MAX);
    otlp_add_number(&message, MAPPING_FILE, otlp_dictionary_string(dictionary, binary->path));
    if (*binary->build_id)
        add_attribute(dictionary, &message, MAPPING_ATTRIBUTES, "process.executable.build_id.gnu",
                      binary->build_id);
    return intern(dictionary, DICTIONARY_MAPPINGS, message.data, message.size);
}

/* A line has no file but its function's. */
static uint32_t intern_function(struct otlp_dictionary *dictionary, const struct source_line *line)
{
    CLEANUP(buffer_free) struct buffer message = {0};
    const struct function *function = line->function;

    otlp_add_number(&message, FUNCTION_PLAIN_NAME, otlp_dictionary_string(dictionary, function->name));
    if (!code_kind_is_of_runtime(function->kind))
        otlp_add_number(&message, FUNCTION_SYSTEM_NAME,
                        otlp_dictionary_string(dictionary, function->linkage_name));
    otlp_add_number(&message, FUNCTION_FILE_NAME,
                    otlp_dictionary_string(dictionary, *line->file ? line->file : function->file));
    otlp_add_number(&message, FUNCTION_START_LINE, function->line);
    return intern(dictionary, DICTIONARY_FUNCTIONS, message.data, message.size);
}

static const char *frame_type(const struct location *location)
{
    static const char *const upstream[CODE_KIND_COUNT] = {[CODE_PYTHON] = "cpython", [CODE_JS] = "v8js"};
    enum code_kind kind = location->lines[location->line_count - 1].function->kind;

    return upstream[kind] ?: code_kind_name(kind);
}

static uint32_t intern_location(struct otlp_dictionary *dictionary, const struct location *location)
{
    CLEANUP(buffer_free) struct buffer message = {0};
    CLEANUP(buffer_free) struct buffer line = {0};

    otlp_add_number(&message, LOCATION_MAPPING, intern_mapping(dictionary, location->binary));
    otlp_add_number(&message, LOCATION_CODE_ADDRESS, location->address);
    for (size_t i = 0; i < location->line_count; i++) {
        otlp_add_number(&line, LINE_FUNCTION_INDEX, intern_function(dictionary, &location->lines[i]));
        otlp_add_number(&line, LINE_IN_FILE, location->lines[i].line);
        protobuf_move_bytes(&message, LOCATION_LINES, &line);
    }
    add_attribute(dictionary, &message, LOCATION_ATTRIBUTES, "profile.frame.type", frame_type(location));
    return intern(dictionary, DICTIONARY_LOCATIONS, message.data, message.size);
}

uint32_t otlp_dictionary_stack(struct otlp_dictionary *dictionary, const struct call_tree *tree,
                               uint32_t leaf)
{
    for (uint32_t node = leaf; node; node = call_tree_parent(tree, node)) {
        uint32_t *index = vector_at(&dictionary->location_indexes, call_tree_label(tree, node));

        *index = *index ?: intern_location(dictionary, call_tree_location(tree, node));
        buffer_add_varint(&dictionary->numbers, *index);
    }
    dictionary->stack.size = 0;
    protobuf_move_bytes(&dictionary->stack, STACK_LOCATIONS, &dictionary->numbers);
    return intern(dictionary, DICTIONARY_STACKS, dictionary->stack.data, dictionary->stack.size);
}

/* Entry 0 is empty, but receivers expect a link's ids to have their lengths. */
static void add_first_entry(struct buffer *message, uint32_t table)
{
    static const uint8_t zeros[TRACE_ID_SIZE];
    CLEANUP(buffer_free) struct buffer entry = {0};

    if (table == DICTIONARY_LINKS) {
        protobuf_add_bytes(&entry, LINK_TRACE_ID, zeros, TRACE_ID_SIZE);
        protobuf_add_bytes(&entry, LINK_SPAN_ID, zeros, SPAN_ID_SIZE);
    }
    protobuf_move_bytes(message, table, &entry);
}

void otlp_dictionary_write(const struct otlp_dictionary *dictionary, struct buffer *request)
{
    CLEANUP(buffer_free) struct buffer message = {0};

    for (uint32_t table = DICTIONARY_MAPPINGS; table < DICTIONARY_FIELD_COUNT; table++) {
        add_first_entry(&message, table);
        VECTOR_FOREACH(entry, &dictionary->tables[table].strings)
            protobuf_add_bytes(&message, table, entry->text, entry->size);
    }
    protobuf_move_bytes(request, REQUEST_DICTIONARY, &message);
}
