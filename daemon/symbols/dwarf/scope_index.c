#include "symbols/dwarf/scope_index.h"

#include <dwarf.h>

#define MAX_RANGES ((size_t)1 << 22)

/* Nearly all functions are in plain sight. Types and function bodies, which are most of a unit, are
 * searched for more only when an address is not found. */
enum {
    SEARCH_NAMESPACES = 1,
    SEARCH_EVERYWHERE,
};

struct walk {
    struct scope_index *index;
    void (*visit)(struct walk *walk, Dwarf_Die *die);
    const void *last; /* DIEs come in order of address, unless sibling links are damaged */
    unsigned depth;
};

bool die_add_ranges(Dwarf_Die *die, const struct elf_file *file, const struct split_unit *split, size_t value,
                    range_index *ranges)
{
    Dwarf_Addr base = 0, start, end;
    ptrdiff_t position = 0;

    for (size_t count = ranges->count; count < MAX_RANGES; count++) {
        position = split ? split_unit_ranges(split, die, position, &base, &start, &end)
                         : dwarf_ranges(die, position, &base, &start, &end);
        if (position <= 0)
            return position == 0;
        /* Code that the linker discarded is left at address 0 or thereabouts. */
        if (end > start && elf_file_code_section(file, start))
            range_index_add(ranges, start, end - start, value);
    }
    return false;
}

static void walk_children(struct walk *walk, Dwarf_Die *parent)
{
    Dwarf_Die die;
    int result = walk->depth < SCOPE_MAX_DEPTH ? dwarf_child(parent, &die) : -1;

    walk->depth++;
    for (; result == 0 && die.addr > walk->last; result = dwarf_siblingof(&die, &die)) {
        walk->last = die.addr;
        walk->visit(walk, &die);
    }
    walk->depth--;
    walk->index->damaged |= result != 1;
}

static bool add_ranges(struct scope_index *index, Dwarf_Die *die, size_t value, range_index *ranges)
{
    size_t before = ranges->count;

    if (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges))
        index->damaged |= !die_add_ranges(die, index->file, index->split, value, ranges);
    return ranges->count > before;
}

static void visit_for_functions(struct walk *walk, Dwarf_Die *die)
{
    struct scope_index *index = walk->index;
    int tag = dwarf_tag(die);

    if (tag == DW_TAG_subprogram && add_ranges(index, die, index->functions.count, &index->function_ranges))
        vector_push(&index->functions, (struct scope){.die = *die});
    if (tag == DW_TAG_namespace || tag == DW_TAG_module || index->searches == SEARCH_EVERYWHERE)
        walk_children(walk, die);
}

static void visit_for_calls(struct walk *walk, Dwarf_Die *die)
{
    struct scope_index *index = walk->index;
    size_t number = index->calls.count;
    uint32_t first_range = (uint32_t)index->call_ranges.count;
    int tag = dwarf_tag(die);

    if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block || tag == DW_TAG_catch_block) {
        walk_children(walk, die);
    } else if (tag == DW_TAG_inlined_subroutine && add_ranges(index, die, number, &index->call_ranges)) {
        vector_push(
            &index->calls,
            (struct scope){.die = *die, .first = first_range, .end = (uint32_t)index->call_ranges.count});
        walk_children(walk, die);
        index->calls.items[number].next = (uint32_t)index->calls.count;
    }
}

static const struct range *find_function(struct scope_index *index, uint64_t address)
{
    const struct range *range;

    while (!(range = range_index_find(&index->function_ranges, address)) &&
           index->searches < SEARCH_EVERYWHERE) {
        index->searches++;
        index->functions.count = index->function_ranges.count = 0;
        index->calls.count = index->call_ranges.count = 0;
        walk_children(&(struct walk){.index = index, .visit = visit_for_functions}, &index->unit);
        range_index_sort(&index->function_ranges);
    }
    return range;
}

static bool call_holds(const struct scope_index *index, const struct scope *call, uint64_t address)
{
    for (size_t i = call->first; i < call->end; i++)
        if (range_holds(&index->call_ranges.items[i], address))
            return true;
    return false;
}

void scope_index_find(struct scope_index *index, uint64_t address, struct scope_chain *ret)
{
    const struct range *range = find_function(index, address);

    ret->count = 0;
    if (!range)
        return;

    struct scope *function = &index->functions.items[range->value];
    if (!function->indexed) {
        function->indexed = true;
        function->first = (uint32_t)index->calls.count;
        walk_children(&(struct walk){.index = index, .visit = visit_for_calls}, &function->die);
        function->end = (uint32_t)index->calls.count;
    }
    ret->range = *range;
    ret->dies[ret->count++] = &function->die;
    for (size_t i = function->first, end = function->end; i < end;) {
        struct scope *call = &index->calls.items[i];

        if (call_holds(index, call, address)) {
            ret->dies[ret->count++] = &call->die;
            end = call->next;
            i++;
        } else {
            i = call->next;
        }
    }
}

void scope_index_free(struct scope_index *index)
{
    vector_free(&index->functions);
    vector_free(&index->calls);
    vector_free(&index->function_ranges);
    vector_free(&index->call_ranges);
}
