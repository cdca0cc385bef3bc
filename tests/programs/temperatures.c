/* Has code in each class of text. Of every ten parts of its time, five go to hot text, two to normal text,
 * and one each to startup, unlikely and exit text. */
#include "workload.h"

static long part;

/* The count of steps differs between functions, so that no linker or compiler can fold them into one. */
#define BURN_PARTS(parts, steps)                                                        \
    for (long end = thread_milliseconds() + (parts)*part; thread_milliseconds() < end;) \
    BURN(steps)

#define IN_SECTION(name) OWN_FRAME __attribute__((section(name)))

IN_SECTION(".text.startup") static void prepare(void)
{
    BURN_PARTS(1, 500001);
}

IN_SECTION(".text.hot.with_a_long_name") void compute(void)
{
    BURN_PARTS(5, 500002);
}

OWN_FRAME static void ordinary(void)
{
    BURN_PARTS(2, 500003);
}

IN_SECTION(".text.unlikely") static void supposedly_rare(void)
{
    BURN_PARTS(1, 500004);
}

IN_SECTION(".text.exit") static void finish(void)
{
    BURN_PARTS(1, 500005);
}

int main(int argc, char **argv)
{
    part = workload_begin(argc, argv) / 10;
    prepare();
    compute();
    ordinary();
    supposedly_rare();
    finish();
    return 0;
}
