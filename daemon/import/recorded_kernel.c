#include "import/recorded_kernel.h"

#include <elf.h>

#include "base/file.h"
#include "base/text.h"
#include "binary/name_table.h"
#include "host/host.h"
#include "symbols/kallsyms.h"

#define KERNEL_NAME "[kernel.kallsyms]"

/* A module, or a function that was loaded alone. */
struct piece {
    uint64_t start, end;
    struct binary *binary;
    const struct code_label *label;
};

struct recorded_kernel {
    const struct recorded_files *files;
    struct binary *text, *programs, *unknown;
    uint64_t text_start, text_end;
    char first_symbol[32];
    VECTOR(struct piece) pieces; /* by address */
    struct arena labels;
    bool in_use; /* frames refer to the binaries, so they must not change */
};

static struct binary *create_binary(const char *name, enum address_kind address_kind)
{
    struct binary *binary = binary_create(name, address_kind, PROBLEM_KERNEL_UNAVAILABLE);

    binary->kernel = true;
    return binary;
}

struct recorded_kernel *recorded_kernel_create(const struct recorded_files *files)
{
    struct recorded_kernel *kernel = NEW(struct recorded_kernel);

    kernel->files = files;
    kernel->text = create_binary("[kernel]", ADDRESS_KERNEL);
    kernel->programs = create_binary("[bpf]", ADDRESS_KERNEL);
    kernel->unknown = create_binary("[kernel]", ADDRESS_NONE);
    return kernel;
}

void recorded_kernel_destroy(struct recorded_kernel *kernel)
{
    if (!kernel)
        return;
    VECTOR_FOREACH(piece, &kernel->pieces)
        binary_release(piece->binary);
    vector_free(&kernel->pieces);
    arena_free(&kernel->labels);
    binary_release(kernel->text);
    binary_release(kernel->programs);
    binary_release(kernel->unknown);
    free(kernel);
}

/* In place of those that start within it. One without a binary only removes. */
static void put_piece(struct recorded_kernel *kernel, struct piece piece)
{
    size_t first = VECTOR_PARTITION(&kernel->pieces, old, old->start < piece.start);
    size_t end = VECTOR_PARTITION(&kernel->pieces, old, old->start < piece.end || old->start <= piece.start);

    for (size_t i = first; i < end; i++)
        binary_release(kernel->pieces.items[i].binary);
    vector_splice(&kernel->pieces, first, end - first, &piece, piece.binary ? 1 : 0);
}

static const struct piece *find_piece(const struct recorded_kernel *kernel, uint64_t address)
{
    size_t after = VECTOR_PARTITION(&kernel->pieces, piece, piece->start <= address);

    return after > 0 && address < kernel->pieces.items[after - 1].end ? &kernel->pieces.items[after - 1]
                                                                      : NULL;
}

static void add_program(struct recorded_kernel *kernel, const struct record *record)
{
    struct piece piece = {record->kernel_code.start,
                          .end = record->kernel_code.start + record->kernel_code.size};
    const char *name = record->kernel_code.name;

    if (name) {
        struct code_label *label = ARENA_NEW(&kernel->labels, struct code_label);

        *label = code_label_of(arena_copy(&kernel->labels, name, strlen(name)), 0, 0);
        piece.binary = binary_hold(kernel->programs);
        piece.label = label;
    }
    put_piece(kernel, piece);
}

static void add_module(struct recorded_kernel *kernel, const struct mmap_record *mmap)
{
    struct binary *binary = create_binary(mmap->path, ADDRESS_KERNEL);

    text_copy(binary->build_id, sizeof(binary->build_id), recorded_files_build_id(kernel->files, mmap->path));
    if (mmap->build_id_size > 0)
        format_hex(binary->build_id, mmap->build_id, mmap->build_id_size);
    put_piece(kernel, (struct piece){mmap->start, mmap->start + mmap->size, binary, NULL});
}

void recorded_kernel_apply(struct recorded_kernel *kernel, const struct record *record)
{
    const struct mmap_record *mmap = &record->mmap;

    if (record->type == RECORD_KERNEL_CODE) {
        add_program(kernel, record);
        return;
    }

    const char *symbol = text_after(mmap->path, KERNEL_NAME);
    if (!symbol && !text_after(text_base_name(mmap->path), "vmlinux")) {
        if (record->type == RECORD_MMAP)
            add_module(kernel, mmap);
        return;
    }
    if (mmap->build_id_size > 0 && !kernel->in_use)
        format_hex(kernel->text->build_id, mmap->build_id, mmap->build_id_size);
    if (record->type == RECORD_MMAP && !kernel->in_use) {
        /* The offset is the symbol's address, or 0 if that was hidden. Old versions get the start wrong. */
        kernel->text_start = mmap->offset;
        kernel->text_end = mmap->start + mmap->size > mmap->offset ? mmap->start + mmap->size : UINT64_MAX;
        text_copy(kernel->first_symbol, sizeof(kernel->first_symbol), symbol && *symbol ? symbol : "_text");
    }
}

static bool is_running(const char *build_id)
{
    CLEANUP(buffer_free) struct buffer contents = {0};
    char running[2 * LONGEST_BUILD_ID + 1] = "";

    (void)file_read_path("/sys/kernel/notes", MIB, &contents);
    for (struct reader notes = reader_of(contents.data, contents.size); reader_left(&notes) > 0;) {
        uint64_t name_size = reader_u32(&notes), size = reader_u32(&notes), type = reader_u32(&notes);
        struct reader name = reader_slice(&notes, (name_size + 3) & ~UINT64_C(3));
        const void *id = reader_bytes(&notes, (size + 3) & ~UINT64_C(3));

        if (id && type == NT_GNU_BUILD_ID && text_equal(reader_string(&name), "GNU"))
            format_hex(running, id, MIN(size, LONGEST_BUILD_ID));
    }
    return text_equal(running, build_id);
}

/* kallsyms says [snd_pcm] for .../snd-pcm.ko.xz. */
static bool is_module(const struct binary *binary, const char *tag)
{
    const char *name = text_base_name(binary->path);

    for (name += *name == '[', tag++; *tag && *tag != ']'; name++, tag++)
        if (*name != *tag && !(*name == '-' && *tag == '_'))
            return false;
    return *name == '.' || *name == ']';
}

static void add_name(struct binary *binary, uint64_t start, const struct kernel_symbol *symbol)
{
    if (symbol->address - start > UINT32_MAX || !kernel_symbol_is_function(symbol))
        return;
    if (!binary->names)
        binary->names = name_table_create();
    name_table_add(binary->names, (uint32_t)(symbol->address - start), symbol->name);
}

struct loading {
    struct recorded_kernel *kernel;
    bool needs_same_boot;
    uint64_t base; /* the first symbol's address in this list, once it has come */
};

static void add_symbol(void *context, const struct kernel_symbol *symbol)
{
    struct loading *loading = context;
    struct recorded_kernel *kernel = loading->kernel;

    if (!loading->base && symbol->is_code && text_equal(symbol->name, kernel->first_symbol))
        loading->base = symbol->address;

    bool is_same_boot = loading->base == kernel->text_start;
    if (!loading->base || (loading->needs_same_boot && !is_same_boot))
        return;
    if (!symbol->module) {
        add_name(kernel->text, loading->base, symbol);
        return;
    }

    /* Modules move on their own, so their addresses hold for one boot. */
    const struct piece *piece = is_same_boot ? find_piece(kernel, symbol->address) : NULL;
    if (piece && !piece->label && is_module(piece->binary, symbol->module))
        add_name(piece->binary, piece->start, symbol);
}

/* In pipe mode and with -z, perf notes no build ID. The running kernel is then taken for the recorded one if
 * it has the same host, release and address. */
static void load_names(struct recorded_kernel *kernel)
{
    const struct file_search *search = kernel->files->search;
    struct binary *text = kernel->text;
    bool has_id = *text->build_id;

    kallsyms_read(file_search_cache(search, text->build_id, "kallsyms"), add_symbol,
                  &(struct loading){.kernel = kernel});
    if (!text->names && (has_id ? is_running(text->build_id) : search->names_this_kernel))
        kallsyms_read(host_open_kallsyms(), add_symbol,
                      &(struct loading){kernel, .needs_same_boot = !has_id});
    if (text->names)
        name_table_sort(text->names);
    VECTOR_FOREACH(piece, &kernel->pieces)
        if (piece->binary->names)
            name_table_sort(piece->binary->names);
}

void recorded_kernel_add_frames(struct recorded_kernel *kernel, const struct call_chain *chain,
                                frame_vector *frames)
{
    if (chain->depth > 0 && !kernel->in_use) {
        kernel->in_use = true;
        if (kernel->text_start)
            load_names(kernel);
    }
    for (size_t i = 0; i < MIN(chain->depth, TRACE_MAX_DEPTH / 2); i++) {
        uint64_t address = chain->addresses[i] - (i > 0);
        const struct piece *piece = find_piece(kernel, address);

        if (piece)
            vector_push(frames, (struct frame){piece->binary, address - piece->start, .label = piece->label});
        else if (kernel->text_start && address - kernel->text_start <= UINT32_MAX &&
                 address < kernel->text_end)
            vector_push(frames, (struct frame){kernel->text, .address = address - kernel->text_start});
        else
            vector_push(frames, (struct frame){.binary = kernel->unknown});
    }
}
