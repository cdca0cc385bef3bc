-- For a cluster that was set up with the files of release 0.1.0, and so lacks the table coverage. On every server,
-- run fleet.sql and then this file, once. Daemons of either version may go on shipping meanwhile.

RENAME TABLE perfconv.coverage TO perfconv.coverage_shard;

CREATE TABLE perfconv.coverage AS perfconv.coverage_shard
ENGINE = Distributed(perfconv, perfconv, coverage_shard, cityHash64(host));
