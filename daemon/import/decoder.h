/* Undoes what was done to an input on its way here: gzip, zstd, or saving it as UTF-16. */
#pragma once

#include "base/buffer.h"
#include "base/reader.h"

struct decoder;

/* By an input's first four bytes. NULL if they call for no decoding. */
struct decoder *decoder_detect(struct reader start);
struct decoder *decoder_create_zstd(void);
void decoder_destroy(struct decoder *decoder);

const char *decoder_name(const struct decoder *decoder);

/* Takes what it can of source and appends at most room bytes. Fails with -EBADMSG. */
int decoder_run(struct decoder *decoder, struct reader *source, size_t room, struct buffer *output);

/* Whether the input may end here. */
bool decoder_is_at_end(const struct decoder *decoder);
