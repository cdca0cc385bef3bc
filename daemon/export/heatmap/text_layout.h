/* Which parts of a binary's code the compiler took to be hot, cold or neither, by their sections' names. */
#pragma once

#include "base/buffer.h"
#include "export/leaf_profile.h"

enum band {
    BAND_HOT,
    BAND_NORMAL,
    BAND_STARTUP, /* this and the following are cold */
    BAND_EXIT,
    BAND_UNLIKELY,
    BAND_COUNT,
};

struct text_range {
    uint64_t start, end;
    enum band band;
};

/* A band is many ranges, since lld does not group them. Empty if nothing is known. */
struct text_layout {
    VECTOR(struct text_range) ranges; /* by address, without overlap */
    uint64_t sizes[BAND_COUNT];
    uint64_t size;
};

const char *band_name(enum band band);

void text_layout_from_sections(struct text_layout *layout, const struct stored_binary *binary);

/* Fails with -EBADMSG if the map file is damaged, or is not that of the profile's binary. */
int text_layout_from_map(struct text_layout *layout, const struct buffer *map_file,
                         const struct leaf_profile *profile, struct error *error);
void text_layout_free(struct text_layout *layout);

/* The index of the first range that ends after address. */
size_t text_layout_seek(const struct text_layout *layout, uint64_t address);

/* What lies in no range is normal. */
enum band text_layout_band(const struct text_layout *layout, uint64_t address);
