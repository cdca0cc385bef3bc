"""What reading an interpreter's calls adds to a sample, in the kernel and the daemon together, beside its peers."""

import contextlib
import itertools
import os
import re
import shutil
import statistics
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path

from bench_cost import gaps_of, interruption_microseconds
from measure import PROGRAMS, MeteredDaemon, Row, usage_of

from harness import Cgroup, Compiler, public_folder
from harness.interpreters import PHP, PYTHON, RUBY

FREQUENCY = 99
HIGH_FREQUENCY = 777  # at which caches are still warm from the sample before
MILLISECONDS = 4000
ROUNDS = 7
PEER_SECONDS = 5
PROFILERS = os.environ.get("PERFCONV_PROFILERS")


def sample_microseconds(probe: list[object], with_daemon: bool, *daemons: tuple[str, int]) -> list[float]:
    """What a sample costs under each of several daemons, given by their runtimes and frequencies, during one run.

    They first meet the probe's files in a short run, since naming them is no cost of a sample."""
    with contextlib.ExitStack() as stack:
        cgroup = stack.enter_context(Cgroup.create())
        started = [stack.enter_context(MeteredDaemon(stack.enter_context(public_folder()), "--cgroup", cgroup,
                                                     "--backend", "bpf", "--frequency", rate, "--runtimes", runtimes))
                   for runtimes, rate in daemons]
        usage_of(*cgroup.command(*probe, 500))
        before = [(daemon.status()["samples"]["stored"], daemon.cpu()) for daemon in started]
        gaps = gaps_of(cgroup.command("nice", "-n", -20, *probe, MILLISECONDS))
        costs = []
        for daemon, (runtimes, rate), (samples, cpu) in zip(started, daemons, before):
            in_daemon = 1e6 * (daemon.cpu() - cpu) / (daemon.status()["samples"]["stored"] - samples)
            costs.append(interruption_microseconds(gaps, rate) + with_daemon * in_daemon)
            if runtimes != "none" and len(probe) > 1:
                depths = [len(calls) for calls in daemon.folded() if any("handle" in frame for frame in calls)]
                assert depths and max(depths) > 30, "the calls were not read"
    return costs


def added_microseconds(probe: list[object], frequency: int, with_daemon: bool = True) -> float:
    """Both daemons sample the same run, since a shared host's caches can double a sample's cost from one run to the
    next. Their frequencies tell their samples apart, and are swapped in each round."""
    rates = itertools.cycle(itertools.permutations((round(0.98 * frequency), round(1.04 * frequency))))
    rounds = (sample_microseconds(probe, with_daemon, *zip(("all", "none"), next(rates))) for _ in range(ROUNDS))
    return statistics.median(read - unread for read, unread in rounds)


def folded_total(path: Path) -> int:
    return sum(int(line.rsplit(" ", 1)[1]) for line in path.read_text().splitlines())


def py_spy(program: str, pid: int, output: Path) -> float:
    cpu = usage_of(program, "record", "-p", pid, "-r", FREQUENCY, "-d", PEER_SECONDS, "-f", "raw", "-o", output).cpu
    return cpu / folded_total(output)


def austin(program: str, pid: int, output: Path) -> float:
    cpu = usage_of(program, "-p", pid, "-i", 1_000_000 // FREQUENCY, "-x", PEER_SECONDS, "-o", output).cpu
    return cpu / len(re.findall(r"^P\d+;", output.read_text(), re.MULTILINE))


def rbspy(program: str, pid: int, output: Path) -> float:
    cpu = usage_of(program, "record", "--silent", "-p", pid, "-r", FREQUENCY, "-d", PEER_SECONDS, "-o", "collapsed",
                   "-f", output, "--raw-file", output.with_suffix(".raw")).cpu
    return cpu / folded_total(output)


Sampler = Callable[[str, int, Path], float]
PEERS: dict[str, dict[str, Sampler]] = {"Python": {"py-spy": py_spy, "austin": austin}, "Ruby": {"rbspy": rbspy},
                                        "PHP": {}}


def peer_microseconds(name: str, sample: Sampler, probe: list[object]) -> float | None:
    """The peer's own CPU time, which leaves out how long it stops the program. None if it is not installed."""
    if not (program := shutil.which(name, path=PROFILERS)):
        return None
    command = [*map(str, probe), str(4000 * PEER_SECONDS)]
    with public_folder() as folder, subprocess.Popen(command, stdout=subprocess.DEVNULL) as target:
        try:
            return 1e6 * min(sample(program, target.pid, folder / "profile") for _ in range(2))
        finally:
            target.kill()


def measure() -> Iterator[Row]:
    for title, interpreter, suffix in ("Python", PYTHON, "py"), ("Ruby", RUBY, "rb"), ("PHP", PHP, "php"):
        probe: list[object] = [interpreter.path, PROGRAMS / f"interruptions.{suffix}"]
        yield Row(f"added to a sample by 30 calls of {title} at {HIGH_FREQUENCY} Hz, kernel and daemon, µs",
                  added_microseconds(probe, HIGH_FREQUENCY), 30)
        added = added_microseconds(probe, FREQUENCY)
        peers = {name: cost for name, sample in PEERS[title].items()
                 if (cost := peer_microseconds(name, sample, probe))}
        yield Row(f"the same at {FREQUENCY} Hz", added, 30,
                  peers="; ".join(f"{name} {cost:.0f}" for name, cost in peers.items()))
        if peers:
            yield Row("times less than the cheapest of those peers", min(peers.values()) / max(added, 1), 5,
                      more_is_better=True)
    with public_folder() as folder:
        native = Compiler(folder).compile(PROGRAMS / "interruptions.c")
        yield Row("added to a sample of a native program, in the kernel, µs",
                  added_microseconds([native], FREQUENCY, False), 1)
