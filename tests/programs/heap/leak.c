/* A child leaks 1000 MB in blocks of many sizes, among twelve times as much churn. The parent allocates
 * nothing.
 */
#include <sys/wait.h>

#include "../workload.h"

#define LEAKED_BYTES 1000000000L

static void *volatile sink;

OWN_FRAME static void leak(size_t size)
{
    sink = malloc(size);
}

OWN_FRAME static void churn(size_t size)
{
    static void *recent[64];
    static unsigned next;

    free(recent[next % 64]);
    recent[next++ % 64] = malloc(size);
}

int main(void)
{
    int status = 1;

    if (fork() > 0)
        return wait(&status) < 0 || status != 0;
    for (long left = LEAKED_BYTES, step = 0; left > 0; step++) {
        long size = step % 8 == 0 ? 200000 : 20000 + step % 1000 * 16;

        leak((size_t)(size < left ? size : left));
        left -= size;
        for (int i = 0; i < 200; i++)
            churn((size_t)(16 + (step + i) * 37 % 5000));
    }
    return 0;
}
