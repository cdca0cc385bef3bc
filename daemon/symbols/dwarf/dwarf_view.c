#include "symbols/dwarf/dwarf_view.h"

#include <stdio.h>

#include "symbols/dwarf/dwarf_cost.h"

#define NAME_SIZE 32
#define FIRST_SECTION 2 /* after the null section and the names */

static const char *const section_names[DEBUG_SECTION_COUNT] = {
    [DEBUG_INFO] = ".debug_info",         [DEBUG_ABBREV] = ".debug_abbrev",
    [DEBUG_STR] = ".debug_str",           [DEBUG_STR_OFFSETS] = ".debug_str_offsets",
    [DEBUG_LINE] = ".debug_line",         [DEBUG_LINE_STR] = ".debug_line_str",
    [DEBUG_ADDR] = ".debug_addr",         [DEBUG_RANGES] = ".debug_ranges",
    [DEBUG_RNGLISTS] = ".debug_rnglists",
};

struct view_image {
    Elf64_Ehdr header;
    Elf64_Shdr sections[FIRST_SECTION + DEBUG_SECTION_COUNT];
    char names[1 + DEBUG_SECTION_COUNT][NAME_SIZE];
};

struct debug_sections debug_sections_read(struct elf_file *file, const char *suffix)
{
    struct debug_sections sections;

    for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        char name[NAME_SIZE];

        snprintf(name, sizeof(name), "%s%s", section_names[i], suffix);
        sections.of[i] = elf_file_read_named(file, name);
    }
    return sections;
}

/* Each section starts out as one byte of the image. */
static struct view_image *make_image(void)
{
    struct view_image *image = NEW(struct view_image);

    image->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_version = EV_CURRENT,
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_shoff = offsetof(struct view_image, sections),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = ARRAY_SIZE(image->sections),
        .e_shstrndx = 1,
    };
    image->sections[1] = (Elf64_Shdr){
        .sh_type = SHT_STRTAB,
        .sh_offset = offsetof(struct view_image, names),
        .sh_size = sizeof(image->names),
    };
    for (uint32_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
        snprintf(image->names[1 + i], NAME_SIZE, "%s", section_names[i]);
        image->sections[FIRST_SECTION + i] = (Elf64_Shdr){
            .sh_name = (1 + i) * NAME_SIZE,
            .sh_type = SHT_PROGBITS,
            .sh_offset = offsetof(struct view_image, names),
            .sh_size = 1,
        };
    }
    return image;
}

static void redirect(Elf_Data *data, struct reader contents)
{
    if (data) {
        data->d_buf = (void *)contents.data;
        data->d_size = contents.size;
    }
}

struct dwarf_view *dwarf_view_open(const struct debug_sections *sections)
{
    if (!dwarf_cost_is_acceptable(sections->of[DEBUG_INFO], sections->of[DEBUG_ABBREV]))
        return NULL;

    struct dwarf_view *view = NEW(struct dwarf_view);
    view->sections = *sections;
    view->image = make_image();
    view->elf = elf_memory((char *)view->image, sizeof(*view->image));
    for (size_t i = 0; view->elf && i < DEBUG_SECTION_COUNT; i++) {
        Elf_Scn *section = elf_getscn(view->elf, FIRST_SECTION + i);

        /* The byte that is left there makes libdw accept a dwz file of strings alone. */
        if (i == DEBUG_LINE && sections->of[i].size == 0)
            continue;
        /* Releases of libdw differ in which of the two they ask for. */
        redirect(elf_getdata(section, NULL), sections->of[i]);
        redirect(elf_rawdata(section, NULL), sections->of[i]);
    }
    view->dwarf = view->elf ? dwarf_begin_elf(view->elf, DWARF_C_READ, NULL) : NULL;
    if (!view->dwarf) {
        dwarf_view_close(view);
        return NULL;
    }
    return view;
}

void dwarf_view_close(struct dwarf_view *view)
{
    if (!view)
        return;
    dwarf_end(view->dwarf);
    elf_end(view->elf);
    free(view->image);
    free(view);
}
