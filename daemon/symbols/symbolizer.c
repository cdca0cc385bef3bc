#include "symbols/symbolizer.h"

#include "base/hash_map.h"
#include "binary/name_table.h"
#include "host/host.h"
#include "host/watchdog.h"
#include "symbols/elf_symbols.h"

struct open_binary {
    const struct symbolizer_options *options;
    struct binary *binary;
    struct elf_symbols *symbols;
    uint64_t last_used;
};

struct symbolizer {
    struct symbolizer_options options;
    struct hash_map open; /* by serial */
    uint64_t lookups;
    uint32_t checked; /* the serial of the binary last looked at for changes, until the next trim */
    bool checked_is_intact;
};

struct symbolizer *symbolizer_create(const struct symbolizer_options *options)
{
    struct symbolizer *symbolizer = NEW(struct symbolizer);

    symbolizer->options = *options;
    return symbolizer;
}

static void close_binary(struct open_binary *open)
{
    elf_symbols_close(open->symbols);
    binary_release(open->binary);
    free(open);
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    HASH_MAP_FOREACH(entry, &symbolizer->open)
        close_binary(entry->pointer);
    hash_map_free(&symbolizer->open);
    free(symbolizer);
}

static int compare_most_recent_first(const void *a, const void *b)
{
    return COMPARE((*(struct open_binary *const *)b)->last_used,
                   (*(struct open_binary *const *)a)->last_used);
}

bool symbolizer_trim(struct symbolizer *symbolizer)
{
    VECTOR(struct open_binary *) all = {0};
    size_t kept = 0;

    symbolizer->checked = 0;
    HASH_MAP_FOREACH(entry, &symbolizer->open)
        vector_push(&all, entry->pointer);
    vector_sort(&all, compare_most_recent_first);
    VECTOR_FOREACH(open, &all) {
        size_t size = elf_symbols_memory((*open)->symbols);

        if ((*open)->binary->retired || (kept > 0 && kept + size > symbolizer->options.memory)) {
            hash_map_remove(&symbolizer->open, (*open)->binary->serial);
            close_binary(*open);
        } else {
            kept += size;
        }
    }
    vector_free(&all);
    return symbolizer->open.count > 0;
}

static int open_debug_file(void *context, const char *path)
{
    const struct open_binary *open = context;

    if (open->options->open_debug_file)
        return open->options->open_debug_file(open->options->context, path);
    return host_open_debug_file(open->binary->last_pid, path);
}

static struct elf_symbols *symbols_of(struct symbolizer *symbolizer, struct binary *binary)
{
    struct open_binary *open = hash_map_pointer(&symbolizer->open, binary->serial);

    if (!open) {
        symbolizer_trim(symbolizer);
        open = NEW(struct open_binary);
        open->options = &symbolizer->options;
        open->binary = binary_hold(binary);

        struct debug_search search = {open_debug_file, open, symbolizer->options.debuginfod_urls,
                                      symbolizer->options.debuginfod_cache};
        open->symbols = elf_symbols_open(binary->fd, binary->path, &search);
        hash_map_put(&symbolizer->open, binary->serial)->pointer = open;
    }
    open->last_used = ++symbolizer->lookups;
    return open->symbols;
}

static void set_name(struct symbol *symbol, const char *name, const char *file, uint32_t line)
{
    symbol->frame_count = name ? 1 : 0;
    symbol->frames[0] = (struct symbol_frame){.name = name, .file = file, .line = line};
    if (name)
        symbol->problem = PROBLEM_NONE;
}

static void add_outer_functions(struct symbol *symbol, const struct code_label *label)
{
    while (symbol->frame_count > 0 && (label = label->inlined_into)) {
        symbol->frame_count += symbol->frame_count < SYMBOL_MAX_FRAMES;
        symbol->frames[symbol->frame_count - 1] =
            (struct symbol_frame){.name = label->name, .file = label->file, .line = label->line};
    }
}

static void find_in_file(struct symbolizer *symbolizer, struct binary *binary, uint64_t address,
                         struct symbol *ret)
{
    if (symbolizer->checked != binary->serial)
        symbolizer->checked_is_intact = binary_is_intact(binary);
    if (symbolizer->checked_is_intact) {
        elf_symbols_find(symbols_of(symbolizer, binary), address, ret);
        if (ret->frame_count == 0)
            ret->start = image_function_start(binary->image, address, &ret->size);
    } else {
        ret->problem = PROBLEM_FILE_UNAVAILABLE;
    }
    symbolizer->checked = binary->serial;
}

void symbolizer_find(struct symbolizer *symbolizer, const struct frame *frame, struct symbol *ret)
{
    struct binary *binary = frame->binary;

    ret->frame_count = 0;
    ret->problem = binary->problem;
    ret->start = frame->address;
    ret->size = 0;
    ret->local = 0;
    ret->kind = frame->label ? frame->label->kind : CODE_NATIVE;

    if (frame->label) {
        ret->problem = frame->label->problem;
        set_name(ret, frame->label->name, frame->label->file, frame->label->line);
        add_outer_functions(ret, frame->label);
        for (size_t i = 0; ret->kind != CODE_NATIVE && i < ret->frame_count; i++)
            ret->frames[i].declared_file = ret->frames[i].file;
        ret->start = frame->label->name ? frame->label->start : frame->address;
        ret->size = frame->label->size;
    } else if (binary->names) {
        set_name(ret, name_table_find(binary->names, frame->address, &ret->start, &ret->size), NULL, 0);
    } else if (binary->image) {
        watchdog_parsing(WATCHDOG_NAMER, binary->file_identity);
        find_in_file(symbolizer, binary, frame->address, ret);
        watchdog_parsing(WATCHDOG_NAMER, 0);
    }
}
