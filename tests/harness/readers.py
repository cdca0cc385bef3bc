"""Exports, as their real readers see them. The readers exit with 0 on broken input, so compare counts."""

import re
from collections import Counter

from .commands import run
from .folded import Stacks
from .requirements import require


def heaptrack_summary(path):
    """The closing lines of heaptrack_print: {"calls to allocation functions": "2000", ...}."""
    result = run(require("heaptrack_print"), "-f", path, "-p0", "-a0", "-T0")
    assert result.stderr == ""
    return dict(re.findall(r"^([^:\n]+): (\S+)", result.stdout, re.MULTILINE))


def heaptrack_calls(path):
    return int(heaptrack_summary(path)["calls to allocation functions"])


def heaptrack_stacks(path, cost="allocations"):
    """A cost by stack: allocations, which are the samples of a CPU profile, leaked or peak.
    heaptrack has no threads, so the comm is empty."""
    folded = path.with_suffix(".stacks")
    run(require("heaptrack_print"), "-f", path, "-F", folded, "--flamegraph-cost-type", cost)
    lines = re.sub(r"( \([^();]*\))?;", ";", folded.read_text()).replace("; ", " ").splitlines()
    return Stacks.parse("\n".join(f";{line}" for line in lines if not line.endswith(" 0")))


def heaptrack_backtraces(path):
    """Samples by backtrace, a tuple of (function, file, line) with the leaf first."""
    text = run(require("heaptrack_print"), "-f", path, "-m0", "-p0", "-T0", "-n", 100000).stdout
    backtraces = Counter()
    for calls, body in re.findall(r"^(\d+) calls to allocation functions with .*\n((?:  .*\n)+)", text, re.MULTILINE):
        frames = re.findall(r"^  (\S.*)\n(?:    at (.*):(\d+)\n)?", body, re.MULTILINE)
        backtraces[tuple((function, file, int(line or 0)) for function, file, line in frames)] += int(calls)
    return backtraces


class Eventlog:
    """What `ghc-events show` prints. `events` holds (nanoseconds, text) in order of time."""

    def __init__(self, path):
        result = run(require("ghc-events"), "show", path, env={"LC_ALL": "C.UTF-8"})
        assert result.stderr == ""
        self.events = [(int(time), text) for time, text in re.findall(r"^(\d+): (.*)", result.stdout, re.MULTILINE)]
        self.numbers = {name: number for _, number, name in self.matching(r'perf event (\d+) named "(.*)"')}

    def matching(self, pattern):
        """(time, group, ...) for each event whose whole text matches."""
        expression = re.compile(pattern)
        return [(time, *match.groups()) for time, text in self.events if (match := expression.fullmatch(text))]

    def counters(self, name):
        """(time, period, tid) for each sample. The reader prints a period as one more than it is."""
        found = self.matching(rf"perf event counter {self.numbers[name]} incremented by (\d+) in OS thread (\d+)")
        return [(time, int(period) - 1, int(tid)) for time, period, tid in found]

    def tracepoints(self, name):
        return self.matching(rf"perf event tracepoint {self.numbers[name]} reached in OS thread (\d+)")

    def stacks(self):
        """The time profile. It has no threads, so the comm is empty."""
        names = {number: name for _, number, name in self.matching(r"cost centre (\d+) (.*) in \S+ at .*")}
        ticks = self.matching(r"cap no \d+, prof sample \d+, cost centre stack (.*)")
        return Stacks(("", *(names[number] for number in reversed(stack.split(", ")))) for _, stack in ticks)
