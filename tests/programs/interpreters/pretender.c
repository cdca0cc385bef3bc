/* pretender tidy|noise MILLISECONDS: passes for Python, or with -DRUBY or -DPHP for those, and is none.
 * tidy lays out one frame as Python 3.11 would. noise offers memory that is full of pointers to itself, of
 * plausible flags and of huge lengths, and keeps changing it. Link it with -rdynamic. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "../workload.h"

#ifndef PYTHON_VERSION
#define PYTHON_VERSION "311"
#endif

#if defined(RUBY)
#define LOOP ruby_init
const char ruby_version[16] = "3.1.2";
#elif defined(PHP)
#define LOOP execute_ex
const char version[64] = "X-Powered-By: PHP/8.2.0";
#else
#define LOOP _PyEval_EvalFrameDefault
const char version[64] = ".cpython-" PYTHON_VERSION "-x86_64-linux-gnu.so";
#endif

#define WORDS 4096
#define ADDRESS(object) ((uint64_t)(uintptr_t)(object))

uint64_t executor_globals[64];
static __thread uint64_t *volatile ruby_context;
static uint64_t noise[WORDS + 4096];
static uint64_t code_type[8], thread_state[24], context[8], ruby_thread[8];

static void make_noise(void)
{
    static const uint64_t flags[] = {0, 1, 2, 5, 7, 0x701a, 0x2005, 0x24, 0x64, 0x70, 0x11110021, UINT64_MAX};

    for (int i = 0; i < WORDS; i++) {
        long choice = random() % 16;

        noise[i] = choice < 10   ? ADDRESS(&noise[random() % WORDS])
                   : choice < 12 ? ADDRESS(code_type)
                                 : flags[random() % 12];
    }
}

static void make_string(uint64_t *string, const char *text)
{
    string[2] = strlen(text);
    string[4] = 0x64;
    memcpy(&string[6], text, strlen(text));
}

void LOOP(int tidy, int milliseconds);

OWN_FRAME void LOOP(int tidy, int milliseconds)
{
    static uint64_t name[16], file[16], lines[16], code[32], frame[16], root[3];
    volatile uint64_t cframe[3] = {0, ADDRESS(tidy ? frame : noise), ADDRESS(root)};

    make_string(name, "pretended");
    make_string(file, "nowhere.py");
    code[1] = ADDRESS(code_type);
    code[14] = ADDRESS(file);
    code[16] = ADDRESS(name);
    code[17] = ADDRESS(lines);
    frame[4] = ADDRESS(code);
    thread_state[7] = ADDRESS(cframe);
    while (thread_milliseconds() < milliseconds) {
        make_noise();
        BURN(500000)
    }
    thread_state[7] = 0;
}

int main(int argc, char **argv)
{
    pthread_key_t key;

    if (argc < 3 || pthread_key_create(&key, NULL) != 0)
        return 2;
    code_type[4] = 184;
    thread_state[19] = (uint64_t)pthread_self();
    pthread_setspecific(key, thread_state);

    context[0] = context[2] = ADDRESS(noise);
    context[1] = WORDS;
    context[6] = ADDRESS(ruby_thread);
    ruby_thread[5] = ADDRESS(context);
    ruby_context = context;

    executor_globals[61] = ADDRESS(noise);
    LOOP(strcmp(argv[1], "tidy") == 0, (int)strtol(argv[2], NULL, 10));
    return 0;
}
