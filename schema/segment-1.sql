-- The reader of format version 1. Put before a query, it shows such a file with the tables of segment.sql.
--
-- Version 1 knew nothing of coverage and losses. Cgroup, unit and container were columns of a process, so each
-- process gives one label set. Its blocks are valid as they are.
WITH
    segment AS (
        SELECT *, 0 AS has_coverage, 0 AS covered_since, 0 AS covered_until, '' AS covered_events,
               0 AS covered_scope, 0 AS lost
        FROM main.segment),
    losses (minute, cause, event, first_time, last_time, count) AS (SELECT 0, '', '', 0, 0, 0 WHERE false),
    label_sets (id, name, value) AS (
        SELECT id, 'cgroup', cgroup FROM main.processes WHERE cgroup != '' UNION ALL
        SELECT id, 'unit', unit FROM main.processes WHERE unit != '' UNION ALL
        SELECT id, 'container', container FROM main.processes WHERE container != ''
        ORDER BY 1),
    threads AS (SELECT *, process AS label_set FROM main.threads)
