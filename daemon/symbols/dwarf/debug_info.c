#include "symbols/dwarf/debug_info.h"

#include <dwarf.h>

#include "symbols/debug_files.h"
#include "symbols/dwarf/die.h"
#include "symbols/dwarf/line_table.h"
#include "symbols/dwarf/scope_index.h"
#include "symbols/dwarf/unit_index.h"

/* libdw's parsed abbreviations, and the handle of a split unit. */
#define LIBDW_BYTES_PER_USED_UNIT (4 * KIB)
#define LIBDW_BYTES_PER_VIEW (16 * KIB)

/* Finding a unit touches the header of each one before it, and the kernel maps the pages around that. */
#define RELEASED_INFO_SIZE (16 * MIB)

struct unit {
    struct line_table lines;
    struct split_unit *split;
    struct scope_index scopes;
    bool has_code; /* else it was needed only for its list of files */
    bool damaged;
};

/* What all inlined copies of a function have in common. */
struct declaration {
    const char *name, *linkage_name, *file;
    uint32_t line;
};

struct debug_info {
    struct elf_file *file, *shared_file;
    struct dwarf_view *view, *shared_view;
    struct split_search split_search;
    struct name_cache *names;
    struct unit_index unit_index;
    VECTOR(struct unit *) units;
    struct hash_map units_by_handle;     /* a skeleton and its split unit lead to the same one */
    struct hash_map declarations_by_die; /* by the DIE's place in memory */
    struct arena arena;
    int64_t memory;
};

struct debug_info *debug_info_open(const struct debug_info_source *source)
{
    if (!elf_file_section(source->file, ".debug_info"))
        return NULL;

    struct debug_sections sections = debug_sections_read(source->file, "");
    struct dwarf_view *view = sections.of[DEBUG_INFO].size > 0 ? dwarf_view_open(&sections) : NULL;
    if (!view) {
        source->file->damaged = true;
        return NULL;
    }

    struct debug_info *info = NEW(struct debug_info);
    info->file = source->file;
    info->view = view;
    info->names = source->names;
    info->split_search = (struct split_search){.search = source->search, .binary_path = source->binary_path};
    info->shared_file = debug_files_find_shared(source->search, source->file, source->path);
    if (info->shared_file) {
        sections = debug_sections_read(info->shared_file, "");
        info->shared_view = dwarf_view_open(&sections);
    }
    if (info->shared_view)
        dwarf_setalt(view->dwarf, info->shared_view->dwarf);
    unit_index_init(&info->unit_index, info->file, view->dwarf);
    return info;
}

void debug_info_close(struct debug_info *info)
{
    if (!info)
        return;
    VECTOR_FOREACH(unit, &info->units) {
        line_table_free(&(*unit)->lines);
        scope_index_free(&(*unit)->scopes);
        split_unit_close((*unit)->split);
    }
    vector_free(&info->units);
    hash_map_free(&info->units_by_handle);
    hash_map_free(&info->declarations_by_die);
    arena_free(&info->arena);
    unit_index_free(&info->unit_index);
    dwarf_view_close(info->view);
    dwarf_view_close(info->shared_view);
    elf_file_close(info->shared_file);
    elf_file_close(info->split_search.package);
    free(info);
}

/* The unit with its list of files. */
static struct unit *get_unit(struct debug_info *info, Dwarf_CU *handle)
{
    struct unit *unit = hash_map_pointer(&info->units_by_handle, (uintptr_t)handle);
    Dwarf_Die die;

    if (unit)
        return unit;
    unit = ARENA_NEW(&info->arena, struct unit);
    vector_push(&info->units, unit);
    hash_map_put(&info->units_by_handle, (uintptr_t)handle)->pointer = unit;
    info->memory += LIBDW_BYTES_PER_USED_UNIT;

    const struct dwarf_view *view =
        dwarf_cu_getdwarf(handle) == info->view->dwarf ? info->view : info->shared_view;
    if (view && dwarf_cu_getdwarf(handle) == view->dwarf &&
        dwarf_cu_die(handle, &die, NULL, NULL, NULL, NULL, NULL, NULL) &&
        dwarf_hasattr(&die, DW_AT_stmt_list))
        unit->damaged = !line_table_read_header(&unit->lines, &view->sections,
                                                die_number(&die, DW_AT_stmt_list, UINT64_MAX),
                                                die_string(&die, DW_AT_comp_dir));
    return unit;
}

/* Roughly how much of a file that is not compressed becomes resident by reading this unit. */
static size_t mapped_size(const struct debug_info *info, const struct unit *unit, Dwarf_Die *die)
{
    const struct elf_section *section = elf_file_section(info->file, ".debug_info");
    Dwarf_Off start = dwarf_dieoffset(die) - dwarf_cuoffset(die), end;

    if (unit->split)
        return LIBDW_BYTES_PER_VIEW + 2 * unit->split->view->sections.of[DEBUG_INFO].size;
    if (!section || section->inflated ||
        dwarf_next_unit(info->view->dwarf, start, &end, NULL, NULL, NULL, NULL, NULL, NULL, NULL) != 0)
        return 0;
    return MIN(end - start, section->header.sh_size) + unit->lines.program.size;
}

/* The unit, ready for looking up addresses. */
static struct unit *get_code_unit(struct debug_info *info, Dwarf_Die *die)
{
    struct unit *unit = get_unit(info, die->cu);

    if (unit->has_code)
        return unit;
    unit->has_code = true;
    if (info->view->sections.of[DEBUG_INFO].size > RELEASED_INFO_SIZE)
        elf_file_release(info->file, info->view->sections.of[DEBUG_INFO]);
    unit->damaged |= !line_table_read_rows(&unit->lines, info->file);
    unit->split = split_unit_open(&info->split_search, info->view, die);
    unit->scopes = (struct scope_index){
        .unit = unit->split ? unit->split->die : *die, .file = info->file, .split = unit->split};
    if (unit->split)
        hash_map_put(&info->units_by_handle, (uintptr_t)unit->split->die.cu)->pointer = unit;
    info->memory += (int64_t)mapped_size(info, unit, die);
    return unit;
}

/* A file's number belongs to the unit that holds the attribute, which LTO and dwz make another one. */
static const char *attribute_file(struct debug_info *info, Dwarf_Attribute *attribute)
{
    Dwarf_Word number;

    if (dwarf_formudata(attribute, &number) != 0)
        return NULL;
    return line_table_path(&get_unit(info, attribute->cu)->lines, number, &info->arena);
}

static const struct declaration *get_declaration(struct debug_info *info, Dwarf_Die *die)
{
    struct hash_entry *entry = hash_map_put(&info->declarations_by_die, (uintptr_t)die->addr);
    Dwarf_Attribute attribute;
    Dwarf_Word line;

    if (entry->pointer)
        return entry->pointer;

    struct declaration *declaration = entry->pointer = ARENA_NEW(&info->arena, struct declaration);
    const char *linkage_name = die_string(die, DW_AT_linkage_name);
    declaration->linkage_name = linkage_name ? linkage_name : die_string(die, DW_AT_MIPS_linkage_name);
    declaration->name = die_string(die, DW_AT_name);
    /* In C a linkage name is an internal alias, such as glibc's __GI_strlen, and the plain name is better. */
    if (declaration->linkage_name) {
        const char *shown = name_cache_get(info->names, declaration->linkage_name);

        if (!declaration->name || strcmp(shown, declaration->linkage_name) != 0)
            declaration->name = shown;
    }
    declaration->file = attribute_file(info, die_inherited(die, DW_AT_decl_file, &attribute));
    if (dwarf_formudata(die_inherited(die, DW_AT_decl_line, &attribute), &line) == 0)
        declaration->line = (uint32_t)line;
    return declaration;
}

static void declare(struct symbol_frame *frame, const struct declaration *declaration)
{
    frame->name = declaration->name;
    frame->declared_file = declaration->file;
    frame->declared_line = declaration->line;
}

/* frame comes with the position in the innermost function. Each call gives that in the next one out. */
static void add_frames(struct debug_info *info, const struct scope_chain *chain, struct symbol_frame frame,
                       struct symbol *symbol)
{
    Dwarf_Attribute attribute;
    Dwarf_Die origin;

    for (size_t i = chain->count; i-- > 1;) {
        Dwarf_Die *call = chain->dies[i];
        bool has_origin = die_follow(call, DW_AT_abstract_origin, &origin);

        declare(&frame, get_declaration(info, has_origin ? &origin : call));
        if (frame.name && symbol->frame_count < SYMBOL_MAX_FRAMES - 1)
            symbol->frames[symbol->frame_count++] = frame;
        frame = (struct symbol_frame){
            .file = attribute_file(info, dwarf_attr(call, DW_AT_call_file, &attribute)),
            .line = (uint32_t)die_number(call, DW_AT_call_line, 0),
        };
    }
    if (chain->count > 0) {
        const struct declaration *declaration = get_declaration(info, chain->dies[0]);

        declare(&frame, declaration);
        frame.linkage_name = declaration->linkage_name ? declaration->linkage_name : declaration->name;
        symbol->start = chain->range.start;
        symbol->size = chain->range.size;
    }
    symbol->frames[symbol->frame_count++] = frame;
}

/* Returns false if it met damage. */
static bool find_in_unit(struct debug_info *info, struct unit *unit, uint64_t address, struct symbol *symbol)
{
    const struct line_row *row = line_table_find(&unit->lines, address);
    struct symbol_frame innermost = {0};
    struct scope_chain chain;

    if (row) {
        innermost.file = line_table_path(&unit->lines, row->file, &info->arena);
        innermost.line = row->line;
    }
    scope_index_find(&unit->scopes, address, &chain);
    add_frames(info, &chain, innermost, symbol);
    return !unit->damaged && !unit->scopes.damaged;
}

void debug_info_find(struct debug_info *info, uint64_t address, struct symbol *symbol)
{
    int64_t balance = memory_thread_balance();
    Dwarf_Die die;
    bool sound = unit_index_find(&info->unit_index, address, &die)
                     ? find_in_unit(info, get_code_unit(info, &die), address, symbol)
                     : !info->unit_index.damaged;

    if (!sound)
        symbol->problem = PROBLEM_DEBUG_DATA_MALFORMED;
    dwarf_errno(); /* clears it */
    info->memory += memory_thread_balance() - balance;
}

size_t debug_info_memory(const struct debug_info *info)
{
    return LIBDW_BYTES_PER_VIEW + (size_t)MAX(info->memory, 0) + unit_index_memory(&info->unit_index) +
           (info->shared_file ? info->shared_file->memory : 0) +
           (info->split_search.package ? info->split_search.package->memory : 0);
}
