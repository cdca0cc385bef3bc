/* Giving up privilege for good, in the child, before it starts a thread or reads a binary. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Leaves the process without capabilities or any way to gain one, and with only the system calls that the
 * daemon makes. If it is root, it becomes this user and group too. */
int sandbox_enter(uid_t user, gid_t group, struct error *error);
