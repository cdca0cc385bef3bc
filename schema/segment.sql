-- One segment of a store: a stretch of time, with all that is needed to read it.
-- The file's application_id is 0x70636e76 ("pcnv"), and its user_version the format's, which is 2.
-- segment-1.sql says how version 1 differs. A reader ignores tables that it does not know, and a rewrite drops them,
-- so one that can be worked out from the others, as summary can, needs no new version.
--
-- Ids count from 1 without gaps, and mean nothing outside their segment. Text from profiled programs is
-- kept as the bytes it was, valid UTF-8 or not. Times are nanoseconds of the host's monotonic clock.

CREATE TABLE segment (
    id             INTEGER PRIMARY KEY CHECK (id = 1),
    sequence       INTEGER NOT NULL, -- orders a store's segments, whatever the wall clock did
    run            INTEGER NOT NULL, -- of record or import; 0 for a daemon's data
    title          TEXT NOT NULL,    -- the run's command or input
    host           TEXT NOT NULL,
    wall_offset    INTEGER NOT NULL, -- added to a time gives wall time; a clock step starts a new segment
    has_wall_clock INTEGER NOT NULL,
    has_times      INTEGER NOT NULL, -- 0 if times are only an order
    thinning       INTEGER NOT NULL, -- how often samples were thinned to save space; see daemon/upkeep/thinning.h
    first_time     INTEGER NOT NULL,
    last_time      INTEGER NOT NULL,
    sample_rows    INTEGER NOT NULL,
    samples        INTEGER NOT NULL, -- that the rows stand for
    steady_offset  INTEGER NOT NULL, -- like wall_offset, but without the clock's steps; it tells a segment's age
    has_coverage   INTEGER NOT NULL,
    covered_since  INTEGER NOT NULL,
    covered_until  INTEGER NOT NULL,
    covered_events TEXT NOT NULL,
    covered_scope  INTEGER NOT NULL,
    lost           INTEGER NOT NULL
);

-- Coverage. Sampling went on without a break from covered_since to covered_until, whether or not anything ran.
-- covered_events names what was sampled, with a newline after each name; it is '' if only the samples tell.
-- covered_scope says which processes: 0 is unknown, 1 the whole host, 2 some processes, and a negative number is a
-- hash of the cgroups that were asked for. Without has_coverage none of this is known, and nor are the losses.

-- Samples that were taken and not stored: a row for each cause and event in each minute. segment.lost is their sum.
-- cause is the name of a problem. event is '' if it is not known, and then it is not the heap.
CREATE TABLE losses (
    minute     INTEGER NOT NULL,
    cause      TEXT NOT NULL,
    event      TEXT NOT NULL,
    first_time INTEGER NOT NULL,
    last_time  INTEGER NOT NULL,
    count      INTEGER NOT NULL,
    PRIMARY KEY (minute, cause, event)
) WITHOUT ROWID;

-- The daemon's labels, which hold for every thread, and win over a thread's own of the same name.
CREATE TABLE labels (name TEXT NOT NULL, value TEXT NOT NULL);

-- The labels of threads, such as cgroup, unit and container. The rows of one id are a set, which many threads can
-- share. They are in order of id, and ids may be missing: a set without rows is empty.
CREATE TABLE label_sets (id INTEGER NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL);

CREATE TABLE events (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    kind INTEGER NOT NULL, -- enum event_kind
    unit INTEGER NOT NULL  -- enum event_unit
);

CREATE TABLE processes (
    id           INTEGER PRIMARY KEY,
    pid          INTEGER NOT NULL,
    parent_pid   INTEGER NOT NULL,
    start_time   INTEGER NOT NULL,
    exec_count   INTEGER NOT NULL,
    name         TEXT NOT NULL,
    executable   TEXT NOT NULL,
    command_line TEXT NOT NULL,
    host         TEXT NOT NULL -- '' for the segment's
);

-- A thread gets another row when its name or its labels change.
CREATE TABLE threads (
    id        INTEGER PRIMARY KEY,
    process   INTEGER NOT NULL REFERENCES processes,
    tid       INTEGER NOT NULL,
    name      TEXT NOT NULL,
    label_set INTEGER NOT NULL
);

CREATE TABLE binaries (
    id           INTEGER PRIMARY KEY,
    path         TEXT NOT NULL,
    build_id     TEXT NOT NULL,
    fingerprint  INTEGER NOT NULL, -- its size if it has a build ID, else a hash of its content
    address_kind INTEGER NOT NULL, -- enum address_kind
    kernel       INTEGER NOT NULL
);

CREATE TABLE sections (
    binary  INTEGER NOT NULL REFERENCES binaries,
    name    TEXT NOT NULL,
    address INTEGER NOT NULL,
    size    INTEGER NOT NULL
);

CREATE TABLE problems (
    name    TEXT NOT NULL, -- see daemon/model/problem.c
    subject TEXT NOT NULL, -- a binary's path, or ''
    count   INTEGER NOT NULL,
    PRIMARY KEY (name, subject)
) WITHOUT ROWID;

-- The bulk: six more tables, each kept as a series of blocks, and numbered by row from 1.
--
--   0 strings    byte                                       the text of all strings, each ending with a NUL
--   1 functions  name, linkage name, file, line, start, size, local, kind
--   2 locations  binary, address
--   3 lines      location, level, function, file, line
--   4 nodes      parent, location                           parent 0 is the root; a stack is its leaf's node
--   5 samples    time, event, thread, cpu, stack, count, weight, action, block
--
-- Names and files are strings, counted from 1, with 0 for none. A function without a name has only a start.
-- local is 0 unless its symbol is local; then it numbers the local symbols of that name by address, from 1.
-- kind is an enum code_kind; 0 also stands for the kernel's code, which its binary tells apart.
-- Lines are added after their locations: level 0 is the innermost inlined function, and replaces whatever
-- the location had; the last level is the real function. A location without lines has no name.
--
-- A row of off-CPU time is a wait, or a part of one, that lasted for weight / count up to the row's time. That is at
-- most 2 minutes, and does not reach back beyond the segment's first_time. In version 1 neither limit holds.
--
-- The event heap has rows of five actions; other events have only the first.
--
--   0 taken      a sampled block was allocated. It stands for count blocks of its size, with weight bytes in all
--   1 freed      it was freed
--   2 carried    it was allocated before this row, and is still there
--   3 abandoned  its program ended, by exit or exec, without freeing it
--   4 watched    no block: the process was still followed, and count of its frees have been lost so far
--
-- The column block is unique on the host. In a segment a heap block has one opening row (taken or carried) and
-- then at most one closing row (freed or abandoned), with the same thread, stack, count and weight. A segment
-- begins, at the time at which the one before ended, by carrying every live block, so each stands alone.
-- While any block is live, a watched row each minute keeps last_time current. A closing row without an opening
-- one is ignored. Thinning may drop or scale a taken row together with its freed row, and must keep all others.
--
-- A block of rows is one zstd frame with a checksum. It holds each column in turn, as a byte that gives the coding,
-- and then LEB128 numbers:
--
--   0 constant  the value of every row
--   1 plain     each value
--   2 delta     the first value; a divisor; for each further row, its difference from the row before,
--               divided by that, and zigzag-coded (0, -1, 1, -2 are 0, 1, 2, 3)
--   3 fresh     for ids that are mostly new: 2n + 1 for n + 1 above the highest so far, else 2 * value
--
-- A block of functions may end before the column kind, which is then 0.
CREATE TABLE blocks (
    id         INTEGER PRIMARY KEY,
    kind       INTEGER NOT NULL,
    first_row  INTEGER NOT NULL,
    row_count  INTEGER NOT NULL,
    first_time INTEGER NOT NULL, -- of samples; 0 for other kinds
    last_time  INTEGER NOT NULL,
    data       BLOB NOT NULL
);

-- What the samples of a sealed segment add up to. One row, or none: a reader can always use the samples instead.
-- It is one zstd frame with a checksum, of LEB128 numbers and of text that ends with a NUL. Times are wall times.
--
--   the length of a slot of time
--   the number of events, and for each in order of id: name, kind, unit, samples, weight, first time, last time
--   the number of process names, and each
--   cells up to the end: time divided by the slot, less that of the cell before (modulo 2^64); event; name; weight
CREATE TABLE summary (data BLOB NOT NULL);
