/* The daemon's parent process. It keeps the capabilities, and opens perf events and sockets for its child.
 * The other calls of host/host.h go to the opener, which the child starts before it gives up its privilege.
 * The parent parses nothing but the configuration, and the child does all the rest.
 *
 * A child that crashes or hangs is replaced. So is the child on SIGHUP, with the new settings, or with the
 * old ones if those do not work. The sockets stay open throughout, so clients only wait. */
#pragma once

#include "config.h"

/* Takes over config, and reads the arguments again on SIGHUP. Returns, in both processes, an exit status or
 * a negative errno value and a message. */
int supervisor_run(int argc, char **argv, struct config *config, struct error *error);
