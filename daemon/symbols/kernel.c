#include "symbols/kernel.h"

#include "arch/arch.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/hash_map.h"
#include "base/text.h"
#include "binary/name_table.h"
#include "host/host.h"
#include "symbols/kallsyms.h"

/* Reading kallsyms takes about 50 ms. */
#define RELOAD_INTERVAL (30 * SECOND)

/* kallsyms has no sizes, so a function is taken to reach the next symbol of any kind, if that is this near.
 */
#define LARGEST_FUNCTION (64 * KIB)

/* A function outside the kernel's own text. */
struct loaded_function {
    uint64_t start, end;
    struct binary *owner; /* NULL for a symbol that is not code, and only ends the one before */
    struct code_label label;
};

struct kernel {
    struct binary *text, *unknown;
    uint64_t text_start, text_end;
    VECTOR(struct loaded_function) functions; /* by address */
    struct hash_map owners;                   /* binaries, by the hash of their name */
    int64_t next_load;
    uint64_t modules_hash;
    int64_t next_modules_check;
};

static struct binary *create_binary(const char *name, enum address_kind address_kind)
{
    struct binary *binary = binary_create(name, address_kind, PROBLEM_KERNEL_HIDDEN);

    binary->kernel = true;
    return binary;
}

struct kernel *kernel_create(void)
{
    struct kernel *kernel = NEW(struct kernel);

    kernel->unknown = create_binary("[kernel]", ADDRESS_NONE);
    return kernel;
}

static void free_names(struct loaded_function *functions, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free((char *)functions[i].label.name);
}

void kernel_destroy(struct kernel *kernel)
{
    if (!kernel)
        return;
    free_names(kernel->functions.items, kernel->functions.count);
    vector_free(&kernel->functions);
    HASH_MAP_FOREACH(entry, &kernel->owners)
        binary_release(entry->pointer);
    hash_map_free(&kernel->owners);
    binary_release(kernel->text);
    binary_release(kernel->unknown);
    free(kernel);
}

static struct loaded_function make_function(struct kernel *kernel, uint64_t start, uint64_t size,
                                            const char *name, const char *owner)
{
    struct hash_entry *entry = hash_map_put(&kernel->owners, hash_text(owner, 0));

    if (!entry->pointer)
        entry->pointer = create_binary(owner, ADDRESS_KERNEL);
    return (struct loaded_function){start, start + size, entry->pointer, code_label_of(xstrdup(name), 0, 0)};
}

struct loading {
    struct kernel *kernel;
    struct name_table *names; /* NULL if the kernel's own are known already */
};

static void add_symbol(void *context, const struct kernel_symbol *symbol)
{
    const struct loading *loading = context;
    struct kernel *kernel = loading->kernel;
    uint64_t address = symbol->address;
    bool ends_text = text_equal(symbol->name, "_etext"); /* on arm64 it counts as data */

    if (symbol->module) {
        vector_push(&kernel->functions,
                    symbol->is_code
                        ? make_function(kernel, address, LARGEST_FUNCTION, symbol->name, symbol->module)
                        : (struct loaded_function){.start = address, .end = address});
    } else if (loading->names && !kernel->text_end && (symbol->is_code || ends_text)) {
        if (!kernel->text_start)
            kernel->text_start = address;
        if (ends_text)
            kernel->text_end = address;
        else if (address - kernel->text_start < UINT32_MAX && kernel_symbol_is_function(symbol))
            name_table_add(loading->names, (uint32_t)(address - kernel->text_start), symbol->name);
    }
}

static int compare_functions(const void *a, const void *b)
{
    return COMPARE(((const struct loaded_function *)a)->start, ((const struct loaded_function *)b)->start);
}

static void load_symbols(struct kernel *kernel)
{
    int fd = host_open_kallsyms();

    if (fd < 0)
        return;

    struct name_table *names = kernel->text ? NULL : name_table_create();
    free_names(kernel->functions.items, kernel->functions.count);
    kernel->functions.count = 0;
    kallsyms_read(fd, add_symbol, &(struct loading){kernel, names});
    vector_sort(&kernel->functions, compare_functions);

    if (names && kernel->text_end) {
        name_table_sort(names);
        kernel->text = create_binary("[kernel]", ADDRESS_KERNEL);
        kernel->text->names = TAKE(names);
        kernel->text->fingerprint = kernel->text_end - kernel->text_start;
    }
    name_table_destroy(names);
}

/* No record tells of modules, so the list of their names is compared with the last one. */
static bool modules_have_changed(struct kernel *kernel, int64_t now)
{
    CLEANUP(buffer_free) struct buffer list = {0};
    uint64_t hash = 0, before = kernel->modules_hash;

    if (now < kernel->next_modules_check)
        return false;
    kernel->next_modules_check = now + SECOND;
    (void)file_read_path("/proc/modules", MIB, &list);
    for (char *rest = buffer_text(&list), *line; (line = strsep(&rest, "\n"));)
        hash = hash_bytes(line, strcspn(line, " "), hash);
    kernel->modules_hash = hash;
    return hash != before;
}

static const struct loaded_function *find_function(const struct kernel *kernel, uint64_t address)
{
    size_t after = VECTOR_PARTITION(&kernel->functions, function, function->start <= address);

    return after > 0 && address < kernel->functions.items[after - 1].end ? &kernel->functions.items[after - 1]
                                                                         : NULL;
}

static bool is_in_text(const struct kernel *kernel, uint64_t address)
{
    return kernel->text && address >= kernel->text_start && address < kernel->text_end;
}

void kernel_load(struct kernel *kernel, int64_t now)
{
    modules_have_changed(kernel, now);
    load_symbols(kernel);

    /* If the addresses are hidden they will stay so. */
    kernel->next_load = kernel->text ? now + RELOAD_INTERVAL : INT64_MAX;
}

static void refresh(struct kernel *kernel, const struct call_chain *chain, int64_t now)
{
    for (size_t i = 0; i < chain->depth; i++) {
        uint64_t address = chain->addresses[i] - (i > 0);

        if (is_in_text(kernel, address))
            continue;
        if (modules_have_changed(kernel, now) ||
            (now >= kernel->next_load && !find_function(kernel, address))) {
            kernel_load(kernel, now);
            return;
        }
    }
}

void kernel_add_frames(struct kernel *kernel, const struct call_chain *chain, int64_t now,
                       frame_vector *frames)
{
    refresh(kernel, chain, now);
    for (size_t i = 0; i < MIN(chain->depth, TRACE_MAX_DEPTH / 2); i++) {
        uint64_t address = chain->addresses[i] - (i > 0);
        const struct loaded_function *function;

        if (is_in_text(kernel, address))
            vector_push(frames, (struct frame){kernel->text, .address = address - kernel->text_start});
        else if ((function = find_function(kernel, address)))
            vector_push(frames, (struct frame){function->owner, address - function->start,
                                               .label = &function->label});
        else
            vector_push(frames, (struct frame){.binary = kernel->unknown});
    }
}

void kernel_apply(struct kernel *kernel, const struct record *record)
{
    uint64_t start = record->kernel_code.start, size = record->kernel_code.size;
    size_t first = VECTOR_PARTITION(&kernel->functions, function, function->start < start);
    size_t end = VECTOR_PARTITION(&kernel->functions, function, function->start < start + MAX(size, 1));
    struct loaded_function function = {.start = start, .end = start};

    if (!kernel->text || end < first)
        return; /* kallsyms will have it */
    if (record->kernel_code.name)
        function = make_function(kernel, start, size, record->kernel_code.name, "[bpf]");
    if (end > first)
        free_names(&kernel->functions.items[first], end - first);
    vector_splice(&kernel->functions, first, end - first, &function, function.owner ? 1 : 0);
}

bool kernel_is_replacing_program(const struct kernel *kernel, const struct call_chain *chain)
{
    const char *const functions[] = {"do_exit", "load_elf_binary", "bprm_execve", "do_execveat_common",
                                     arch_native()->execve_function};
    uint64_t start, size;

    for (size_t i = 0; i < chain->depth; i++) {
        uint64_t address = chain->addresses[i] - (i > 0);
        const char *name =
            is_in_text(kernel, address)
                ? name_table_find(kernel->text->names, address - kernel->text_start, &start, &size)
                : NULL;

        for (size_t known = 0; name && known < ARRAY_SIZE(functions); known++)
            if (text_after(name, functions[known]))
                return true;
    }
    return false;
}
