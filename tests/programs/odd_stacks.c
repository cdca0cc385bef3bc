/* odd_stacks MILLISECONDS KIND: spends its time, and leaks 1,000 bytes, beneath the function KIND of
 * odd_stacks.S, or in it. */
#include "workload.h"

#define STACK_SIZE (64 * 1024)

typedef void odd_function(void (*function)(void), long steps_or_stack);

odd_function codec, in_red_zone, based_on_rbx, with_wrong_tables, on_new_stack, start_with_zero,
    start_with_finisher, start_with_call, start_with_empty_tables;

static long milliseconds;
static void *volatile leaked;

OWN_FRAME static void work(void)
{
    for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        BURN(1000000);
    leaked = malloc(1000);
}

OWN_FRAME static void fiber(void)
{
    work();
    exit(0);
}

OWN_FRAME static void repeat(odd_function *function)
{
    for (long end = thread_milliseconds() + milliseconds; thread_milliseconds() < end;)
        function(NULL, 1000000);
}

int main(int argc, char **argv)
{
    static _Alignas(16) char stack[STACK_SIZE];
    static const struct {
        const char *name;
        odd_function *function;
        void (*callee)(void);
    } kinds[] = {{"codec", codec, NULL},
                 {"in_red_zone", in_red_zone, NULL},
                 {"with_wrong_tables", with_wrong_tables, NULL},
                 {"based_on_rbx", based_on_rbx, work},
                 {"on_new_stack", on_new_stack, work},
                 {"start_with_zero", start_with_zero, fiber},
                 {"start_with_finisher", start_with_finisher, fiber},
                 {"start_with_call", start_with_call, fiber},
                 {"start_with_empty_tables", start_with_empty_tables, fiber}};

    milliseconds = workload_begin(argc, argv);
    for (size_t i = 0; i < sizeof(kinds) / sizeof(kinds[0]); i++) {
        if (strcmp(argv[2], kinds[i].name) != 0)
            continue;
        if (kinds[i].callee)
            kinds[i].function(kinds[i].callee, (long)(stack + STACK_SIZE));
        else
            repeat(kinds[i].function);
    }
    return 0;
}
