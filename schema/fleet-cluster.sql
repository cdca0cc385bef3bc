-- The fleet store across the shards of a cluster named perfconv in the servers' remote_servers. On every
-- server, run fleet.sql and then this file, once, before any daemon ships there.
--
-- The tables of fleet.sql become the shards, and their names pass to tables that span the cluster. Rows with
-- one key must meet on one shard to count once, so samples and coverage go by host, and the rest by their hash.

RENAME TABLE perfconv.samples TO perfconv.samples_shard,
             perfconv.stacks TO perfconv.stacks_shard,
             perfconv.frames TO perfconv.frames_shard,
             perfconv.coverage TO perfconv.coverage_shard;

CREATE TABLE perfconv.samples AS perfconv.samples_shard
ENGINE = Distributed(perfconv, perfconv, samples_shard, cityHash64(host));

CREATE TABLE perfconv.stacks AS perfconv.stacks_shard
ENGINE = Distributed(perfconv, perfconv, stacks_shard, id);

CREATE TABLE perfconv.frames AS perfconv.frames_shard
ENGINE = Distributed(perfconv, perfconv, frames_shard, id);

CREATE TABLE perfconv.coverage AS perfconv.coverage_shard
ENGINE = Distributed(perfconv, perfconv, coverage_shard, cityHash64(host));
