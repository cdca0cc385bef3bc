"""Large exports, a large host, and what ten times as much costs."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import PROGRAMS, REPLAY, MeteredDaemon, Row, elapsed, in_turns, least_cpu, metered_daemon, usage_of

from harness import BUILD, Compiler, Store, public_folder, start_program
from harness.workloads import gxx

FORMATS = ("folded", "pprof", "heaptrack", "eventlog", "perfetto")
MILLION = 1_000_000
LARGE_HOST_CPUS, LARGE_HOST_PROCESSES = 128, 5000


def export_seconds(store: Path, format_name: str) -> float:
    """CPU time of the client and its private daemon, start-up included."""
    return least_cpu(BUILD / "perfconvctl", "--store", store, "export", "--all", "--format", format_name)


def record_compiler(folder: Path) -> Store:
    """A million samples of g++, whose stacks hardly ever repeat: the worst case known."""
    store = Store(folder / "compiler")
    while not store.path.exists() or store.status()["samples"]["stored"] < MILLION:
        store.record("/bin/sh", "-c", '"$@" & "$@"; wait', "sh", *gxx(folder, 10), options=["-F", 10_000])
    return store


def export_rows() -> Iterator[Row]:
    with public_folder() as folder:
        services = Store(folder / "services")
        usage_of(REPLAY, "--store", services.path, "--samples", MILLION, "--duration", "15m", "--stacks", 12_500,
                 "--sites", 20_000, "--depth", 40)
        for name, store in (("services", services), ("g++", record_compiler(folder))):
            millions = store.status()["samples"]["stored"] / MILLION
            for format_name in FORMATS:
                yield Row(f"a million samples of {name} as {format_name}, s",
                          export_seconds(store.path, format_name) / millions, 2, 0.5)


def large_host_rows() -> Iterator[Row]:
    with public_folder() as folder:
        replayed = usage_of(REPLAY, "--store", folder / "store", "--cpus", LARGE_HOST_CPUS, "--processes",
                            LARGE_HOST_PROCESSES, "--programs", 100, "--churn", "0.05s", "--duration", "5m",
                            "--depth", 40, "--sites", 20_000).cpu
    yield Row("128 CPUs at 49 Hz, 5,000 processes, replayed, cores", replayed / 300, 0.25, 0.1)

    # A replay has call chains, and so no unwinding. This takes as many real samples a second on the CPUs here.
    cpus, rate = len(os.sched_getaffinity(0)), LARGE_HOST_CPUS * 49
    with public_folder() as folder, metered_daemon("--frequency", rate // cpus) as (daemon, cgroup):
        crowd = Compiler(folder).compile(PROGRAMS / "crowd.c")
        with start_program(crowd, 20_000, LARGE_HOST_PROCESSES, 2 * cpus, "wait", cgroup=cgroup) as program:
            before, cpu = daemon.status()["samples"], daemon.cpu()
            program.finish()
        after = daemon.status()["samples"]
        yield Row("the same rate from 5,000 live processes, cores",
                  (daemon.cpu() - cpu) / (after["stored"] - before["stored"]) * rate, 0.25, 0.1)
        yield Row("samples lost in that", after["lost"], 0)


def growth(rounds: int, seconds_at: Callable[[int], float]) -> float:
    """The least time at scale 10 over that at scale 1."""
    small, large = in_turns(rounds, min, lambda: seconds_at(1), lambda: seconds_at(10))
    return large / small


def storing_growth(folder: Path, options_at: Callable[[int], list[object]]) -> float:
    def seconds_at(scale: int) -> float:
        shutil.rmtree(folder / str(scale), ignore_errors=True)
        return usage_of(REPLAY, "--store", folder / str(scale), *options_at(scale)).cpu

    return growth(3, seconds_at)


def query_growth(folder: Path) -> float:
    """Of the last 15 minutes, from running daemons."""
    with (public_folder() as one, MeteredDaemon(one, "--no-collect", "--store", folder / "1") as small,
          public_folder() as ten, MeteredDaemon(ten, "--no-collect", "--store", folder / "10") as large):
        address = {1: small.address, 10: large.address}
        return growth(100, lambda scale: elapsed(BUILD / "perfconvctl", *address[scale], "export", "--format",
                                                 "folded"))


def growth_rows() -> Iterator[Row]:
    """A store beside one that is ten times as large. In both, the last 15 minutes hold the same."""
    kinds = {
        "samples": lambda scale: ["--duration", f"{scale}h"],
        "processes": lambda scale: ["--duration", "1h", "--processes", 500 * scale],
        "segments": lambda scale: ["--duration", f"{24 * scale}h", "--cpus", 1, "--frequency", 3, "--tick", "1m"],
    }
    for name, options_at in kinds.items():
        with public_folder() as folder:
            yield Row(f"ten times the {name}: storing, times as long", storing_growth(folder, options_at), 12)
            yield Row(f"ten times the {name}: exporting all",
                      growth(2, lambda scale: export_seconds(folder / str(scale), "folded")), 12)
            # More processes are more to answer with, so only the other two can leave a query as it was.
            yield Row(f"ten times the {name}: a 15-minute query", query_growth(folder),
                      12 if name == "processes" else 1.1)


def measure() -> Iterator[Row]:
    yield from export_rows()
    yield from large_host_rows()
    yield from growth_rows()
