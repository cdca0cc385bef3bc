"""A JVM that is known only by its perf map never has a whole stack that skips a method."""

import re
from pathlib import Path

import pytest

from harness import PROGRAMS, require, run
from harness.perf import Perf

METHODS = ["first", "second", "third", "fourth"]


def method_of(frame):
    found = re.search(r"Relay[\w$]*\.(\w+)", frame)
    return found[1] if found and found[1] in METHODS else None


def is_unbroken(stack):
    methods = list(filter(None, map(method_of, stack)))
    return methods == METHODS[:len(methods)]


@pytest.mark.parametrize("sign", "+-", ids=["with", "without"])
def test_no_method_is_skipped(sign, folder, cleanup):
    """C1 leaves BP alone, so that without the flag it leads to the interpreter's frame of main."""
    run(require("javac", "java"), "-d", folder, PROGRAMS / "runtimes/Relay.java")
    perf = Perf(folder)
    path = perf.record("perf.data", "-e cpu-clock -F 499 --call-graph dwarf -m 512", "java", "-cp", folder,
                       f"-XX:{sign}PreserveFramePointer", "-XX:TieredStopAtLevel=1", "-XX:-Inline", "-Xcomp",
                       "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Relay*::*",
                       "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "Relay", 1000)
    for pid in set(perf.script(path, "-G", "-F", "pid").split()):
        cleanup.callback(Path(f"/tmp/perf-{pid}.map").unlink, missing_ok=True)

    inside = perf.folded(path).where(lambda stack: any(map(method_of, stack)))
    assert inside.total() >= 200
    assert inside.whole() == inside.whole().where(is_unbroken)
    assert sign == "-" or inside.whole().total() > 0.3 * inside.total()
