-- The fleet store on one ClickHouse server. perfconvd runs this file when it finds a table missing.
-- For several servers, see fleet-cluster.sql; for deleting old days, fleet-ttl.sql and fleet-expire.sql.
--
-- Stacks and frames are known by a hash of their content, so what the fleet has in common is kept once. Each
-- UTC day is a partition of all the tables and needs no other day. Anything may be sent twice: rows with
-- one key are the same row, so read samples with FINAL. Text is UTF-8 without control characters.

CREATE DATABASE IF NOT EXISTS perfconv;

-- What the threads of one name in one process did in one window, for one event.
CREATE TABLE IF NOT EXISTS perfconv.samples (
    day          Date,
    period       UInt32,   -- time, rounded down to 5 minutes: a host's windows lie together and compress well
    time         DateTime, -- the start of the window
    seconds      UInt32,   -- its length
    host         String,
    origin       UInt64,   -- the host's segment: a restart or a step of the clock can repeat a window
    series       UInt64,   -- a hash of host and of the columns from event to label_values
    event        String,
    event_kind   UInt8,    -- 0 counter, 1 tracepoint, 2 off-CPU, 3 heap allocations
    event_unit   UInt8,    -- of weights: 0 count, 1 nanoseconds, 2 bytes
    thread       String,
    process      String,
    pid          UInt32,
    executable   String,
    cgroup       String,
    unit         String,
    container    String,
    label_names  Array(String),
    label_values Array(String),
    total_count  UInt64,   -- the sums of the arrays below
    total_weight UInt64,
    stack_ids    Array(UInt64),
    counts       Array(UInt64),
    weights      Array(UInt64)
) ENGINE = ReplacingMergeTree PARTITION BY day ORDER BY (period, host, origin, series, time)
  SETTINGS index_granularity = 256;

CREATE TABLE IF NOT EXISTS perfconv.stacks (
    day       Date,
    id        UInt64,
    frame_ids Array(UInt64) -- the outermost first
) ENGINE = ReplacingMergeTree PARTITION BY day ORDER BY id SETTINGS index_granularity = 256;

-- One machine frame. The arrays have an item for each function inlined there, the innermost first, and last
-- one for the real function.
CREATE TABLE IF NOT EXISTS perfconv.frames (
    day            Date,
    id             UInt64,
    path           String, -- of the binary
    build_id       String,
    address_kind   UInt8,  -- 0 none, 1 ELF virtual, 2 file offset, 3 run time, 4 kernel offset
    kernel         UInt8,
    address        UInt64, -- 0 in a runtime's named code, whose addresses mean nothing on another host
    function_start UInt64,
    function_size  UInt64,
    function_local UInt32, -- the low 24 bits: 0, or which of the local symbols of its name. The high 8: 0 for
                           -- native and kernel code, else 2 Python, 3 Ruby, 4 PHP, 5 JVM, 6 JavaScript
    names          Array(String), -- '' for a function without one
    linkage_names  Array(String), -- '' where it is the same
    declared_files Array(String),
    declared_lines Array(UInt32),
    files          Array(String),
    lines          Array(UInt32)
) ENGINE = ReplacingMergeTree PARTITION BY day ORDER BY id SETTINGS index_granularity = 256;

-- When a host was sampling, whether or not anything ran, and what it lost: a row for each segment and day, which
-- is sent again as the segment grows. Hosts of release 0.1.0 send none. Times are nanoseconds since 1970.
CREATE TABLE IF NOT EXISTS perfconv.coverage (
    day          Date,
    host         String,
    id           UInt64, -- of the segment
    origin       UInt64, -- as in samples, or 0 while the segment has none
    since        UInt64,
    until        UInt64,
    ended        UInt8,  -- 0 if a later row will reach further
    seconds      UInt32, -- the length of its windows
    wall_offset  Int64,  -- wall time less monotonic time, which tells a step of the clock from a second daemon
    scope        Int64,  -- which processes: covered_scope in segment.sql
    events       Array(String), -- empty if only the samples tell
    label_names  Array(String), -- the daemon's, without those of threads
    label_values Array(String),
    loss_firsts  Array(UInt64), -- an item for each minute, cause and event in which samples were lost
    loss_lasts   Array(UInt64),
    loss_causes  Array(String),
    loss_events  Array(String), -- '' if it is not known
    loss_counts  Array(UInt64)
) ENGINE = ReplacingMergeTree(until) PARTITION BY day ORDER BY (host, id, day) SETTINGS index_granularity = 256;
