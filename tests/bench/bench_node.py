"""What a sample of Node costs beyond a native one, and what many or false Node processes cost the daemon."""

import statistics
from collections.abc import Iterator
from functools import partial

from bench_runtimes import FREQUENCY, HIGH_FREQUENCY, sample_microseconds
from measure import MB, PROGRAMS, Row, in_turns, metered_daemon, usage_of

from harness import Compiler, public_folder, run

ROUNDS = 5
PROCESSES = 50
WARM: list[object] = ["node", PROGRAMS / "interruptions.js"]
FRESH = ["env", "FUNCTIONS=fresh", *WARM]


def microseconds(probe: list[object], frequency: int) -> float:
    return sample_microseconds(probe, True, ("js", frequency))[0]


def crowd_rows() -> Iterator[Row]:
    with metered_daemon("--backend", "bpf", "--frequency", 999) as (daemon, cgroup):
        usage_of(*cgroup.command("/bin/sh", "-c", 'for each in $(seq "$0"); do "$@" & done; wait', PROCESSES, *FRESH,
                                 30_000))
        lost = daemon.status()["samples"]["lost"]
        yield Row(f"peak RSS with {PROCESSES} Node processes that keep making functions, 999 Hz, MB",
                  daemon.finish().rss / MB, 176, peers=f"{lost} samples lost")


def measure() -> Iterator[Row]:
    with public_folder() as folder:
        compiler = Compiler(folder)
        probes: list[list[object]] = [[compiler.compile(PROGRAMS / "interruptions.c")], WARM, FRESH]
        for frequency in HIGH_FREQUENCY, FREQUENCY:
            native, warm, fresh = in_turns(ROUNDS, statistics.median,
                                           *(partial(microseconds, probe, frequency) for probe in probes))
            yield Row(f"Node, warm, 30 calls at {frequency} Hz: µs a sample more than native, kernel and daemon",
                      warm - native, 50, peers=f"native {native:.0f}")
            yield Row("the same while warming up, when all 30 are new to each sample", fresh - native)
        yield from crowd_rows()

        liar = compiler.compile("interpreters/false_v8.c", "-rdynamic")
        with metered_daemon("--backend", "bpf") as (daemon, cgroup):
            longest = int(run(*cgroup.command(liar, 5000)).stdout)
            yield Row("the longest sample of a false V8 with 900 made-up frames, ms", longest / 1000)
            yield Row("samples lost to it", daemon.status()["samples"]["lost"], 0)
