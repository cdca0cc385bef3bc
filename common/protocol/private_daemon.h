/* How perfconvctl starts a perfconvd for one command:
 *
 *     perfconvd --private --store DIR --no-collect
 *     perfconvd --private --store DIR --title TEXT [--frequency HZ] [--event NAME]... [--backend B]
 *               (--pid PID | --command PID [--cgroup DIR] [--heap-socket PATH])
 *     perfconvd --private --store DIR --title TEXT --import [--symfs DIR] [--convert FORMAT]
 *
 * A private daemon reads no config file, deletes nothing, and logs only warnings and errors, to the stderr
 * it shares with the client. If it collects, it adds a run to the store. --command is a child that waits to
 * call exec: sampling starts at that call, and covers --cgroup if the daemon may, else the process and its
 * children. The first reply to a request means that sampling has begun. If the daemon cannot start, it says
 * why and exits with the status that the client should.
 *
 * With --import it samples nothing, and replies only once it has added its input to the store as a run. With
 * --convert too it leaves the store alone, and serves the input from a scratch store, for an export. */
#pragma once

enum {
    PRIVATE_FD_LISTENER = 3, /* a listening Unix socket */
    PRIVATE_FD_LIFELINE = 4, /* a pipe; at its end of file the daemon stores what it has and exits */
    PRIVATE_FD_INPUT = 5,    /* with --import: the recording */
};
