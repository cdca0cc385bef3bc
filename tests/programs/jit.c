/* jit STEP...: a runtime in miniature. All its code is at one fixed place, and is called from main -> run.
 *
 *     map:SLOT:NAME    adds a line to the perf map       dump:SLOT:NAME   adds a load, at line 7 of NAME.js
 *     new              empties the perf map              move:SLOT:TO     adds a move to the jitdump file
 *     text:TEXT        adds any line to the perf map     junk             adds a broken record to that file
 *     fill:COUNT       adds lines about other places     run:SLOT:MS      spends CPU time in a slot
 *     name:NAME        names the thread                  fork             goes on in a child
 *     sleep:MS         pauses                            wait             says "ready", and reads a byte
 *     code:SLOT:HEX    puts other instructions in a slot; RDI counts the rounds of their loop
 *
 * It leaves its perf map behind, as runtimes do. The jitdump file is in the current folder. */
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "workload.h"

#define BASE 0x200000000UL
#define SLOT_SIZE 256
#define SLOTS 16

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const uint8_t code[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0xff, 0xcf, 0x75, 0xfb, 0x5d, 0xc3};

static FILE *map, *dump;

static uint64_t address_of(long slot)
{
    return BASE + (uint64_t)slot * SLOT_SIZE;
}

static FILE *perf_map(const char *mode)
{
    char path[64];

    snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
    if (!map || *mode == 'w')
        map = fopen(path, mode);
    if (!map)
        exit(1);
    return map;
}

static void put(uint64_t value, size_t size)
{
    fwrite(&value, size, 1, dump);
}

static void begin_record(uint32_t type, size_t size)
{
    struct timespec now;

    if (!dump) {
        char path[64];

        snprintf(path, sizeof(path), "jit-%d.dump", getpid());
        dump = fopen(path, "w+");
        if (!dump || mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
            exit(1);
        fwrite((uint32_t[10]){0x4a695444, 1, 40, 62, 0, (uint32_t)getpid()}, 40, 1, dump);
    }
    clock_gettime(CLOCK_MONOTONIC, &now);
    put(type, 4);
    put(16 + size, 4);
    put((uint64_t)(now.tv_sec * 1000000000 + now.tv_nsec), 8);
}

static void dump_load(uint64_t address, const char *name)
{
    begin_record(2, 32 + strlen(name) + sizeof(".js"));
    fwrite((uint64_t[]){address, 1, address, 7}, 32, 1, dump);
    fprintf(dump, "%s.js%c", name, 0);
    begin_record(0, 40 + strlen(name) + 1 + sizeof(code));
    fwrite((uint64_t[]){0, address, address, sizeof(code), 0}, 40, 1, dump);
    fprintf(dump, "%s%c", name, 0);
    fwrite(code, sizeof(code), 1, dump);
}

OWN_FRAME static void run(long slot, long milliseconds)
{
    for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        ((void (*)(long))address_of(slot))(2000000);
}

static void go_on_in_child(void)
{
    int status;

    if (fork() > 0)
        exit(wait(&status) < 0 || status != 0);
    map = dump = NULL;
}

static void perform(const char *step, const char *first, const char *second)
{
    long number = strtol(first, NULL, 10);

    if (strcmp(step, "map") == 0) {
        fprintf(perf_map("a"), "%lx %zx %s\n", address_of(number), sizeof(code), second);
    } else if (strcmp(step, "new") == 0) {
        perf_map("w");
    } else if (strcmp(step, "text") == 0) {
        fprintf(perf_map("a"), "%s\n", first);
    } else if (strcmp(step, "fill") == 0) {
        for (long i = 0; i < number; i++)
            fprintf(perf_map("a"), "%lx 80 LazyCompile:*filler_%ld lib/module.js\n", address_of(SLOTS + i),
                    i);
    } else if (strcmp(step, "dump") == 0) {
        dump_load(address_of(number), second);
    } else if (strcmp(step, "move") == 0) {
        uint64_t to = address_of(strtol(second, NULL, 10));

        begin_record(1, 48);
        fwrite((uint64_t[]){0, to, address_of(number), to, sizeof(code), 0}, 48, 1, dump);
    } else if (strcmp(step, "code") == 0) {
        for (uint8_t *next = (uint8_t *)address_of(number); second[0] && second[1]; second += 2)
            *next++ = (uint8_t)strtoul((char[]){second[0], second[1], 0}, NULL, 16);
    } else if (strcmp(step, "junk") == 0) {
        begin_record(0, 8);
        put(0, 8);
    } else if (strcmp(step, "name") == 0) {
        prctl(PR_SET_NAME, first);
    } else if (strcmp(step, "fork") == 0) {
        go_on_in_child();
    } else if (strcmp(step, "sleep") == 0) {
        usleep((useconds_t)number * 1000);
    } else if (strcmp(step, "wait") == 0) {
        workload_begin(3, (char *[]){"", "0", "wait"});
    } else {
        exit(2);
    }
    fflush(NULL);
}

int main(int argc, char **argv)
{
    uint8_t *slots = mmap((void *)BASE, SLOTS * SLOT_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

    for (int slot = 0; slot < SLOTS; slot++)
        memcpy(slots + slot * SLOT_SIZE, code, sizeof(code));
    for (int i = 1; i < argc; i++) {
        char *rest = argv[i], *step = strsep(&rest, ":"), *first = strsep(&rest, ":") ?: "";

        if (strcmp(step, "run") == 0)
            run(strtol(first, NULL, 10), strtol(rest, NULL, 10));
        else
            perform(step, first, rest);
    }
    return 0;
}
