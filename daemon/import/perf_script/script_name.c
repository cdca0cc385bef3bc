#include "import/perf_script/script_name.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "base/text.h"
#include "symbols/demangle.h"
#include "symbols/name_cache.h"

#define RUST_HASH_DIGITS 16

static bool ends_in_rust_hash(const char *name)
{
    size_t length = strlen(name), tail = strlen("::h") + RUST_HASH_DIGITS;

    return length > tail && text_after(name + length - tail, "::h") &&
           strspn(name + length - RUST_HASH_DIGITS, "0123456789abcdef") == RUST_HASH_DIGITS;
}

/* A demangler for C++ takes Rust's older symbols apart, but leaves their escapes and their hash. */
static void mangle_again(const char *name, struct buffer *symbol)
{
    buffer_printf(symbol, "_ZN");
    for (const char *part = name, *end; part; part = end ? end + strlen("::") : NULL) {
        end = strstr(part, "::");

        int length = (int)(end ? (size_t)(end - part) : strlen(part));
        buffer_printf(symbol, "%d%.*s", length, length, part);
    }
    buffer_printf(symbol, "E");
}

char *script_name_demangle(const char *name)
{
    CLEANUP(buffer_free) struct buffer mangled = {0};
    char bare[SYMBOL_MAX_NAME], output[SYMBOL_MAX_NAME];
    const char *symbol = bare;

    text_copy(bare, sizeof(bare), name);
    name_remove_suffixes(bare);
    if (ends_in_rust_hash(bare) && !strpbrk(bare, "<( ")) {
        mangle_again(bare, &mangled);
        symbol = buffer_text(&mangled);
    }
    if (demangle(symbol, output) == symbol || output[0] == '\0')
        return NULL;
    return xasprintf("%s%s", output, text_ends_with(name, "@plt") ? "@plt" : "");
}
