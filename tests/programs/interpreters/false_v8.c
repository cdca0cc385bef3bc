/* false_v8 MILLISECONDS: claims to be V8 13.6, and spins under 900 frames of made-up JavaScript. Its objects
 * mostly have the right types, but their sizes, tables and texts are random, and they change all the time.
 * Prints the longest that a round took, in microseconds of CPU time. Link it with -rdynamic. */
#include <stdint.h>
#include <sys/mman.h>

#include "../workload.h"

const int major __asm__("_ZN2v88internal7Version6major_E") = 13;
const int minor __asm__("_ZN2v88internal7Version6minor_E") = 6;
const int tagged_size __asm__("v8dbg_TaggedSize") = 8;
const int shared_type __asm__("v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE") = 282;

void version(void) __asm__("_ZN2v88internal7Version9GetStringENS_4base6VectorIcEE");
void version(void)
{
}

#define FRAMES 900
#define FRAME_WORDS 8
#define EACH_KIND 256
#define OBJECT_WORDS 128 /* so that each kind fills one chunk of the heap */
#define CHUNK (EACH_KIND * OBJECT_WORDS * 8UL)

// clang-format off
enum { FUNCTION, SHARED, SCRIPT, SCOPE, BYTECODE, BYTES, STRING, JOINED, CODE, DATA, LITERALS, INSTRUCTIONS, EMPTY, KINDS };
static const uint16_t types[KINDS] = {2065, 282, 167, 280, 186, 196, 8, 9, 187, 200, 200, 192};
static const struct { int kind, word, target; } pointers[] = {
    {FUNCTION, 4, SHARED}, {SHARED, 1, BYTECODE}, {SHARED, 3, JOINED}, {SHARED, 5, SCRIPT}, {SCRIPT, 1, STRING},
    {SCRIPT, 2, JOINED}, {JOINED, 2, STRING}, {JOINED, 3, JOINED}, {BYTECODE, 3, BYTES}, {CODE, 1, DATA},
    {CODE, 2, BYTES}, {DATA, 2, BYTES}, {DATA, 5, LITERALS}, {DATA, 9, SHARED}, {DATA, 10, BYTES}};
// clang-format on

static uint64_t (*heap)[EACH_KIND][OBJECT_WORDS], maps[KINDS][2];

static uint64_t below(uint64_t limit)
{
    return (uint64_t)random() % limit;
}

/* The first of each kind is left for the head of its chunk. */
static uint64_t pointer_to(int kind)
{
    return (uint64_t)heap[below(20) ? kind : (int)below(KINDS)][1 + below(EACH_KIND - 1)] + 1;
}

static void make_up(int kind, uint64_t number)
{
    uint64_t *object = heap[kind][number];

    for (int word = 2; word < OBJECT_WORDS; word++)
        object[word] = kind == LITERALS ? pointer_to(SHARED)
                       : kind == BYTES  ? (uint64_t)random() * (uint64_t)random() & 0x0f3f077f00000007
                                        : below(64) << 32;
    object[0] = (uint64_t)maps[kind] + 1;
    object[1] = below(below(20) ? 256 : 1 << 20) << 32;
    for (size_t i = 0; i < sizeof(pointers) / sizeof(*pointers); i++)
        if (pointers[i].kind == kind)
            object[pointers[i].word] = pointer_to(pointers[i].target);
    if (kind == SHARED || kind == SCRIPT)
        object[kind == SHARED ? 7 : 8] = (uint64_t)random() << 32;
    if (kind == CODE) {
        object[5] = (uint64_t)&heap[INSTRUCTIONS][number][4];
        object[6] = (10 + below(3)) << 32;
        object[7] = below(512) << 32 | 512;
    }
    if (kind == INSTRUCTIONS) {
        object[1] = (uint64_t)heap[CODE][number] + 1;
        object[4 + 64] = below(40) << 32; /* a table of safepoints */
        object[4 + 65] = 0x91;
        for (int word = 4 + 66; word < OBJECT_WORDS; word++)
            object[word] = (uint64_t)random() * (uint64_t)random() & 0x0303030303030303;
    }
}

static long microseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int main(int argc, char **argv)
{
    /* The first function calls the second as if from the frame that it is given. */
    static const char spin[] =
        "\x55\x48\x89\xfd\xe8\x02\0\0\0\x5d\xc3" /* push rbp; mov rbp, rdi; call; pop; ret */
        "\x55\x48\x89\xe5\xb9\x40\x0d\x03\0"     /* push rbp; mov rbp, rsp; mov ecx, 200000 */
        "\xff\xc9\x75\xfc\x5d\xc3";              /* dec ecx; jnz; pop rbp; ret */
    long end = workload_begin(argc, argv) * 1000, longest = 0;
    uint64_t frames[FRAMES][FRAME_WORDS];
    char *memory = mmap(NULL, (KINDS + 2) * CHUNK, PROT_READ | PROT_WRITE | PROT_EXEC,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

    heap = (void *)(memory + CHUNK - (uint64_t)memory % CHUNK);
    memcpy(heap[KINDS], spin, sizeof(spin));
    for (int kind = 0; kind < KINDS; kind++) {
        heap[kind][0][0] = heap[kind][0][1] = CHUNK;
        maps[kind][1] = (uint64_t)types[kind] << 32;
        for (uint64_t number = 1; kind != EMPTY && number < EACH_KIND; number++)
            make_up(kind, number);
    }
    while (microseconds() < end) {
        make_up((int)below(EMPTY), 1 + below(EACH_KIND - 1));
        for (int i = 0; i < FRAMES; i++) {
            uint64_t pc = pointer_to(i % 8 ? INSTRUCTIONS : EMPTY) + 32 + below(4);
            uint64_t frame[FRAME_WORDS] = {below(128) << 32,
                                           pointer_to(BYTECODE),
                                           0,
                                           pointer_to(FUNCTION),
                                           pointer_to(SCOPE),
                                           (uint64_t)(frames + i + 1) + 40,
                                           pc};

            memcpy(frames[i], frame, sizeof(frame));
        }

        long start = microseconds();
        ((void (*)(void *))heap[KINDS])(&frames[0][5]);
        longest = microseconds() - start > longest ? microseconds() - start : longest;
    }
    printf("%ld\n", longest);
    return 0;
}
