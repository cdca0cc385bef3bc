/* Between a database in memory and the bytes of its file. Before 3.36, SQLite is not built to do that itself,
 * and the bytes go through a file in TMPDIR. */
#pragma once

#include <sqlite3.h>

#include "base/buffer.h"
#include "base/reader.h"

/* The database must be new. It is then only to be read, and the bytes must outlive it. */
bool database_image_load(sqlite3 *database, struct reader bytes);

bool database_image_save(sqlite3 *database, struct buffer *bytes);
