#include "symbols/kallsyms.h"

#include <stdio.h>

#include "base/file.h"
#include "base/text.h"

/* In place of strtoull(), which would take a twentieth of the time of a short import. */
static uint64_t take_hex(char **text)
{
    uint64_t value = 0;

    for (char digit; ((digit = **text) >= '0' && digit <= '9') || (digit >= 'a' && digit <= 'f'); ++*text)
        value = value << 4 | (uint64_t)(digit <= '9' ? digit - '0' : digit - 'a' + 10);
    return value;
}

static bool parse_line(char *line, struct kernel_symbol *ret)
{
    ret->address = take_hex(&line);
    if (ret->address == 0 || strnlen(line, 4) < 4)
        return false;
    ret->is_code = strchr("tTwW", line[1]);
    line += 3;
    ret->name = strsep(&line, "\t\n");
    ret->module = line && *line == '[' ? strsep(&line, "\n") : NULL;
    return true;
}

void kallsyms_read(int fd, void (*visit)(void *context, const struct kernel_symbol *symbol), void *context)
{
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    struct kernel_symbol symbol;
    char line[1024];

    if (!file) {
        closep(&fd);
        return;
    }
    while (fgets_unlocked(line, sizeof(line), file))
        if (parse_line(line, &symbol))
            visit(context, &symbol);
    fclose(file);
}

bool kernel_symbol_is_function(const struct kernel_symbol *symbol)
{
    return symbol->is_code && !text_after(symbol->name, "__pfx_") &&
           !text_ends_with(symbol->name, "_text_start") && !text_ends_with(symbol->name, "_text_end");
}
