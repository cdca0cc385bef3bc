/* symbol_lookup FILE... names the hexadecimal addresses on stdin in each file, one JSON object a line.
 *
 * LOOKUP_ROOT is a folder to try before /. LOOKUP_URLS and LOOKUP_CACHE turn debuginfod on. With
 * LOOKUP_COST, what the lookups cost is printed in place of their results. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <time.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "binary/elf_file.h"
#include "binary/go_table.h"
#include "symbols/debug_server.h"
#include "symbols/elf_symbols.h"

static int open_regular(const char *path)
{
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct stat status;

    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? take_fd(&fd) : -ENOENT;
}

static int open_debug_file(void *root, const char *path)
{
    AUTO_FREE char *inside = xasprintf("%s%s", root ? (char *)root : "", path);
    int fd = open_regular(inside);

    return fd >= 0 ? fd : open_regular(path);
}

static int download(void *urls, struct reader build_id)
{
    return urls ? debug_server_fetch(urls, getenv("LOOKUP_CACHE"), build_id.data, build_id.size) : -ENOENT;
}

static void print_text(const char *key, const char *text)
{
    printf("\"%s\":%s", key, text ? "\"" : "null");
    for (const unsigned char *next = (const unsigned char *)text; next && *next; next++) {
        if (*next < ' ' || *next > '~' || *next == '"' || *next == '\\')
            printf("\\u%04x", *next);
        else
            putchar(*next);
    }
    printf("%s,", text ? "\"" : "");
}

static void print_symbol(uint64_t address, const struct symbol *symbol, const struct go_table *go)
{
    struct go_function function;

    putchar('{');
    print_text("problem", problem_describe(symbol->problem)->name);
    if (go && go_table_find_function(go, address, &function))
        printf("\"sp_delta\":%u,\"go_flags\":%u,", function.sp_delta, function.flags);
    printf("\"address\":%" PRIu64 ",\"start\":%" PRIu64 ",\"size\":%" PRIu64 ",\"local\":%s,\"frames\":[",
           address, symbol->start, symbol->size, symbol->local ? "true" : "false");
    for (size_t i = 0; i < symbol->frame_count; i++) {
        const struct symbol_frame *frame = &symbol->frames[i];

        printf("%s{", i > 0 ? "," : "");
        print_text("name", frame->name);
        print_text("linkage_name", frame->linkage_name);
        print_text("file", frame->file);
        print_text("declared_file", frame->declared_file);
        printf("\"line\":%u,\"declared_line\":%u}", frame->line, frame->declared_line);
    }
    puts("]}");
}

static int64_t cpu_time(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static size_t resident_size(void)
{
    char line[128] = " ";

    file_read_line("/proc/self/statm", line, sizeof(line));
    return strtoul(strchr(line, ' '), NULL, 10) * 4 * KIB;
}

static int64_t time_lookups(struct elf_symbols *symbols, const uint64_t *addresses, size_t count)
{
    int64_t start = cpu_time();
    struct symbol symbol;

    for (size_t i = 0; i < count; i++)
        elf_symbols_find(symbols, addresses[i], &symbol);
    return cpu_time() - start;
}

static void print_cost(struct elf_symbols *symbols, const u64_vector *addresses)
{
    size_t before = resident_size();
    int64_t first = time_lookups(symbols, addresses->items, MIN(addresses->count, 1));
    int64_t cold = time_lookups(symbols, addresses->items, addresses->count);
    int64_t warm = time_lookups(symbols, addresses->items, addresses->count);

    printf(
        "{\"first_ms\":%.2f,\"cold_us\":%.2f,\"warm_us\":%.2f,\"resident_kib\":%zu,\"estimate_kib\":%zu}\n",
        (double)first / 1e6, (double)cold / 1e3 / (double)addresses->count,
        (double)warm / 1e3 / (double)addresses->count, (resident_size() - before) / KIB,
        elf_symbols_memory(symbols) / KIB);
}

static void print_symbols(struct elf_symbols *symbols, int fd, const u64_vector *addresses)
{
    CLEANUP(elf_file_closep) struct elf_file *file = elf_file_open(fd);
    struct go_table *go = file ? go_table_open(file->elf) : NULL;
    struct symbol symbol;

    VECTOR_FOREACH(address, addresses) {
        elf_symbols_find(symbols, *address, &symbol);
        print_symbol(*address, &symbol, go);
    }
    go_table_close(go);
}

int main(int argc, char **argv)
{
    CLEANUP(u64_vector_free) u64_vector addresses = {0};
    const struct debug_search search = {
        open_debug_file, getenv("LOOKUP_ROOT"), {download, getenv("LOOKUP_URLS")}};

    for (char line[64]; fgets(line, sizeof(line), stdin);)
        vector_push(&addresses, strtoull(line, NULL, 16));
    for (int i = 1; i < argc; i++) {
        AUTO_CLOSE int fd = open_regular(argv[i]);
        struct elf_symbols *symbols = elf_symbols_open(fd, argv[i], &search);

        if (getenv("LOOKUP_COST"))
            print_cost(symbols, &addresses);
        else
            print_symbols(symbols, fd, &addresses);
        elf_symbols_close(symbols);
    }
    return 0;
}
