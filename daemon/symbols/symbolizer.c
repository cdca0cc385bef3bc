#include "symbols/symbolizer.h"

#include <errno.h>

#include "base/buffer.h"
#include "base/file.h"
#include "base/hash_map.h"
#include "binary/name_table.h"
#include "host/host.h"
#include "host/watchdog.h"
#include "symbols/debug_cache.h"
#include "symbols/elf_symbols.h"

struct open_binary {
    const struct symbolizer_options *options;
    struct binary *binary;
    struct elf_symbols *symbols;
    uint64_t last_used;
    struct buffer awaited; /* the build ID of a file that the source did not have yet, or empty */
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
    buffer_free(&open->awaited);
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

static bool wait_is_over(const struct open_binary *open)
{
    const struct debug_source *source = &open->options->source;

    if (open->awaited.size == 0)
        return false;

    AUTO_CLOSE int fd = source->open(source->context, reader_of(open->awaited.data, open->awaited.size));
    return fd != -EINPROGRESS;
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

        if ((*open)->binary->retired || wait_is_over(*open) ||
            (kept > 0 && kept + size > symbolizer->options.memory)) {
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

static int open_cached(const struct open_binary *open, struct reader build_id, const char *name)
{
    const char *cache = open->options->cache;

    return cache ? debug_cache_open(cache, build_id.data, build_id.size, name) : -ENOENT;
}

static int ask_source(void *context, struct reader build_id)
{
    struct open_binary *open = context;
    const struct debug_source *source = &open->options->source;
    int fd = open_cached(open, build_id, CACHED_DEBUG_FILE);

    if (fd < 0 && source->open)
        fd = source->open(source->context, build_id);
    if (fd == -EINPROGRESS && open->awaited.size == 0)
        buffer_add(&open->awaited, build_id.data, build_id.size);
    return fd >= 0 ? fd : open_cached(open, build_id, CACHED_WITHOUT_DWARF);
}

static struct elf_symbols *open_symbols(struct open_binary *open)
{
    const struct binary *binary = open->binary;
    const struct debug_search search = {open_debug_file, open, {ask_source, open}};
    uint8_t build_id[LONGEST_BUILD_ID];

    if (binary->image)
        return elf_symbols_open(binary->fd, binary->path, &search);

    size_t size = strlen(binary->build_id) / 2;
    for (size_t i = 0; i < size; i++)
        build_id[i] =
            (uint8_t)strtoul((char[]){binary->build_id[2 * i], binary->build_id[2 * i + 1], 0}, NULL, 16);
    return elf_symbols_open_by_id(reader_of(build_id, size), binary->path, &search);
}

static struct open_binary *find_open(struct symbolizer *symbolizer, struct binary *binary)
{
    struct open_binary *open = hash_map_pointer(&symbolizer->open, binary->serial);

    if (!open) {
        symbolizer_trim(symbolizer);
        open = NEW(struct open_binary);
        open->options = &symbolizer->options;
        open->binary = binary_hold(binary);
        open->symbols = open_symbols(open);
        hash_map_put(&symbolizer->open, binary->serial)->pointer = open;
    }
    open->last_used = ++symbolizer->lookups;
    return open;
}

/* Tells the watchdog which file this thread is parsing, or with 0 that it has finished. */
static void announce(const struct symbolizer *symbolizer, uint64_t file_identity)
{
    watchdog_parsing(symbolizer->options.is_late ? WATCHDOG_LATE_NAMER : WATCHDOG_NAMER, file_identity);
}

enum symbol_detail symbolizer_detail(struct symbolizer *symbolizer, const struct binary *binary)
{
    struct open_binary *open = hash_map_pointer(&symbolizer->open, binary->serial);

    announce(symbolizer, binary->file_identity);

    enum symbol_detail detail = open ? elf_symbols_detail(open->symbols) : SYMBOL_NAMELESS;
    announce(symbolizer, 0);
    return detail;
}

bool symbolizer_search_again(struct symbolizer *symbolizer, struct binary *binary, enum symbol_detail *detail)
{
    struct symbolizer_options options = symbolizer->options;
    struct open_binary trial = {&options, .binary = binary};

    options.source = (struct debug_source){0};
    announce(symbolizer, binary->file_identity);
    trial.symbols = open_symbols(&trial);

    enum symbol_detail found = elf_symbols_detail(trial.symbols);
    elf_symbols_close(trial.symbols);
    announce(symbolizer, 0);
    if (found <= *detail)
        return false;
    *detail = found;

    struct open_binary *outdated = hash_map_pointer(&symbolizer->open, binary->serial);
    if (outdated) {
        hash_map_remove(&symbolizer->open, binary->serial);
        close_binary(outdated);
    }
    return true;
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

/* Returns as symbolizer_find() does. */
static bool find_in_file(struct symbolizer *symbolizer, struct binary *binary, uint64_t address,
                         struct symbol *ret)
{
    const struct open_binary *open = NULL;

    if (symbolizer->checked != binary->serial)
        symbolizer->checked_is_intact = !binary->image || binary_is_intact(binary);
    if (symbolizer->checked_is_intact) {
        open = find_open(symbolizer, binary);
        elf_symbols_find(open->symbols, address, ret);
        if (ret->frame_count == 0 && binary->image)
            ret->start = image_function_start(binary->image, address, &ret->size);
    } else {
        ret->problem = PROBLEM_FILE_UNAVAILABLE;
    }
    symbolizer->checked = binary->serial;
    return !open || open->awaited.size == 0;
}

bool symbolizer_find(struct symbolizer *symbolizer, const struct frame *frame, struct symbol *ret)
{
    struct binary *binary = frame->binary;
    bool is_final = true;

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
    } else if (binary->address_kind == ADDRESS_VIRTUAL) {
        announce(symbolizer, binary->file_identity);
        is_final = find_in_file(symbolizer, binary, frame->address, ret);
        announce(symbolizer, 0);
        if (ret->problem == PROBLEM_NO_SYMBOL && binary->is_interpreter)
            ret->problem = PROBLEM_INTERPRETER_STRIPPED;
    }
    return is_final;
}
