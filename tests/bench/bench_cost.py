"""What sampling costs: the daemon's CPU, memory and disk, the kernel's share, and the peers beside it."""

import bisect
import os
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from measure import MB, PROGRAMS, MeteredDaemon, Row, in_turns, metered_daemon, usage_of

from harness import Cgroup, Compiler, Store, public_folder, run
from harness.workloads import gxx, python3

# The CPU time of each long recording. Stored bytes a sample fall as a segment grows, so this is part of the method.
SECONDS = int(os.environ.get("BENCH_SECONDS", 100))
PEER_SECONDS = 8
IDLE_SECONDS = 20
PROBE_MILLISECONDS = 3000
PROBE_ROUNDS = 7

Workload = Callable[[Path, int], list[str]]


class Cost(NamedTuple):
    microseconds: float  # a sample
    rss: float           # MB
    stored: float        # bytes a sample
    lost: int = 0


def sample_counts(daemon: MeteredDaemon) -> tuple[int, int]:
    samples = daemon.status()["samples"]
    return samples["stored"], samples["lost"]


def run_on_every_cpu(cgroup: Cgroup, prepare: Workload, seconds: float) -> float:
    """Repeats a workload on all CPUs at once, until they have used about so much CPU time together."""
    cpus = len(os.sched_getaffinity(0))
    loop = 'for cpu in $(seq "$0"); do "$@" & done; wait'
    with public_folder() as folder:
        command = cgroup.command("/bin/sh", "-c", loop, cpus, *prepare(folder, 2))
        used = 0.0
        while used < seconds:
            used += usage_of(*command).cpu
    return used


def perfconv_cost(backend: str, prepare: Workload) -> Cost:
    with metered_daemon("--backend", backend, "--frequency", 999) as (daemon, cgroup):
        run_on_every_cpu(cgroup, prepare, 3)
        (warm_samples, _), warm_cpu = sample_counts(daemon), daemon.cpu()
        run_on_every_cpu(cgroup, prepare, SECONDS)
        (samples, lost), cpu = sample_counts(daemon), daemon.cpu()
        rss = daemon.finish().rss
        return Cost(1e6 * (cpu - warm_cpu) / (samples - warm_samples), rss / MB,
                    Store(daemon.store).status()["store"]["bytes"] / samples, lost)


def perf_record(path: Path, command: list[str], *options: str) -> tuple[float, int]:
    """Gives perf's own CPU time, which is its total less what the shell's `times` prints, and the samples."""
    times = path.with_suffix(".times")
    total = usage_of("perf", "record", "--no-buildid-cache", "-e", "cpu-clock", "-F", 999, "--call-graph", "dwarf",
                     *options, "-o", path, "--", "/bin/bash", "-c", '"$@"; times >"$0"', times, *command).cpu
    workload = sum(60 * int(minutes) + float(rest[:-1])
                   for minutes, rest in (word.split("m") for word in times.read_text().split()))
    return total - workload, len(run("perf", "script", "-i", path, "-F", "tid", "-G").stdout.splitlines())


def peer_costs(prepare: Workload) -> tuple[Cost, Cost | None]:
    """Of perf, which records and then reads, and of samply reading perf's file; None if that is not installed."""
    with public_folder() as folder:
        command, plain, packed = prepare(folder, PEER_SECONDS), folder / "plain.data", folder / "packed.data"
        recording, samples = perf_record(plain, command)
        _, packed_samples = perf_record(packed, command, "-z")
        script = usage_of("perf", "script", "--no-inline", "-i", plain)
        perf = Cost(1e6 * (recording + script.cpu) / samples, script.rss / MB, packed.stat().st_size / packed_samples)
        if not shutil.which("samply"):
            return perf, None
        samply = usage_of("samply", "import", "--save-only", "-o", folder / "profile.json", plain)
        return perf, Cost(1e6 * samply.cpu / samples, samply.rss / MB, 0)


def gaps_of(command: list[object]) -> list[tuple[int, ...]]:
    """The start and the length of each interruption of a probe."""
    return [tuple(map(int, line.split())) for line in run(*command).stdout.splitlines()]


def interruption_microseconds(gaps: list[tuple[int, ...]], frequency: int) -> float:
    """How long a sample interrupts the probe. Samples are told from other interruptions by their rhythm, so the
    frequency must be far from that of the kernel's tick."""
    period, jitter, another_process_ran = 1e9 / frequency, 30_000, 500_000

    def has_gap_at(time: float) -> bool:
        return bisect.bisect(gaps, (time - jitter,)) < bisect.bisect(gaps, (time + jitter,))

    return statistics.mean(length for start, length in gaps if length < another_process_ran and
                           all(has_gap_at(start + beats * period) for beats in (-2, -1, 1, 2))) / 1000


def kernel_microseconds(probe: Path, backend: str, frequency: int) -> float:
    with metered_daemon("--backend", backend, "--frequency", frequency) as (_, cgroup):
        return interruption_microseconds(gaps_of(cgroup.command(probe, PROBE_MILLISECONDS)), frequency)


def loop_rows(probe: Path) -> Iterator[Row]:
    bpf, rings = (perfconv_cost(backend, gxx) for backend in ("bpf", "perf"))
    perf, samply = peer_costs(gxx)
    yield Row("daemon CPU a sample, g++ at 999 Hz, µs", bpf.microseconds, 20, 8,
              f"perf record + script {perf.microseconds:.0f}" +
              (f"; samply {samply.microseconds:.0f}, without names" if samply else ""))
    yield Row("times less than perf record + script", perf.microseconds / bpf.microseconds, 8, more_is_better=True)
    yield Row("the same with `--backend perf`, µs", rings.microseconds)

    in_bpf, in_rings = in_turns(PROBE_ROUNDS, statistics.median, lambda: kernel_microseconds(probe, "bpf", 777),
                                lambda: kernel_microseconds(probe, "perf", 777))
    yield Row("daemon and kernel together, BPF over perf rings",
              (bpf.microseconds + in_bpf) / (rings.microseconds + in_rings), 1,
              peers=f"kernel side: BPF {in_bpf:.1f} µs, perf rings {in_rings:.1f}")
    yield Row("samples lost on both backends", bpf.lost + rings.lost, 0)
    yield Row("peak RSS on that loop, rings included, MB", bpf.rss, 64, 48,
              f"perf script {perf.rss:.0f}" + (f"; samply {samply.rss:.0f}" if samply else ""))
    yield Row("stored bytes a sample, sealed: g++", bpf.stored, 14, 10, f"perf -z {perf.stored:.0f}")
    yield Row("stored bytes a sample, sealed: python3", perfconv_cost("bpf", python3).stored, 7, 4,
              f"perf -z {peer_costs(python3)[0].stored:.0f}")


def busy_core_rows(probe: Path) -> Iterator[Row]:
    under_perf = ["perf", "record", "-e", "cpu-clock", "-F", 49, "-o", probe.with_suffix(".data"), probe,
                  PROBE_MILLISECONDS]
    kernel, bare = in_turns(PROBE_ROUNDS, statistics.median, lambda: kernel_microseconds(probe, "auto", 49) * 49 / 1e6,
                            lambda: interruption_microseconds(gaps_of(under_perf), 49) * 49 / 1e6)
    with metered_daemon() as (daemon, cgroup):
        run_on_every_cpu(cgroup, gxx, 20)
        before = daemon.cpu()
        used = run_on_every_cpu(cgroup, gxx, SECONDS)
        share = (daemon.cpu() - before) / used
    yield Row("daemon CPU a sample, g++ at 49 Hz, µs", 1e6 * share / 49)
    yield Row("all that a busy core pays at 49 Hz, g++, %", 100 * (kernel + share), 0.4, 0.2,
              f"of which the kernel {100 * kernel:.2f}; perf record without stacks {100 * bare:.2f}")


def idle_rows() -> Iterator[Row]:
    def files(daemon: MeteredDaemon) -> set[tuple[Path, int, int]]:
        return {(path, path.stat().st_mtime_ns, path.stat().st_size) for path in daemon.store.iterdir()}

    with metered_daemon() as (daemon, _):
        time.sleep(1)
        before, cpu = files(daemon), daemon.cpu()
        time.sleep(IDLE_SECONDS)
        yield Row("idle, % of a core", 100 * (daemon.cpu() - cpu) / IDLE_SECONDS, 0.05)
        yield Row("idle, files written", len(files(daemon) - before), 0)


def measure() -> Iterator[Row]:
    with public_folder() as folder:
        probe = Compiler(folder).compile(PROGRAMS / "interruptions.c")
        yield from loop_rows(probe)
        yield from busy_core_rows(probe)
    yield from idle_rows()
