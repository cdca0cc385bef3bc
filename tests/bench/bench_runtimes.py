"""What reading an interpreter's calls adds to a sample, in the kernel and the daemon together, beside its peers."""

import os
import re
import shutil
import statistics
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench_cost import interruption_microseconds
from measure import PROGRAMS, Row, in_turns, metered_daemon, usage_of

from harness import Compiler, public_folder
from harness.interpreters import PHP, PYTHON, RUBY

FREQUENCY = 99
MILLISECONDS = 4000
ROUNDS = 7
PEER_SECONDS = 5
PROFILERS = os.environ.get("PERFCONV_PROFILERS")


def sample_microseconds(probe: list[object], runtimes: str, with_daemon: bool) -> float:
    """The daemon first meets the probe's files in a short run, since naming them is no cost of a sample."""
    with metered_daemon("--backend", "bpf", "--frequency", FREQUENCY, "--runtimes", runtimes) as (daemon, cgroup):
        usage_of(*cgroup.command(*probe, 500))
        samples, cpu = daemon.status()["samples"]["stored"], daemon.cpu()
        kernel = interruption_microseconds(cgroup.command("nice", "-n", -20, *probe, MILLISECONDS), FREQUENCY)
        cpu = daemon.cpu() - cpu
        samples = daemon.status()["samples"]["stored"] - samples
        if with_daemon and runtimes != "none" and len(probe) > 1:
            depths = [len(stack) for stack in daemon.folded() if any("handle" in frame for frame in stack)]
            assert depths and max(depths) > 30, "the calls were not read"
        return float(kernel + with_daemon * 1e6 * cpu / samples)


def added_microseconds(probe: list[object], with_daemon: bool = True) -> float:
    read, unread = in_turns(ROUNDS, statistics.median, *(partial(sample_microseconds, probe, runtimes, with_daemon)
                                                         for runtimes in ("all", "none")))
    return read - unread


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
        added = added_microseconds(probe)
        peers = {name: cost for name, sample in PEERS[title].items()
                 if (cost := peer_microseconds(name, sample, probe))}
        yield Row(f"added to a sample by 30 calls of {title}, kernel and daemon, µs", added, 30,
                  peers="; ".join(f"{name} {cost:.0f}" for name, cost in peers.items()))
        if peers:
            yield Row("times less than the cheapest of those peers", min(peers.values()) / max(added, 1), 5,
                      more_is_better=True)
    with public_folder() as folder:
        native = Compiler(folder).compile(PROGRAMS / "interruptions.c")
        yield Row("added to a sample of a native program, in the kernel, µs", added_microseconds([native], False), 1)
