/* Segments in memory, for the targets that export them. */
#pragma once

#include "export/format.h"

/* Fills in the ordinary tables, with room for whatever a seed's blocks refer to. */
void fuzz_segment_begin(struct segment *segment, enum address_kind address_kind);

/* Takes over the segment, and exports the first 256 KiB. Returns what the format does. */
int fuzz_export(struct segment *segment, const struct format *format, const param_list *params,
                const struct buffer *side_file);
