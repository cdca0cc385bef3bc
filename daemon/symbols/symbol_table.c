#include "symbols/symbol_table.h"

#include "base/hash.h"
#include "symbols/frame_bounds.h"

/* A range's value is the number of its source above the index of its symbol. */
#define INDEX_BITS 24
#define MAX_SYMBOLS ((size_t)1 << INDEX_BITS)
#define MAX_ALIASES 256
#define MAX_NUMBERED_TEXT (256 * MIB) /* a crafted file can give every symbol one long name */
#define VERSION_HIDDEN 0x8000

struct alias {
    const struct symbol_source *source;
    Elf64_Sym symbol;
    const char *name;
    bool outdated; /* kept only for programs linked against an old version */
};

static size_t symbol_size(const struct symbol_source *source)
{
    return source->wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static inline Elf64_Sym read_symbol(const struct symbol_source *source, size_t index)
{
    struct reader symbols = source->symbols;
    Elf64_Sym wide;
    Elf32_Sym narrow;

    reader_seek(&symbols, index * symbol_size(source));
    if (source->wide) {
        reader_copy(&symbols, &wide, sizeof(wide));
        return wide;
    }
    reader_copy(&symbols, &narrow, sizeof(narrow));
    return (Elf64_Sym){narrow.st_name,  narrow.st_info,  narrow.st_other,
                       narrow.st_shndx, narrow.st_value, narrow.st_size};
}

static const char *name_of(const struct symbol_source *source, const Elf64_Sym *symbol)
{
    return symbol->st_name < source->names.size ? (const char *)source->names.data + symbol->st_name : "";
}

static const struct elf_section *section_of(const struct elf_file *file, const Elf64_Sym *symbol)
{
    if (!file->has_made_sections)
        return symbol->st_shndx < file->sections.count ? &file->sections.items[symbol->st_shndx] : NULL;
    return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx < SHN_LORESERVE
               ? elf_file_code_section(file, symbol->st_value)
               : NULL;
}

/* The end of the symbol's section, if that holds code and the symbol; else 0. */
static uint64_t code_end(const struct symbol_source *source, const Elf64_Sym *symbol)
{
    const struct elf_section *holder = section_of(source->file, symbol);

    if (!holder)
        return 0;

    const GElf_Shdr *section = &holder->header;
    bool inside = symbol->st_value - section->sh_addr < section->sh_size;
    return inside && (section->sh_flags & SHF_EXECINSTR) ? section->sh_addr + section->sh_size : 0;
}

static bool is_function(const struct symbol_source *source, const Elf64_Sym *symbol)
{
    unsigned type = ELF64_ST_TYPE(symbol->st_info);

    if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) || symbol->st_name == 0 ||
        code_end(source, symbol) == 0)
        return false;
    if (symbol->st_name >= source->names.size) {
        source->file->damaged = true;
        return false;
    }
    /* Assemblers and annotators leave marks such as .L1, .annobin_f and $x. */
    return type != STT_NOTYPE || !strchr(".$", name_of(source, symbol)[0]);
}

static struct elf_section *section_of_type(const struct elf_file *file, uint32_t type)
{
    VECTOR_FOREACH(section, &file->sections)
        if (section->header.sh_type == type)
            return section;
    return NULL;
}

bool symbol_table_add(struct symbol_table *table, struct elf_file *file, uint32_t type)
{
    struct elf_section *section = file ? section_of_type(file, type) : NULL;

    if (!section || table->source_count == ARRAY_SIZE(table->sources))
        return false;
    if (section->header.sh_link >= file->sections.count) {
        file->damaged = true;
        return false;
    }

    size_t number = table->source_count++;
    struct symbol_source *source = &table->sources[number];
    *source = (struct symbol_source){
        .file = file,
        .symbols = elf_file_read(file, section),
        .names = elf_file_read(file, &file->sections.items[section->header.sh_link]),
        .versions = elf_file_read(file, type == SHT_DYNSYM ? section_of_type(file, SHT_GNU_versym) : NULL),
        .wide = gelf_getclass(file->elf) == ELFCLASS64,
    };

    size_t count = MIN(source->symbols.size / symbol_size(source), MAX_SYMBOLS);
    for (size_t i = 0; i < count; i++) {
        Elf64_Sym symbol = read_symbol(source, i);

        if (!is_function(source, &symbol))
            continue;
        range_index_add(&table->ranges, symbol.st_value, symbol.st_size, number << INDEX_BITS | i);
        table->has_locals |= ELF64_ST_BIND(symbol.st_info) == STB_LOCAL;
    }
    return count > 0;
}

void symbol_table_free(struct symbol_table *table)
{
    vector_free(&table->ranges);
    hash_map_free(&table->namesakes);
}

static struct alias alias_of(const struct symbol_table *table, const struct range *range)
{
    size_t index = range->value % MAX_SYMBOLS;
    struct alias alias = {.source = &table->sources[range->value >> INDEX_BITS]};
    struct reader versions = alias.source->versions;

    alias.symbol = read_symbol(alias.source, index);
    alias.name = name_of(alias.source, &alias.symbol);
    reader_seek(&versions, index * 2);

    const char *version = strchr(alias.name, '@');
    alias.outdated = (reader_u16(&versions) & VERSION_HIDDEN) || (version && version[1] != '@');
    return alias;
}

/* Negative if a is the name that a programmer would rather see: free, not cfree or __libc_free. */
static int compare_aliases(const struct alias *a, const struct alias *b, unsigned wanted_type)
{
    unsigned bind_a = ELF64_ST_BIND(a->symbol.st_info), bind_b = ELF64_ST_BIND(b->symbol.st_info);
    const int order[] = {
        COMPARE(ELF64_ST_TYPE(a->symbol.st_info) != wanted_type,
                ELF64_ST_TYPE(b->symbol.st_info) != wanted_type),
        COMPARE(a->outdated, b->outdated),
        COMPARE(strspn(a->name, "_"), strspn(b->name, "_")),
        COMPARE(bind_a == STB_LOCAL, bind_b == STB_LOCAL),
        COMPARE(bind_a == STB_WEAK, bind_b == STB_WEAK),
        COMPARE(strcspn(a->name, "@"), strcspn(b->name, "@")),
    };

    for (size_t i = 0; i < ARRAY_SIZE(order); i++)
        if (order[i] != 0)
            return order[i];
    return strcmp(a->name, b->name);
}

/* Chooses among last and the symbols before it that share its start and have at least this size. */
static struct alias best_alias(const struct symbol_table *table, const struct range *last, uint64_t size,
                               unsigned wanted_type)
{
    size_t earlier = (size_t)(last - table->ranges.items);
    struct alias best = alias_of(table, last);

    for (size_t back = 1; back <= MIN(earlier, MAX_ALIASES) && (last - back)->start == last->start; back++) {
        struct alias other = alias_of(table, last - back);

        if (other.symbol.st_size >= size && compare_aliases(&other, &best, wanted_type) < 0)
            best = other;
    }
    return best;
}

/* Assembly code often has no size. It then ends with its section, at the next symbol, or where the unwind
 * tables show it to, whichever comes first. If local symbols were stripped, other functions may lie before
 * the next symbol, so only the unwind tables count. */
static uint64_t infer_size(const struct symbol_table *table, size_t rank, const struct alias *alias)
{
    uint64_t start = alias->symbol.st_value, end = code_end(alias->source, &alias->symbol);
    struct frame_bounds bounds = frame_bounds_find(table->binary, start);

    if (rank < table->ranges.count)
        end = MIN(end, table->ranges.items[rank].start);
    if (bounds.end > start)
        end = MIN(end, bounds.end);
    else if (table->has_locals)
        end = MIN(end, bounds.next_start);
    else
        return 1;
    return end > start ? end - start : 0;
}

/* A stable sort by the hashes of their names brings namesakes together, still in order of address. */
static void number_locals(struct symbol_table *table)
{
    range_index names = {0};
    size_t text_size = 0;
    uint32_t number = 1;

    for (size_t i = 0; i < table->ranges.count && text_size < MAX_NUMBERED_TEXT; i++) {
        struct alias alias = alias_of(table, &table->ranges.items[i]);
        size_t length = strlen(alias.name);

        text_size += length;
        if (ELF64_ST_BIND(alias.symbol.st_info) == STB_LOCAL)
            range_index_add(&names, hash_bytes(alias.name, length, 0), 0, i);
    }
    range_index_sort(&names);
    for (size_t i = 1; i < names.count; i++) {
        const struct range *name = &names.items[i], *previous = name - 1;
        uint64_t start = table->ranges.items[name->value].start;

        if (name->start != previous->start)
            number = 1;
        else if (start != table->ranges.items[previous->value].start) /* else a debug file repeats it */
            hash_map_put(&table->namesakes, name->start + start)->number = ++number;
    }
    vector_free(&names);
    table->numbered = true;
}

static uint32_t local_number(struct symbol_table *table, const struct alias *alias, uint64_t start)
{
    if (ELF64_ST_BIND(alias->symbol.st_info) != STB_LOCAL)
        return 0;
    if (!table->numbered)
        number_locals(table);

    const struct hash_entry *entry = hash_map_find(&table->namesakes, hash_text(alias->name, 0) + start);
    return entry ? (uint32_t)entry->number : 1;
}

bool symbol_table_find(struct symbol_table *table, uint64_t address, struct function_symbol *ret)
{
    const struct range *range = range_index_find(&table->ranges, address);
    struct alias alias;
    uint64_t size;

    if (range) {
        alias = best_alias(table, range, address - range->start + 1, STT_FUNC);
        size = alias.symbol.st_size;
    } else {
        size_t rank = range_index_rank(&table->ranges, address);

        if (rank == 0)
            return false;
        range = &table->ranges.items[rank - 1];
        alias = best_alias(table, range, 0, STT_FUNC);
        /* A label within a function that has ended says nothing about what follows. */
        if (range_index_find(&table->ranges, range->start))
            return false;
        size = infer_size(table, rank, &alias);
    }
    *ret =
        (struct function_symbol){alias.name, range->start, size, local_number(table, &alias, range->start)};
    return address - range->start < size && alias.name[0] != '\0';
}

const char *symbol_table_find_indirect(const struct symbol_table *table, uint64_t address)
{
    size_t rank = range_index_rank(&table->ranges, address);

    if (rank == 0 || table->ranges.items[rank - 1].start != address)
        return NULL;

    struct alias alias = best_alias(table, &table->ranges.items[rank - 1], 0, STT_GNU_IFUNC);
    return ELF64_ST_TYPE(alias.symbol.st_info) == STT_GNU_IFUNC ? alias.name : NULL;
}
