/* Keeps a store's folder of sums (see segment/sums.h) up to date, and within its share of the store. */
#pragma once

#include <stdatomic.h>

#include "segment/catalog.h"
#include "upkeep/store_limits.h"

/* Removes the sums that are out of date. If the others take more than their share, it empties the least
 * useful. Returns the bytes that are left. */
uint64_t summer_tidy(struct catalog *catalog, const struct store_limits *limits);

/* Makes sums that are missing, but none with one of the segments in next_to_change. It stops after about a
 * second, or before it has added a segment's size. Returns how long to wait before the next call, or
 * INT64_MAX if nothing is left to do. */
int64_t summer_add(struct catalog *catalog, const struct store_limits *limits,
                   const string_vector *next_to_change, const atomic_bool *cancelled);
