/* Asks each source of names in turn. None is read before the first lookup that needs it. */
#include "symbols/elf_symbols.h"

#include <stdio.h>

#include "binary/go_table.h"
#include "symbols/debug_files.h"
#include "symbols/dwarf/debug_info.h"
#include "symbols/name_cache.h"
#include "symbols/plt.h"

struct elf_symbols {
    char *path;
    char *debug_path; /* of the file with the DWARF, if that is another and has one */
    struct debug_search search;
    struct elf_file *binary; /* or what stands in for it; NULL if it is malformed or missing */
    bool is_missing;
    struct go_table *go;

    bool has_searched;
    struct elf_file *debug_file;
    enum symbol_detail detail; /* the most that either file gives */

    bool loaded; /* all that follows */
    struct elf_file *embedded_file;
    struct symbol_table table;
    struct plt plt;
    struct debug_info *debug_info;

    struct name_cache names;
    struct arena texts; /* of the last lookup */
};

/* Takes binary. */
static struct elf_symbols *create(struct elf_file *binary, const char *path,
                                  const struct debug_search *search)
{
    struct elf_symbols *symbols = NEW(struct elf_symbols);

    symbols->path = xstrdup(path);
    symbols->search = *search;
    symbols->binary = binary;
    if (binary)
        symbols->go = go_table_open(binary->elf);
    return symbols;
}

struct elf_symbols *elf_symbols_open(int fd, const char *path, const struct debug_search *search)
{
    return create(elf_file_open(fd), path, search);
}

struct elf_symbols *elf_symbols_open_by_id(struct reader build_id, const char *path,
                                           const struct debug_search *search)
{
    char *debug_path;
    struct elf_symbols *symbols = create(debug_files_find_by_id(search, build_id, &debug_path), path, search);

    symbols->debug_path = debug_path;
    symbols->is_missing = !symbols->binary;
    return symbols;
}

void elf_symbols_close(struct elf_symbols *symbols)
{
    if (!symbols)
        return;
    arena_free(&symbols->texts);
    name_cache_free(&symbols->names);
    debug_info_close(symbols->debug_info);
    plt_free(&symbols->plt);
    symbol_table_free(&symbols->table);
    go_table_close(symbols->go);
    elf_file_close(symbols->embedded_file);
    elf_file_close(symbols->debug_file);
    elf_file_close(symbols->binary);
    free(symbols->debug_path);
    free(symbols->path);
    free(symbols);
}

static void load_symbol_table(struct elf_symbols *symbols)
{
    struct symbol_table *table = &symbols->table;

    table->binary = symbols->binary;
    if (!symbol_table_add(table, symbols->debug_file, SHT_SYMTAB) &&
        !symbol_table_add(table, symbols->binary, SHT_SYMTAB)) {
        struct reader embedded = elf_file_read_named(symbols->binary, ".gnu_debugdata");

        symbols->embedded_file = elf_file_open_xz(embedded);
        symbols->binary->damaged |= embedded.size > 0 && !symbols->embedded_file;
        symbol_table_add(table, symbols->embedded_file, SHT_SYMTAB);
    }
    symbol_table_add(table, symbols->binary, SHT_DYNSYM);
    range_index_sort(&table->ranges);
}

static void search_for_debug_file(struct elf_symbols *symbols)
{
    AUTO_FREE char *debug_path = NULL;

    if (symbols->has_searched || !symbols->binary)
        return;
    symbols->has_searched = true;
    if (!elf_file_section(symbols->binary, ".debug_info"))
        symbols->debug_file = debug_files_find(&symbols->search, symbols->binary, symbols->path, &debug_path);
    if (symbols->debug_file)
        replace_string(&symbols->debug_path, debug_path);
    symbols->detail = MAX(debug_files_detail(symbols->binary), debug_files_detail(symbols->debug_file));
}

enum symbol_detail elf_symbols_detail(struct elf_symbols *symbols)
{
    search_for_debug_file(symbols);
    return symbols->detail;
}

static void load(struct elf_symbols *symbols)
{
    symbols->loaded = true;
    search_for_debug_file(symbols);
    load_symbol_table(symbols);
    symbols->debug_info = debug_info_open(&(struct debug_info_source){
        .file = symbols->debug_file ? symbols->debug_file : symbols->binary,
        .path = symbols->debug_file || symbols->debug_path ? symbols->debug_path : symbols->path,
        .binary_path = symbols->path,
        .search = &symbols->search,
        .names = &symbols->names,
    });
}

static const char *cut_to_limit(struct elf_symbols *symbols, const char *name)
{
    if (!name || strnlen(name, SYMBOL_MAX_NAME) < SYMBOL_MAX_NAME)
        return name;
    return arena_copy(&symbols->texts, name, SYMBOL_MAX_NAME - 1);
}

static const char *stub_name(struct elf_symbols *symbols, const char *target)
{
    char name[SYMBOL_MAX_NAME];
    int length = snprintf(name, sizeof(name), "%.*s@plt", (int)(sizeof(name) - sizeof("@plt")), target);

    return arena_copy(&symbols->texts, name, (size_t)length);
}

/* Returns the frame of the real function. */
static struct symbol_frame *set_function(struct symbol *symbol, const struct function_symbol *function)
{
    if (symbol->frame_count == 0)
        symbol->frames[symbol->frame_count++] = (struct symbol_frame){0};
    symbol->start = function->start;
    symbol->size = function->size;
    symbol->local = function->local;
    return &symbol->frames[symbol->frame_count - 1];
}

static void find_native(struct elf_symbols *symbols, uint64_t address, struct symbol *ret)
{
    struct function_symbol function;

    if (!symbols->loaded)
        load(symbols);
    if (plt_find(&symbols->plt, &symbols->table, address, &function)) {
        struct symbol_frame *frame = set_function(ret, &function);

        frame->name = stub_name(symbols, name_cache_get(&symbols->names, function.name));
        frame->linkage_name = stub_name(symbols, function.name);
        return;
    }
    if (symbols->debug_info)
        debug_info_find(symbols->debug_info, address, ret);
    if (symbol_table_find(&symbols->table, address, &function)) {
        struct symbol_frame *frame = set_function(ret, &function);

        frame->name = name_cache_get(&symbols->names, function.name);
        frame->linkage_name = function.name;
    } else if (ret->frame_count > 0 && !ret->frames[ret->frame_count - 1].name) {
        ret->frame_count = 0;
        ret->start = ret->size = 0;
    }
}

static enum problem diagnose(const struct elf_symbols *symbols, const struct symbol *symbol)
{
    bool named = symbol->frame_count > 0;

    if (symbols->is_missing)
        return PROBLEM_FILE_UNAVAILABLE;
    if (!symbols->binary || (symbols->binary->damaged && !named))
        return PROBLEM_FILE_MALFORMED;
    if (symbols->binary->damaged || (symbols->debug_file && symbols->debug_file->damaged))
        return PROBLEM_DEBUG_DATA_MALFORMED;
    return named ? PROBLEM_NONE : PROBLEM_NO_SYMBOL;
}

void elf_symbols_find(struct elf_symbols *symbols, uint64_t address, struct symbol *ret)
{
    memset(ret, 0, offsetof(struct symbol, frames));
    arena_free(&symbols->texts);
    /* Go's own table says all that its DWARF does, and needs no decompressing. */
    if (symbols->binary && !(symbols->go && go_table_find_symbol(symbols->go, address, ret)))
        find_native(symbols, address, ret);
    for (size_t i = 0; i < ret->frame_count; i++) {
        ret->frames[i].name = cut_to_limit(symbols, ret->frames[i].name);
        ret->frames[i].linkage_name = cut_to_limit(symbols, ret->frames[i].linkage_name);
    }
    if (ret->problem == PROBLEM_NONE)
        ret->problem = diagnose(symbols, ret);
}

size_t elf_symbols_memory(const struct elf_symbols *symbols)
{
    const struct elf_file *files[] = {symbols->binary, symbols->debug_file, symbols->embedded_file};
    size_t total = sizeof(*symbols) + name_cache_memory(&symbols->names) + symbols->texts.size +
                   symbols->table.ranges.count * sizeof(struct range) +
                   symbols->plt.targets.capacity * sizeof(struct hash_entry);

    for (size_t i = 0; i < ARRAY_SIZE(files); i++)
        total += files[i] ? files[i]->memory : 0;
    for (size_t i = 0; i < symbols->table.source_count; i++)
        total += symbols->table.sources[i].symbols.size + symbols->table.sources[i].names.size;
    return total + (symbols->debug_info ? debug_info_memory(symbols->debug_info) : 0);
}
