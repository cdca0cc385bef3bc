/* A service for `perfconvctl explain`. It serves requests until its input ends, at a load that swings between
 * about a fifth and two thirds of a core, and keeps a cache of bounded size.
 *
 * With -DREGRESSION a request also revalidates its cart, and with -DLEAK it loses 200 sessions a second. */
#include <math.h>
#include <poll.h>

#include "workload.h"

#define CACHE_SLOTS 64
#define BLOCK_SIZE 32768

static void *cache[CACHE_SLOTS];
static void *volatile session;

/* Of the request, about 100. Requests of one size would beat against the sampling period. */
static unsigned long size;

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static OWN_FRAME void checksum(unsigned long steps)
{
    BURN(steps);
}

static OWN_FRAME void *allocate(void)
{
    return malloc(BLOCK_SIZE);
}

#ifdef REGRESSION
static OWN_FRAME void revalidate(void) /* mark: revalidate */
{
    BURN(1000 * size);
    checksum(3000 * size);
}
#endif

static OWN_FRAME void load_cart(unsigned long request)
{
    BURN(2000 * size);
    checksum(1000 * size);
    free(cache[request % CACHE_SLOTS]);
    cache[request % CACHE_SLOTS] = allocate();
#ifdef REGRESSION
    revalidate();
#endif
}

static OWN_FRAME void open_session(void)
{
#ifdef LEAK
    /* By the clock, so that a crowded machine does not slow it. */
    static double next_loss;

    for (next_loss = next_loss ?: seconds(); next_loss < seconds(); next_loss += 0.005)
        session = allocate();
#endif
    session = allocate();
    BURN(1000 * size);
}

static OWN_FRAME void render(void)
{
    BURN(3000 * size);
    checksum(3000 * size);
}

static OWN_FRAME void serve(unsigned long request)
{
    open_session();
    load_cart(request);
    render();
    free(session);
}

int main(int argc, char **argv)
{
    struct pollfd input = {STDIN_FILENO, POLLIN, 0};
    struct timespec pause = {0};

    workload_begin(argc, argv);
    for (unsigned long request = 0; ppoll(&input, 1, &pause, NULL) == 0; request++) {
        size = 30 + (unsigned long)random() % 140;
        serve(request);
        pause.tv_nsec = (long)(2e6 + 1.5e6 * sin(4 * seconds()));
    }
    return 0;
}
