"""The real JVM and Python 3.12, which are too slow to install and start for `make test`."""

import os
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, require, run, unavailable

RUNTIMES = PROGRAMS / "runtimes"


def remove_maps(source, cleanup):
    for row in source.list("processes"):
        cleanup.callback(Path(f"/tmp/perf-{row['pid']}.map").unlink, missing_ok=True)


def assert_called_from(stacks, caller, callee, at_least):
    inside = stacks.where(lambda stack: any(callee in frame for frame in stack))
    called = inside.where(lambda stack: re.search(f"{caller}.*;.*{callee}", ";".join(stack))).whole()
    assert inside.total() >= at_least and called.total() >= 0.9 * inside.total(), stacks.most_common(5)


@pytest.fixture
def java(folder):
    run(require("javac", "java", "jcmd"), "-d", folder, RUNTIMES / "Spinner.java")
    # Interpreted methods share one name, so these are compiled at once.
    return ["java", "-cp", folder, "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions", "-XX:-Inline",
            "-Xcomp", "-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Spinner::*"]


def test_the_jvms_map_at_exit_names_the_whole_run(profiler, java, cleanup):
    store = profiler.record(*java, "-XX:+DumpPerfMapAtExit", "Spinner")
    remove_maps(store, cleanup)
    assert_called_from(store.folded(), "Spinner.outerLoop", "Spinner.innerLoop", at_least=1500)


def test_jcmd_names_a_running_jvm_and_may_be_repeated(profiler, java, cgroup, spawn, cleanup):
    daemon = profiler.start("--cgroup", cgroup)
    program = spawn(*java, "Spinner", "wait", cgroup=cgroup)
    remove_maps(daemon, cleanup)
    for _ in range(2):
        run("jcmd", program.pid, "Compiler.perfmap")
        assert_called_from(daemon.folded(), "Spinner.outerLoop", "Spinner.innerLoop", at_least=700)
    program.finish()
    assert_called_from(daemon.folded(), "Spinner.outerLoop", "Spinner.innerLoop", at_least=1500)


def test_python_names_its_functions_in_parent_and_child(profiler, cleanup):
    python = os.environ.get("PERFCONV_PYTHON312", "")
    if not os.path.exists(python):
        unavailable("needs Python 3.12, which Debian 12 lacks: install micromamba, or set PYTHON312")
    store = profiler.record(python, "-X", "perf", RUNTIMES / "spinner.py")
    remove_maps(store, cleanup)
    processes = [row["pid"] for row in store.list("processes") if row["samples"] > 200]
    assert len(processes) == 2
    for pid in processes:
        assert_called_from(store.folded("--pid", pid), "py::outer_loop", "py::inner_loop", at_least=200)
