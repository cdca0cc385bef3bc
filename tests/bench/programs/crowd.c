/* crowd MILLISECONDS PROCESSES AT_ONCE [wait]: that many processes take turns, each for a fraction of a
 * millisecond under 30 frames, until the time has passed. */
#include <sys/wait.h>

#include "../../programs/workload.h"

/* Two ways down at each of the last levels make 2,048 distinct stacks. */
OWN_FRAME static void descend(int depth, unsigned path)
{
    volatile char locals[256];

    locals[0] = 0;
    if (depth == 0) {
        BURN(300000);
    } else if (depth < 12 && path >> depth & 1) {
        descend(depth - 1, path);
        locals[1] = 1;
    } else {
        descend(depth - 1, path);
        locals[2] = locals[0];
    }
}

int main(int argc, char **argv)
{
    int turns[2];
    char turn = 0;

    if (argc < 4 || pipe(turns) < 0)
        return 2;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
        if (fork() != 0)
            continue;
        for (unsigned path = (unsigned)left; read(turns[0], &turn, 1) == 1 && turn == 0;
             path = path * 69069 + 1) {
            descend(30, path >> 8);
            if (write(turns[1], &turn, 1) != 1)
                return 1;
        }
        return write(turns[1], &turn, 1) != 1;
    }

    long milliseconds = workload_begin(argc, argv);
    for (long left = strtol(argv[3], NULL, 10); left > 0; left--)
        if (write(turns[1], &turn, 1) != 1)
            return 1;
    usleep((useconds_t)milliseconds * 1000);
    if (write(turns[1], "\1", 1) != 1)
        return 1;
    while (wait(NULL) > 0)
        continue;
    return 0;
}
