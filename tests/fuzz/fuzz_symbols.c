/* Symbol tables, PLTs, DWARF with its line tables, and Go's table. The first byte says what the rest is:
 * an ELF file, which also serves as its own debug file, or changes to a Go program, which is too large to be
 * an input. */
#include <assert.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "binary/elf_file.h"
#include "binary/go_table.h"
#include "symbols/elf_symbols.h"
#include "tests/fuzz/harness.h"
#include "unwind/go_rule.h"

#define GO_PROGRAM "seeds/go-program"
#define LOOKUPS 32
#define MAX_CHANGES 64

static void check_symbol(const struct symbol *symbol)
{
    assert(symbol->frame_count <= SYMBOL_MAX_FRAMES);
    for (size_t i = 0; i < symbol->frame_count; i++) {
        assert(symbol->frames[i].name);
        fuzz_touch(symbol->frames[i].name);
        fuzz_touch(symbol->frames[i].linkage_name);
        fuzz_touch(symbol->frames[i].file);
        fuzz_touch(symbol->frames[i].declared_file);
    }
}

static int open_debug_file(void *fd, const char *path)
{
    fuzz_touch(path);
    return dup(*(int *)fd);
}

static void fuzz_elf(struct reader input)
{
    AUTO_CLOSE int fd = fuzz_file(input);
    CLEANUP(elf_file_closep) struct elf_file *file = elf_file_open(fd);
    struct elf_symbols *symbols =
        elf_symbols_open(fd, "/bin/program", &(struct debug_search){.open = open_debug_file, .context = &fd});
    struct symbol symbol;
    int sections = 0;

    for (size_t i = 0; file && i < file->sections.count && sections < 4; i++) {
        const GElf_Shdr *header = &file->sections.items[i].header;

        if (!(header->sh_flags & SHF_EXECINSTR))
            continue;
        sections++;
        for (uint64_t k = 0; k < MIN(LOOKUPS, header->sh_size / 8 + 1); k++) {
            elf_symbols_find(symbols, header->sh_addr + k * MAX(header->sh_size / LOOKUPS, 8), &symbol);
            check_symbol(&symbol);
        }
    }
    elf_symbols_memory(symbols);
    elf_symbols_close(symbols);
}

/* Each change is an offset and bits to flip there, so making them again undoes them. */
static void flip(struct buffer *program, struct reader changes)
{
    for (int i = 0; i < MAX_CHANGES && reader_left(&changes) > 0; i++) {
        size_t offset = reader_unsigned(&changes, 3) % program->size;

        program->data[offset] ^= reader_u8(&changes);
    }
}

static void look_up_go(const struct go_table *table, uint64_t address)
{
    struct go_function function;
    struct symbol symbol = {0};

    if (go_table_find_function(table, address, &function)) {
        fuzz_touch(function.name);
        go_rule_kind(&function);
    }
    if (go_table_find_symbol(table, address, &symbol))
        check_symbol(&symbol);
}

static void fuzz_go(struct reader input)
{
    static struct buffer program;
    uint64_t address = reader_u32(&input), stride = reader_u8(&input);

    if (program.size == 0 && file_read_path(GO_PROGRAM, 16 * MIB, &program) < 0)
        return;
    flip(&program, input);
    elf_version(EV_CURRENT);

    Elf *elf = elf_memory((char *)program.data, program.size);
    struct go_table *table = elf ? go_table_open(elf) : NULL;
    for (uint64_t i = 0; table && i < LOOKUPS; i++)
        look_up_go(table, address + i * stride);
    go_table_close(table);
    elf_end(elf);
    flip(&program, input);
}

void fuzz_one(struct reader input)
{
    if (reader_u8(&input) == 'g')
        fuzz_go(input);
    else
        fuzz_elf(input);
}
