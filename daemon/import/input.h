/* The bytes of a recording, from a file or a pipe, decoded if need be, through a window of bounded size.
 * Offsets count decoded bytes. */
#pragma once

#include "base/error.h"
#include "base/reader.h"

struct input_options {
    int fd;             /* borrowed */
    const char *folder; /* for a copy without a name, if input_make_seekable() needs one */

    /* Called before each read, and ten times a second while there is nothing to read. total is 0 if unknown.
     * If it returns false, the call that was reading fails with -ECANCELED. May be NULL. */
    bool (*proceed)(void *context, uint64_t done, uint64_t total);
    void *context;
};

struct input;

int input_open(const struct input_options *options, struct input **ret, struct error *error);
void input_close(struct input *input);
DEFINE_CLEANUP(struct input *, input_close)

/* The bytes ahead: at least wanted, unless the input ends first. They last until the next peek or skip. */
int input_peek(struct input *input, size_t wanted, struct reader *ret, struct error *error);

/* Steps over bytes that were peeked at. */
void input_consume(struct input *input, size_t size);

/* Steps over any number, or as many as there are. */
int input_skip(struct input *input, uint64_t size, struct error *error);
uint64_t input_offset(const struct input *input);

/* Call before consuming anything. Allows input_seek(). What comes through a pipe is then copied as it is
 * read, and as it came, so the copy is never larger than the input. */
int input_make_seekable(struct input *input, struct error *error);

/* Stops at the end of the input, if that comes first. Decoded input can go back only a few times. */
int input_seek(struct input *input, uint64_t offset, struct error *error);

/* Decodes the rest, if the input is compressed, for the sake of its checksums. */
int input_verify(struct input *input, struct error *error);
