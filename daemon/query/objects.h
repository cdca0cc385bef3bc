/* The objects of one cursor (see profile.h), made from the rows of any number of segments. Equal rows give
 * one object. */
#pragma once

#include "model/profile.h"
#include "segment/dictionary.h"

struct objects;

struct objects *objects_create(void);
void objects_destroy(struct objects *objects);

/* A printable copy. Equal text gives equal pointers. */
const char *objects_text(struct objects *objects, const char *text);

struct stored_event *objects_event(struct objects *objects, const struct event_row *row);
const struct stored_thread *objects_thread(struct objects *objects, const struct segment *segment,
                                           const struct thread_row *row);
const struct stored_binary *objects_binary(struct objects *objects, const struct segment *segment,
                                           const struct binary_row *row);

/* entry's strings are in dictionary. */
const struct function *objects_function(struct objects *objects, const struct stored_binary *binary,
                                        const struct dictionary *dictionary,
                                        const struct function_entry *entry);

/* Sets the file of a line. */
void objects_file(struct objects *objects, const char *file, struct source_line *line);

/* Copies lines. */
const struct location *objects_location(struct objects *objects, const struct stored_binary *binary,
                                        uint64_t address, const struct source_line *lines, size_t count);
