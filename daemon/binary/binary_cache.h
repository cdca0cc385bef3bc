/* The files that running processes have mapped, each opened once. An open file keeps its disk space and its
 * mount, so it is closed soon after the last process that maps it has gone. */
#pragma once

#include "binary/binary.h"
#include "model/record.h"

struct binary_cache;

struct binary_cache *binary_cache_create(void);
void binary_cache_destroy(struct binary_cache *cache);

/* The binary of an mmap record that names a file or the vDSO. It is the cache's, until the next call.
 * wall_time is the record's. */
struct binary *binary_cache_find(struct binary_cache *cache, const struct record *record, int64_t wall_time);

/* Lets go of binaries that nothing has mapped for a while. */
void binary_cache_sweep(struct binary_cache *cache, int64_t now);

/* A descriptor of at most size bytes of this process's vDSO, or -1. */
int binary_copy_vdso(uint64_t size);
