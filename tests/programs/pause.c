/* Holds a pod's namespaces, as Kubernetes' own pause does. */
#include <signal.h>
#include <unistd.h>

static void end(int number)
{
    (void)number;
    _exit(0);
}

int main(void)
{
    signal(SIGTERM, end);
    for (;;)
        pause();
}
