/* Times and durations as people write them. Times without a zone are local. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

/* 90s, 1.5h, 1h30m, 30d; a bare number is seconds. Fails with -EINVAL. */
int parse_duration(const char *text, int64_t *ret);

/* 10m or -10m (before now), now, 03:10 (the latest one not after now), yesterday 03:10,
 * 2026-12-24 03:10[:05], RFC 3339, or @UNIXSECONDS[.FRACTION]. Fails with -EINVAL. */
int parse_time(const char *text, int64_t now, int64_t *ret, struct error *error);

/* Makes format_time() on the calling thread write 2026-12-24 02:10:05 UTC, for a reader in another zone. */
void format_times_in_utc(bool wanted);

struct short_text format_duration(int64_t duration); /* 1.5 s, 12 min, 3.0 d */
struct short_text format_time(int64_t time);         /* 2026-12-24 03:10:05, local */
struct short_text format_time_rfc3339(int64_t time); /* 2026-12-24T02:10:05.000000000Z */
struct short_text format_time_exact(int64_t time);   /* @1798078205.000000000 */
