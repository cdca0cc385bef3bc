-- The sqlite export: a selection as plain tables. A column that names a table holds the id of one of its
-- rows. What is not known is NULL. The comments within each statement show in the shell's .schema.

PRAGMA user_version = 1;

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL,
    unit TEXT NOT NULL      -- of a sample's weight: count, nanoseconds or bytes
);

CREATE TABLE processes (
    id INTEGER PRIMARY KEY, -- an exec, or a thread with other labels, makes another row with the same pid
    pid INTEGER,
    parent_pid INTEGER,
    name TEXT NOT NULL,
    executable TEXT,
    command_line TEXT,
    host TEXT,
    cgroup TEXT,
    unit TEXT,
    container TEXT
);

CREATE TABLE labels (
    process INTEGER NOT NULL REFERENCES processes,
    name TEXT NOT NULL,
    value TEXT
);

CREATE TABLE threads (
    id INTEGER PRIMARY KEY, -- a new name makes another row with the same tid
    process INTEGER NOT NULL REFERENCES processes,
    tid INTEGER,
    name TEXT NOT NULL
);

CREATE TABLE binaries (
    id INTEGER PRIMARY KEY,
    name TEXT,
    path TEXT,
    build_id TEXT,
    addresses TEXT          -- what they are: elf, file-offset, run-time or kernel-offset
);

CREATE TABLE functions (
    id INTEGER PRIMARY KEY, -- inlined copies have a row of their own, without start and size
    binary INTEGER NOT NULL REFERENCES binaries,
    name TEXT NOT NULL,
    linkage_name TEXT,
    file TEXT,              -- where it is declared
    line INTEGER,
    start INTEGER,
    size INTEGER,
    kind TEXT NOT NULL,     -- native, kernel, python, ruby, php, jvm or js
    full_name TEXT NOT NULL -- 'run (jobs.py)' for a function of a script; else the same as name
);

CREATE TABLE frames (
    id INTEGER PRIMARY KEY,           -- a node of the call tree, and so the whole stack down to it
    caller INTEGER REFERENCES frames, -- NULL for the outermost
    function INTEGER NOT NULL REFERENCES functions,
    address INTEGER,                  -- in the function's binary; see it with printf('%x', address)
    file TEXT,
    line INTEGER,
    inlined INTEGER NOT NULL          -- 1 if it was inlined into its caller
);

CREATE TABLE samples (
    id INTEGER PRIMARY KEY,
    time INTEGER,             -- nanoseconds since 1970; since boot if the input had no wall clock
    event INTEGER NOT NULL REFERENCES events,
    thread INTEGER NOT NULL REFERENCES threads,
    cpu INTEGER,
    frame INTEGER NOT NULL REFERENCES frames, -- the innermost
    count INTEGER NOT NULL,   -- how many samples the row stands for: use sum(count), not count(*)
    weight INTEGER NOT NULL,  -- of all of them together, in the event's unit
    action TEXT,              -- NULL, but for heap blocks that are 'freed', or 'carried' over from earlier
    block INTEGER             -- which heap block, within its process
);

CREATE VIEW sample_details AS
    -- Each sample with its names filled in.
    SELECT samples.id, time, events.name AS event, count, weight, cpu, host, pid, processes.name AS process,
           tid, threads.name AS thread, functions.name AS function, frames.file, frames.line,
           binaries.name AS binary, address, frame
    FROM samples
    JOIN events ON events.id = samples.event
    JOIN threads ON threads.id = samples.thread
    JOIN processes ON processes.id = threads.process
    JOIN frames ON frames.id = samples.frame
    JOIN functions ON functions.id = frames.function
    JOIN binaries ON binaries.id = functions.binary
    WHERE action IS NULL;

CREATE VIEW stack_frames AS
    -- The frames of each sampled stack. stack is a samples.frame, and depth 0 the innermost.
    -- script is the file of a function whose name is unique only there.
    WITH RECURSIVE walk (stack, depth, frame) AS (
        SELECT DISTINCT frame, 0, frame FROM samples
        UNION ALL
        SELECT stack, depth + 1, caller FROM walk JOIN frames ON frames.id = walk.frame WHERE caller IS NOT NULL
    )
    SELECT stack, depth, functions.name AS function, frames.file, frames.line, inlined,
           binaries.name AS binary, address, functions.kind,
           CASE WHEN full_name != functions.name THEN functions.file END AS script
    FROM walk
    JOIN frames ON frames.id = walk.frame
    JOIN functions ON functions.id = frames.function
    JOIN binaries ON binaries.id = functions.binary;

CREATE VIEW stacks AS
    -- Each sampled stack as text, outermost first. id is a samples.frame.
    WITH RECURSIVE walk (id, next, text) AS (
        SELECT frames.id, caller, full_name FROM frames JOIN functions ON functions.id = frames.function
        WHERE frames.id IN (SELECT frame FROM samples)
        UNION ALL
        SELECT walk.id, caller, full_name || ';' || text
        FROM walk JOIN frames ON frames.id = next JOIN functions ON functions.id = frames.function
    )
    SELECT id, text FROM walk WHERE next IS NULL;

CREATE VIEW top_functions AS
    -- self counts the samples in a function itself; total, also those in what it calls, once each.
    WITH stack_samples AS (
        SELECT event, frame AS stack, sum(count) AS samples, sum(weight) AS weight
        FROM samples WHERE action IS NULL GROUP BY event, frame
    ), members AS (
        SELECT stack, function, binary, kind, script, min(depth) AS depth
        FROM stack_frames GROUP BY stack, function, binary, kind, script
    )
    SELECT events.name AS event, function, binary,
           sum(CASE depth WHEN 0 THEN samples ELSE 0 END) AS self, sum(samples) AS total,
           sum(CASE depth WHEN 0 THEN weight ELSE 0 END) AS self_weight, sum(weight) AS total_weight,
           kind, script
    FROM members JOIN stack_samples USING (stack) JOIN events ON events.id = stack_samples.event
    GROUP BY events.name, function, binary, kind, script
    ORDER BY self DESC, total DESC;

CREATE VIEW top_lines AS
    SELECT event, function, file, line, sum(count) AS samples, sum(weight) AS weight
    FROM sample_details
    GROUP BY event, function, file, line
    ORDER BY samples DESC;
