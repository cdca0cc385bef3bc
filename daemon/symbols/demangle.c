#include "symbols/demangle.h"

#include <ctype.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include "base/clock.h"
#include "base/text.h"

/* The demanglers' use of the stack grows with the name. */
#define MAX_MANGLED_LENGTH 4096
#define MAX_CPU_TIME (50 * MILLISECOND)
#define MAX_D_EXPANSION MIB

/* A C++ name takes several bytes to double the work, so one this short needs no timer. */
#define HARMLESS_LENGTH 96

enum outcome {
    OUTCOME_RUNNING,
    OUTCOME_FULL,
    OUTCOME_TOO_SLOW,
};

struct output {
    char *text;
    size_t length;
    sigjmp_buf escape;
};

static _Thread_local struct output *volatile current_output;

/* The D demangler calls this. libiberty's own would bring along a second xmalloc() and xcalloc(). */
void *xrealloc(void *block, size_t size)
{
    block = realloc(block, MAX(size, 1));
    if (!block)
        abort();
    return block;
}

static void append(const char *text, size_t length, void *argument)
{
    struct output *output = argument;
    size_t taken = MIN(length, SYMBOL_MAX_NAME - 1 - output->length);

    memcpy(output->text + output->length, text, taken);
    output->length += taken;
    output->text[output->length] = '\0';
    if (taken < length)
        siglongjmp(output->escape, OUTCOME_FULL);
}

static void on_timer(int signal_number)
{
    (void)signal_number;
    if (current_output)
        siglongjmp(current_output->escape, OUTCOME_TOO_SLOW);
}

static void install_handler(void)
{
    sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_timer, .sa_flags = SA_RESTART}, NULL);
}

/* The callback forms keep their state on the stack, which is what makes it safe to jump out of them. */
static bool run_demanglers(const char *name, struct output *output)
{
    /* An old-style Rust name is also a valid C++ name, so Rust goes first. */
    if (rust_demangle_callback(name, 0, append, output))
        return true;
    output->length = 0;
    return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI | DMGL_VERBOSE | DMGL_NO_RECURSE_LIMIT,
                                      append, output);
}

static bool demangle_bounded(const char *name, struct output *output)
{
    bool done;

    switch (sigsetjmp(output->escape, 0)) {
    case OUTCOME_RUNNING:
        current_output = output;
        done = run_demanglers(name, output);
        break;
    case OUTCOME_FULL:
        done = true;
        break;
    default:
        done = false;
    }
    current_output = NULL;
    return done && output->length > 0;
}

static bool demangle_timed(const char *name, struct output *output)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM};
    sigset_t alarm_only, previous;
    timer_t timer;

    pthread_once(&once, install_handler);
    event._sigev_un._tid = gettid();
    if (timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer) < 0)
        return false;
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGVTALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm_only, &previous);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = MAX_CPU_TIME}, NULL);

    bool done = demangle_bounded(name, output);
    timer_delete(timer);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return done;
}

/* The D demangler allocates, so it cannot be interrupted; bound its work beforehand. A back reference is
 * Q and a distance in base 26, and repeats an identifier or at most all that lies in between. */
static bool d_expansion_is_bounded(const char *name, size_t length)
{
    uint32_t expanded[MAX_MANGLED_LENGTH + 1] = {0};

    for (size_t i = 0; i < length; i++) {
        size_t distance = 0, digit = i + 1;

        expanded[i + 1] = expanded[i] + 1;
        if (name[i] != 'Q')
            continue;
        for (; isupper((unsigned char)name[digit]) && distance <= i; digit++)
            distance = distance * 26 + (size_t)(name[digit] - 'A');
        distance = distance * 26 + (size_t)(name[digit] - 'a');
        if (!islower((unsigned char)name[digit]) || distance > i)
            continue;
        expanded[i + 1] +=
            isdigit((unsigned char)name[i - distance]) ? distance : expanded[i] - expanded[i - distance];
        if (expanded[i + 1] > MAX_D_EXPANSION)
            return false;
    }
    return true;
}

const char *demangle(const char *name, char output[static SYMBOL_MAX_NAME])
{
    if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R' && name[1] != 'D'))
        return name;

    size_t length = strnlen(name, MAX_MANGLED_LENGTH + 1);
    if (length > MAX_MANGLED_LENGTH)
        return name;
    if (name[1] == 'D') {
        char *text = d_expansion_is_bounded(name, length) ? dlang_demangle(name, DMGL_DLANG) : NULL;

        if (!text)
            return name;
        text_copy(output, SYMBOL_MAX_NAME, text);
        free(text);
        return output;
    }

    struct output state = {.text = output};
    bool harmless = name[1] == 'Z' && length <= HARMLESS_LENGTH;
    return (harmless ? demangle_bounded(name, &state) : demangle_timed(name, &state)) ? output : name;
}
