#include "symbols/dwarf/die.h"

#include <dwarf.h>

#define MAX_ORIGINS 16

uint64_t die_number(Dwarf_Die *die, unsigned name, uint64_t fallback)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;

    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : fallback;
}

bool die_follow(Dwarf_Die *die, unsigned name, Dwarf_Die *ret)
{
    Dwarf_Attribute attribute;

    if (!dwarf_attr(die, name, &attribute) || attribute.form == DW_FORM_ref_sup8)
        return false;
    /* libdw 0.188 looks for DWARF 5's references to the dwz file in the wrong file. */
    if (attribute.form == DW_FORM_ref_sup4)
        attribute.form = DW_FORM_GNU_ref_alt;
    return dwarf_formref_die(&attribute, ret) != NULL;
}

Dwarf_Attribute *die_inherited(Dwarf_Die *die, unsigned name, Dwarf_Attribute *ret)
{
    Dwarf_Die current = *die, origin;

    for (int i = 0; i < MAX_ORIGINS; i++, current = origin) {
        if (dwarf_attr(&current, name, ret))
            return ret;
        if (!die_follow(&current, DW_AT_abstract_origin, &origin) &&
            !die_follow(&current, DW_AT_specification, &origin))
            break;
    }
    return NULL;
}

const char *die_string(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    const char *text = dwarf_formstring(die_inherited(die, name, &attribute));

    return text && text[0] != '\0' ? text : NULL;
}
