"""Replays an hour of a made-up fleet into two ClickHouse shards, through the real outbox, and times queries
through a real daemon, and the first of them through a release too. fleet_replay.c describes the hosts."""

import argparse
import contextlib
import os
import statistics
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from harness import BUILD, Daemon, perfconvctl, public_folder
from harness.clickhouse import Server, start_cluster

WINDOWS = 360
QUERIES = {
    "flame graph, 15 minutes": ["export", "--format", "flamegraph"],
    "flame graph, 15 minutes, one service": ["export", "--format", "flamegraph", "--unit", "service-1"],
    "flame graph, 15 minutes, one host": ["export", "--format", "flamegraph", "--label", "host=host-1.example.com"],
    "top --by host, 15 minutes": ["top", "--by", "host"],
    "diff of versions, 15 minutes, one service": ["diff", "--base", "--unit service-0 --label version=1",
                                                  "--unit", "service-0", "--label", "version=2"],
    "flame graph, the hour": ["export", "--format", "flamegraph", "--all"],
}


def cpu_seconds(pids: list[int]) -> float:
    fields = [Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split() for pid in pids]
    return sum(int(each[11]) + int(each[12]) for each in fields) / os.sysconf("SC_CLK_TCK")


def replay(shards: list[Server], folder: Path, hosts: int, samples: int, end: int, windows: int, mode: str) -> None:
    """One process ships to each shard."""
    pids = [shard.process.pid for shard in shards if shard.process]
    start, cpu_at_start = time.monotonic(), cpu_seconds(pids)
    with contextlib.ExitStack() as stack:
        processes = []
        for number, shard in enumerate(shards):
            words = [BUILD / "tests/bench/fleet_replay", shard.url, folder, number, hosts, len(shards), samples, end,
                     windows, mode]
            processes.append(stack.enter_context(subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE)))
            stack.callback(processes[-1].kill)
        results = [process.communicate()[0].split() for process in processes]
    elapsed, server_cpu = time.monotonic() - start, cpu_seconds(pids) - cpu_at_start
    shipped, _, host_cpu = (sum(float(result[column]) for result in results) for column in range(3))
    assert shipped == hosts * windows * samples, "not everything was shipped"

    count = hosts * windows
    print(f"{hosts} hosts x {windows} windows x {samples} samples, in {mode}: {elapsed:.1f} s; "
          f"{count / elapsed:.0f} host-windows/s, {shipped / elapsed:.0f} samples/s; CPU for each host-window: "
          f"{server_cpu / count * 1e3:.3f} ms in the servers, {host_cpu / count * 1e3:.3f} ms on the host", flush=True)


def report_sizes(shards: list[Server], hosts: int) -> None:
    for table in ("samples", "stacks", "frames"):
        for shard in shards if table != "samples" else []:
            shard.query(f"OPTIMIZE TABLE perfconv.{table}_shard FINAL")
        rows, size, plain = (sum(shard.number(f"SELECT sum({column}) FROM system.parts WHERE active "
                                              f"AND table = '{table}_shard'") for shard in shards)
                             for column in ("rows", "bytes_on_disk", "data_uncompressed_bytes"))
        print(f"{table}: {rows} rows, {size / 1e6:.1f} MB; for each host-hour {size / hosts / 1e3:.1f} kB "
              f"({plain / hosts / 1e3:.0f} kB before compression)", flush=True)


class Cost(NamedTuple):
    elapsed: float
    servers: float  # seconds of CPU time
    daemon: float

    def __str__(self) -> str:
        return f"{self.elapsed:.2f} s; CPU: {self.servers:.2f} s in the servers, {self.daemon:.2f} s in the daemon"


def cost_of(arguments: list[str], daemon: Daemon, shards: list[Server], build: Path = BUILD) -> Cost:
    pids, own = [shard.process.pid for shard in shards if shard.process], [daemon.pid, *daemon.children()]
    start = Cost(time.monotonic(), cpu_seconds(pids), cpu_seconds(own))
    perfconvctl(*daemon.address, *arguments, "--fleet", build=build, stdout=subprocess.DEVNULL)
    return Cost(time.monotonic() - start.elapsed, cpu_seconds(pids) - start.servers, cpu_seconds(own) - start.daemon)


def median_cost(costs: list[Cost]) -> Cost:
    return Cost(*(statistics.median(cost[field] for cost in costs) for field in range(len(Cost._fields))))


def report_queries(daemon: Daemon, shards: list[Server], repeats: int) -> None:
    for name, arguments in QUERIES.items():
        print(f"{name}: {median_cost([cost_of(arguments, daemon, shards) for _ in range(repeats)])}", flush=True)


def compare_with_release(daemon: Daemon, old: Daemon, build: Path, shards: list[Server], repeats: int) -> None:
    """They take turns, since a virtual machine's speed can halve for seconds on end."""
    folded = ["export", "--format", "folded", "--fleet"]
    assert daemon.ctl(*folded, text=False).stdout == perfconvctl(*old.address, *folded, build=build, text=False).stdout

    name, arguments = next(iter(QUERIES.items()))
    turns = [(cost_of(arguments, daemon, shards), cost_of(arguments, old, shards, build)) for _ in range(repeats)]
    now, then = (median_cost(list(costs)) for costs in zip(*turns))
    print(f"{name}, in turns: {now}\n  the release: {then}\n  ratio to the release: {now.elapsed / then.elapsed:.2f} "
          f"elapsed, {(now.servers + now.daemon) / (then.servers + then.daemon):.2f} of the CPU time", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="the folder of its programs")
    parser.add_argument("--hosts", type=int, default=1000)
    parser.add_argument("--samples", type=int, default=245, help="in 10 s; one busy CPU at 49 Hz gives 490")
    parser.add_argument("--repeats", type=int, default=5, help="of each query, for the median")
    options = parser.parse_args()
    end = int(time.time()) // 10 * 10

    with public_folder() as folder, contextlib.ExitStack() as stack:
        shards = start_cluster(folder, stack)
        replay(shards, folder / "hour", options.hosts, options.samples, end, WINDOWS, "batches")
        report_sizes(shards, options.hosts)
        daemon = stack.enter_context(Daemon(folder, "--no-collect", "--clickhouse", shards[0].url))
        report_queries(daemon, shards, options.repeats)
        (folder / "release/store").mkdir(parents=True)
        with Daemon(folder / "release", "--no-collect", "--clickhouse", shards[0].url, build=options.release) as old:
            compare_with_release(daemon, old, options.release, shards, options.repeats)
        [event] = daemon.list("events", "--fleet", "--all")
        assert event["samples"] == options.hosts * WINDOWS * options.samples, "the fleet store miscounts"

        # As hosts that are up to date ship.
        replay(shards, folder / "live", 2, options.samples, end + 200, 20, "windows")
        print(f"load average {os.getloadavg()[0]:.1f} on {os.cpu_count()} CPUs")


if __name__ == "__main__":
    main()
