-- Retention: the server deletes each day once it is 30 days past. perfconvd runs this file after it has
-- created the tables. On a cluster, run it on every server between fleet.sql and fleet-cluster.sql.
-- A server too old for TTL refuses it, and needs fleet-expire.sql.

ALTER TABLE perfconv.samples MODIFY TTL day + INTERVAL 31 DAY;
ALTER TABLE perfconv.coverage MODIFY TTL day + INTERVAL 31 DAY;

-- A day longer, so that no sample outlives its stack.
ALTER TABLE perfconv.stacks MODIFY TTL day + INTERVAL 32 DAY;
ALTER TABLE perfconv.frames MODIFY TTL day + INTERVAL 32 DAY;
