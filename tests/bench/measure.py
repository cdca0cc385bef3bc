"""What the benchmarks share. Import it before harness, which it puts on the path."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import BUILD, Cgroup, Daemon, public_folder  # noqa: E402

PROGRAMS = Path(__file__).resolve().parent / "programs"
REPLAY = BUILD / "tests/tools/replay"
REPLAYED_HOST = "--cpus 16 --tick 5m --processes 200 --programs 20 --stacks 20000 --depth 40 --sites 20000".split()
REPLAYED_WEEK = [*REPLAYED_HOST, "--duration", "7d", "--samples", "10000000"]
MB = 1e6


class Row(NamedTuple):
    """A figure, and its targets."""
    work: str
    figure: float
    must: float | None = None
    goal: float | None = None
    peers: str = ""
    more_is_better: bool = False


class Usage(NamedTuple):
    cpu: float  # seconds, of the process and of all that it waited for
    rss: int    # bytes, of the largest of them


def usage_of(*command: object, **settings: Any) -> Usage:
    """Runs a command, which must succeed, and throws its output away."""
    quiet: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([str(word) for word in command], **{**quiet, **settings}) as process:
        return await_usage(process)


def await_usage(process: subprocess.Popen[bytes]) -> Usage:
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, f"{process.args!r} exited with {process.returncode}"
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def least_cpu(*command: object, times: int = 3) -> float:
    """Other work on the machine only ever adds time, so the least is the best estimate."""
    return min(usage_of(*command).cpu for _ in range(times))


def elapsed(*command: object) -> float:
    """Seconds of wall time."""
    start = time.perf_counter()
    usage_of(*command)
    return time.perf_counter() - start


def in_turns(rounds: int, summarize: Callable[[Sequence[float]], float], *rivals: Callable[[], float]) -> list[float]:
    """Gives each rival's summary. They take turns, since a virtual machine's speed can halve for seconds on end."""
    results = [[rival() for rival in rivals] for _ in range(rounds)]
    return [summarize(of_one) for of_one in zip(*results)]


def release_build() -> Path:
    """The programs of the last release, which `make bench` builds from git."""
    return Path(os.environ["PERFCONV_RELEASE"]).resolve()


def sum_up(store: Path, *options: object) -> None:
    """Lets a keeper upgrade a store and make its sums, by replaying one sample into it. That comes well after the
    others, so a span of theirs leaves it out."""
    usage_of(REPLAY, "--store", store, "--samples", 1, "--duration", "1s", "--start", f"@{time.time() + 10:.0f}",
             *(options or ["--max-size", "1G"]))


def descendants(pid: int) -> list[int]:
    children = [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return children + [below for child in children for below in descendants(child)]


def present_rss(pid: int) -> int:
    [line] = [line for line in Path(f"/proc/{pid}/status").read_text().splitlines() if line.startswith("VmRSS")]
    return int(line.split()[1]) * 1024


class MeteredDaemon(Daemon):
    """A daemon whose cost, with all its processes and threads, can be read."""

    def cpu(self) -> float:
        """Seconds so far, to the nanosecond. These are the clocks that clock_getcpuclockid() gives."""
        return sum(time.clock_gettime((~pid << 3) | 2) for pid in [self.pid, *descendants(self.pid)])

    def __exit__(self, *exception: object) -> None:
        if not exception[0]:
            self.log_file.truncate(0)  # which would be printed
        super().__exit__(*exception)

    def finish(self) -> Usage:
        """Stops it, and gives its whole life's usage, with its other processes' memory added to the child's peak."""
        others = sum(present_rss(pid) for pid in [self.pid, *descendants(self.pid)] if pid not in self.children())
        self.stopped = True
        self.process.send_signal(signal.SIGTERM)
        usage = await_usage(self.process)
        return Usage(usage.cpu, usage.rss + others)


@contextlib.contextmanager
def metered_daemon(*options: object, build: Path = BUILD) -> Iterator[tuple[MeteredDaemon, Cgroup]]:
    """Gives a daemon, and the private cgroup that it samples."""
    with public_folder() as folder, Cgroup.create() as cgroup:
        with MeteredDaemon(folder, "--cgroup", cgroup, *options, build=build) as daemon:
            daemon.status()
            yield daemon, cgroup


def print_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """As Markdown, ready for the docs."""
    for row in itertools.chain([heading, ["---"] * len(heading)], rows):
        print("| " + " | ".join(row) + " |", flush=True)
    print()
