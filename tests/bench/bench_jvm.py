"""What a JVM's samples cost the daemon, beside native ones of the same depth, and what 50 JVMs do to its memory."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from measure import MB, Row, in_turns, metered_daemon, present_rss

from harness import Compiler, public_folder, start_program, wait_until
from harness.java import DEBIANS, build_programs, shop, write_sources

FRAMES = 30
MILLISECONDS = 5000
ROUNDS = 3
JVMS = 50


def microseconds(command: list[object], frequency: int, warm_samples: int = 0) -> float:
    """The CPU time of both of the daemon's processes for each sample after the first few."""
    with metered_daemon("--backend", "bpf", "--frequency", frequency) as (daemon, cgroup):
        def stored() -> int:
            return int(daemon.status()["samples"]["stored"])

        with start_program(*command, cgroup=cgroup) as program:
            wait_until(lambda: stored() >= warm_samples)
            samples, cpu = stored(), daemon.cpu()
            program.wait()
        return 1e6 * (daemon.cpu() - cpu) / (stored() - samples)


def rss_with_jvms(folder: Path) -> float:
    """Each has run javac, and is still alive."""
    sources = write_sources(folder / "small", 1)
    with metered_daemon("--backend", "bpf", "--frequency", 999) as (daemon, cgroup), contextlib.ExitStack() as alive:
        for _ in range(JVMS):
            command = shop(DEBIANS, folder, "compiler", 0, folder / "trace", sources, "wait",
                           flags=["-XX:+UseSerialGC", "-Xmx32m", "-XX:TieredStopAtLevel=1"])
            alive.enter_context(start_program(*command, cgroup=cgroup))
        stacks = daemon.folded()
        assert stacks.through("com.shop.Shop.main").total() >= 0.3 * stacks.total()
        rss = sum(map(present_rss, [daemon.pid, *daemon.children()]))
    return rss / MB


def measure() -> Iterator[Row]:
    with public_folder() as folder:
        build_programs(folder)
        native = [Compiler(folder).compile("deep.c"), MILLISECONDS, FRAMES - 5]
        java = shop(DEBIANS, folder, "deep", MILLISECONDS, folder / "trace", flags=["-XX:-Inline"])
        for frequency in 999, 99:
            plain, warm = in_turns(ROUNDS, min, lambda: microseconds(native, frequency, frequency),
                                   lambda: microseconds(java, frequency, 2 * frequency))
            yield Row(f"JVM, warm, {FRAMES} frames at {frequency} Hz: µs a sample more than native", warm - plain, 50,
                      peers=f"native {plain:.0f}")
        javac = [DEBIANS.tool("javac"), "-d", folder, write_sources(folder / "sources", 12)]
        yield Row("JVM, warming up, javac at 999 Hz: µs a sample", microseconds(javac, 999))
        yield Row(f"RSS with {JVMS} JVMs, rings included, MB", rss_with_jvms(folder), 256)
