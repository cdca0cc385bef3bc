#include "export/pprof/pprof_tables.h"

#include "export/protobuf.h"

void pprof_tables_begin(struct pprof_tables *tables, struct buffer *output, size_t longest_text)
{
    Pprof__Profile part = PPROF__PROFILE__INIT;

    *tables = (struct pprof_tables){.output = output,
                                    .longest_text = longest_text,
                                    .mappings = KEY_TABLE(1),
                                    .locations = KEY_TABLE(1),
                                    .functions = KEY_TABLE(1)};
    PROTOBUF_SET_ONE(part, string_table, (char *)"");
    protobuf_add(output, &part.base);
}

void pprof_tables_free(struct pprof_tables *tables)
{
    string_table_free(&tables->strings);
    key_table_free(&tables->mappings);
    key_table_free(&tables->locations);
    key_table_free(&tables->functions);
}

int64_t pprof_define_string(struct pprof_tables *tables, const char *text)
{
    bool added;
    uint32_t id = string_table_intern_bytes(&tables->strings, text,
                                            protobuf_text_length(text, tables->longest_text), &added);

    if (added) {
        Pprof__Profile part = PPROF__PROFILE__INIT;

        PROTOBUF_SET_ONE(part, string_table, (char *)string_table_text(&tables->strings, id));
        protobuf_add(tables->output, &part.base);
    }
    return id;
}

/* A mapping of the whole address space tells pprof that addresses are already those of the file, which
 * is what lets it disassemble. */
uint64_t pprof_define_mapping(struct pprof_tables *tables, const struct stored_binary *binary)
{
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    Pprof__Profile part = PPROF__PROFILE__INIT;
    bool added;

    mapping.id = pair_intern(&tables->mappings, 0, binary->id, &added);
    if (!added)
        return mapping.id;
    mapping.memory_limit = UINT64_MAX;
    mapping.filename = pprof_define_string(tables, binary->path);
    mapping.build_id = pprof_define_string(tables, binary->build_id);
    mapping.has_functions = mapping.has_filenames = mapping.has_line_numbers = mapping.has_inline_frames =
        true;
    PROTOBUF_SET_ONE(part, mapping, &mapping);
    protobuf_add(tables->output, &part.base);
    return mapping.id;
}

static uint64_t define_function(struct pprof_tables *tables, const struct source_line *line)
{
    Pprof__Function function = PPROF__FUNCTION__INIT;
    Pprof__Profile part = PPROF__PROFILE__INIT;
    bool added;

    function.id = pair_intern(&tables->functions, line->function->id, line->file_id, &added);
    if (!added)
        return function.id;
    function.name = pprof_define_string(tables, line->function->name);

    /* pprof takes a name that equals the system's for C++, and would strip `<module>` as a template's
     * arguments. */
    if (!code_kind_is_of_runtime(line->function->kind))
        function.system_name = pprof_define_string(tables, line->function->linkage_name);
    function.filename = pprof_define_string(tables, *line->file ? line->file : line->function->file);
    function.start_line = line->function->line;
    PROTOBUF_SET_ONE(part, function, &function);
    protobuf_add(tables->output, &part.base);
    return function.id;
}

static void write_location(struct pprof_tables *tables, const struct location *location, uint64_t id)
{
    AUTO_FREE Pprof__Line *lines = xcalloc(location->line_count, sizeof(*lines));
    AUTO_FREE Pprof__Line **pointers = xcalloc(location->line_count, sizeof(*pointers));
    Pprof__Location message = PPROF__LOCATION__INIT;
    Pprof__Profile part = PPROF__PROFILE__INIT;

    for (size_t i = 0; i < location->line_count; i++) {
        pprof__line__init(&lines[i]);
        lines[i].function_id = define_function(tables, &location->lines[i]);
        lines[i].line = location->lines[i].line;
        pointers[i] = &lines[i];
    }
    message.id = id;
    message.mapping_id = pprof_define_mapping(tables, location->binary);
    message.address = location->address;
    message.n_line = location->line_count;
    message.line = pointers;
    PROTOBUF_SET_ONE(part, location, &message);
    protobuf_add(tables->output, &part.base);
}

uint64_t pprof_define_location(struct pprof_tables *tables, const struct location *location)
{
    bool added;
    uint64_t id = pair_intern(&tables->locations, 0, location->id, &added);

    if (added)
        write_location(tables, location, id);
    return id;
}

Pprof__ValueType pprof_define_type(struct pprof_tables *tables, const char *type, const char *unit)
{
    Pprof__ValueType message = PPROF__VALUE_TYPE__INIT;

    message.type = pprof_define_string(tables, type);
    message.unit = pprof_define_string(tables, unit);
    return message;
}
