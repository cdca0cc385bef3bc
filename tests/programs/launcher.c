/* launcher PID COUNT ARGUMENT PROGRAM...: runs each PROGRAM with ARGUMENT in turn, COUNT times over. Unless
 * PID is 0 they all get that pid, which takes a PID namespace of one's own. */
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    pid_t wanted = (int)strtol(argv[1], NULL, 10);
    struct clone_args arguments = {.exit_signal = SIGCHLD, .set_tid = (uintptr_t)&wanted, .set_tid_size = 1};

    for (int round = (int)strtol(argv[2], NULL, 10); round > 0; round--)
        for (int i = 4; i < argc; i++) {
            long child = wanted ? syscall(SYS_clone3, &arguments, sizeof(arguments)) : vfork();
            int status;

            if (child == 0)
                _exit(execl(argv[i], argv[i], argv[3], NULL));
            if (child < 0 || wait(&status) < 0 || status != 0)
                return 1;
        }
    return 0;
}
