/* The tables that the profiles of one OTLP request refer to. Entries are kept encoded and found by their
 * bytes. So no table has one twice, and the empty message is entry 0, as the protocol demands. A zeroed
 * dictionary is empty. */
#pragma once

#include "base/intern.h"
#include "export/otlp/otlp_fields.h"
#include "query/call_tree.h"

struct otlp_dictionary {
    struct string_table tables[DICTIONARY_FIELD_COUNT];
    size_t size;                  /* of their entries */
    u32_vector location_indexes;  /* by the cursor's ids */
    struct buffer numbers, stack; /* kept for speed */
};

void otlp_dictionary_free(struct otlp_dictionary *dictionary);

/* These add what is missing, and return its index. An attribute has the text, or the number if that is NULL.
 */
uint32_t otlp_dictionary_string(struct otlp_dictionary *dictionary, const char *text);
uint32_t otlp_dictionary_attribute(struct otlp_dictionary *dictionary, const char *key, const char *text,
                                   uint64_t number);
uint32_t otlp_dictionary_stack(struct otlp_dictionary *dictionary, const struct call_tree *tree,
                               uint32_t leaf);

/* As a field of a request. */
void otlp_dictionary_write(const struct otlp_dictionary *dictionary, struct buffer *request);
