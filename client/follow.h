/* Showing one frame after another: in place on a terminal, and appended anywhere else. */
#pragma once

#include "base/buffer.h"
#include "base/params.h"

/* Whether the options name a time or a run. If not, a command chooses the span to follow. */
bool follow_has_span(const param_list *given);

/* From here on, SIGINT, SIGTERM and SIGHUP end the process with status 0, and the terminal as it was. */
void follow_begin(bool in_place);
void follow_end(void);

/* Lines that end with a line break. Those that the terminal has no room for are left out. */
void follow_show(struct buffer *frame);

/* Returns early if the terminal is resized, and false if the user typed q or the output is closed. */
bool follow_wait(int64_t duration);
