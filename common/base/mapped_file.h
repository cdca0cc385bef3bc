/* Reading a mapped file past its end raises SIGBUS, and anyone who owns a binary can truncate it. */
#pragma once

/* From now on such a read, in any thread, sees zeroes, which parsers reject like any other damage. */
void mapped_file_survive_truncation(void);
