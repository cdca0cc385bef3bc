/* Where an export goes: stdout, or a file that appears only when it is whole, however the client ends.
 * Devices and FIFOs are written directly. Names that end in .gz or .zst are compressed. */
#pragma once

#include "base/error.h"

struct destination;

/* path is NULL or "-" for stdout. */
int destination_open(const char *path, struct destination **ret, struct error *error);

/* Without destination_commit(), a file that was there stays as it was. */
void destination_close(struct destination *destination);
DEFINE_CLEANUP(struct destination *, destination_close)

bool destination_is_terminal(const struct destination *destination);
int destination_write(struct destination *destination, const void *data, size_t size, struct error *error);
int destination_commit(struct destination *destination, struct error *error);
