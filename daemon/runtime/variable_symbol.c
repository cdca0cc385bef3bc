#include "runtime/variable_symbol.h"

#include <gelf.h>

#include "base/text.h"
#include "host/watchdog.h"

static struct variable_symbol search(Elf *elf, const char *name, uint64_t least_size, uint64_t greatest_size)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;
        Elf_Data *data =
            gelf_getshdr(section, &header) && (header.sh_type == SHT_DYNSYM || header.sh_type == SHT_SYMTAB)
                ? elf_getdata(section, NULL)
                : NULL;

        for (int i = 0; data && gelf_getsym(data, i, &symbol); i++)
            if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT && symbol.st_size >= least_size &&
                symbol.st_size <= greatest_size &&
                text_equal(elf_strptr(elf, header.sh_link, symbol.st_name) ?: "", name))
                return (struct variable_symbol){symbol.st_value, symbol.st_size};
    }
    return (struct variable_symbol){0};
}

struct variable_symbol variable_symbol_find(const struct binary *binary, const char *name,
                                            uint64_t least_size, uint64_t greatest_size)
{
    watchdog_parsing(WATCHDOG_UNWINDER, binary->file_identity);

    struct variable_symbol found = search(binary->image->elf, name, least_size, greatest_size);
    watchdog_parsing(WATCHDOG_UNWINDER, 0);
    return found;
}
