"""What the daemon costs, beside the release. Both sample one workload at once, so that they meet the same noise."""

import contextlib
import statistics
from collections.abc import Iterator
from pathlib import Path

from bench_cost import SECONDS, run_on_every_cpu
from measure import MB, MeteredDaemon, Row, in_turns, metered_daemon, release_build

from harness import BUILD, Cgroup, Compiler, public_folder, run
from harness.workloads import gxx

LOOPS = {"rename": 1_000_000, "map": 200_000}
FLEETING_RUNS = 400


@contextlib.contextmanager
def both_daemons(*options: object) -> Iterator[tuple[MeteredDaemon, MeteredDaemon, Cgroup]]:
    with metered_daemon(*options) as (ours, cgroup), public_folder() as folder:
        with MeteredDaemon(folder, "--cgroup", cgroup, *options, build=release_build()) as released:
            released.status()
            yield ours, released, cgroup


def default_rate_rows() -> Iterator[Row]:
    with both_daemons() as (*daemons, cgroup):
        run_on_every_cpu(cgroup, gxx, 20)
        before = [daemon.cpu() for daemon in daemons]
        used = run_on_every_cpu(cgroup, gxx, SECONDS)
        ours, theirs = (100 * (daemon.cpu() - cpu) / used for daemon, cpu in zip(daemons, before))
        yield Row("daemon's CPU at 49 Hz, g++ loop, over the release's", ours / theirs, 0.65, 0.4,
                  f"% of a core: {ours:.2f}; the release {theirs:.2f}")
        ours, theirs = (daemon.finish().rss / MB for daemon in daemons)
        yield Row("peak memory there, over the release's", ours / theirs, 0.75, 0.5,
                  f"MB: {ours:.0f}; the release {theirs:.0f}")


def loop_row(program: Path, loop: str) -> Row:
    """The time is the loop's own, which includes the interrupts that its records cause."""
    command = [program, loop, LOOPS[loop]]

    def seconds(*prefix: object) -> float:
        return float(run(*prefix, *command).stdout)

    def sampled(build: Path) -> float:
        with metered_daemon(build=build) as (_, cgroup):
            return seconds(*cgroup.command())

    alone, perf, ours, theirs = in_turns(
        7, statistics.median, seconds,
        lambda: seconds("perf", "record", "-e", "cpu-clock", "-F", 49, "-o", program.with_suffix(".data"), "--"),
        lambda: sampled(BUILD), lambda: sampled(release_build()))
    return Row(f"time of a loop of `{loop}`, over that under perf", ours / perf, 1.2, None,
               f"over the time alone: {ours / alone:.2f}; perf {perf / alone:.2f}; the release {theirs / alone:.2f}")


def fleeting_row(program: Path) -> Row:
    """Each copy runs for 2 ms, and is deleted at once."""
    def named_share(build: Path) -> float:
        with metered_daemon("--frequency", 1999, build=build) as (daemon, cgroup):
            loop = 'for i in $(seq "$1"); do cp "$0" "$0.$i" && "$0.$i" 2; rm "$0.$i"; done'
            run(*cgroup.command("/bin/sh", "-c", loop, program, FLEETING_RUNS), cwd=program.parent)
            stacks = daemon.folded("--binary", f"{program.name}.*")
            return float(stacks.through("main").total() / stacks.total())

    ours, theirs = in_turns(3, statistics.median, lambda: named_share(BUILD), lambda: named_share(release_build()))
    return Row("samples named in binaries that last 2 ms, over the release's share", ours / theirs, 0.99, None,
               f"%: {100 * ours:.1f}; the release {100 * theirs:.1f}", more_is_better=True)


def measure() -> Iterator[Row]:
    with public_folder() as folder:
        yield from default_rate_rows()
        yield from (loop_row(Compiler(folder).compile("restless.c"), loop) for loop in LOOPS)
        yield fleeting_row(Compiler(folder).compile("spinner.c"))
