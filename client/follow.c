#include "client/follow.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <termios.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/table.h"

/* Global, because a signal handler restores the terminal. */
static struct termios saved_modes;
static volatile sig_atomic_t reads_keys;
static bool draws_in_place;

bool follow_has_span(const param_list *given)
{
    return params_get(given, "since") || params_get(given, "until") || params_get(given, "run") ||
           params_get(given, "all");
}

void follow_end(void)
{
    if (reads_keys)
        tcsetattr(STDIN_FILENO, TCSANOW, &saved_modes);
    reads_keys = false;
}

static void on_signal(int number)
{
    if (number == SIGWINCH || number == SIGCONT)
        return;
    follow_end();
    _exit(0);
}

static bool owns_keyboard(void)
{
    return draws_in_place && tcgetpgrp(STDIN_FILENO) == getpgrp();
}

void follow_begin(bool in_place)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGWINCH, SIGCONT};

    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        sigaction(numbers[i], &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART}, NULL);
    draws_in_place = in_place;
    reads_keys = owns_keyboard() && tcgetattr(STDIN_FILENO, &saved_modes) == 0;
    if (in_place)
        fputs("\033[H\033[2J", stdout);
}

void follow_show(struct buffer *frame)
{
    size_t room = screen_measure().height;
    char *rest = buffer_text(frame);

    if (!draws_in_place) {
        fputs(rest, stdout);
    } else {
        /* Line by line, since clearing the whole screen first would flicker. */
        fputs("\033[H", stdout);
        for (; *rest && room > 1; room--) {
            char *line = strsep(&rest, "\n");

            printf("\033[K%s\n", line);
        }
        fputs("\033[J", stdout);
    }
    fflush(stdout);
}

bool follow_wait(int64_t duration)
{
    bool listens = reads_keys && owns_keyboard();
    struct pollfd watched[] = {{STDOUT_FILENO, 0, 0}, {listens ? STDIN_FILENO : -1, POLLIN, 0}};
    char key = 0;

    /* Each time, because a shell resets the modes when it stops a job. */
    if (listens) {
        struct termios modes = saved_modes;

        modes.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        modes.c_cc[VMIN] = 1;
        tcsetattr(STDIN_FILENO, TCSANOW, &modes);
    }
    if (poll(watched, ARRAY_SIZE(watched), (int)(duration / MILLISECOND)) > 0 &&
        (watched[0].revents || read(STDIN_FILENO, &key, 1) <= 0))
        return false;
    return key != 'q' && !ferror(stdout);
}
