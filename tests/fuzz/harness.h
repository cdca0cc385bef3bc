/* What the fuzz targets share. Each fuzz_NAME.c defines fuzz_one(), and seeds.py writes its first inputs. */
#pragma once

#include "base/error.h"
#include "base/reader.h"

/* The input is a block of its own on the heap, so AddressSanitizer sees a read past its end. */
void fuzz_one(struct reader input);

/* A new descriptor of a file with these contents. There is only one such file. */
int fuzz_file(struct reader contents);

/* The rest of the input, as a string to free. */
char *fuzz_text(struct reader *input);

/* Reads text, which may be NULL, to its end, as whoever is given it would. */
void fuzz_touch(const char *text);

/* Returns r, having checked that a failure comes with a message, and clears that. */
int fuzz_explained(int r, struct error *error);
