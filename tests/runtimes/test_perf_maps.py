"""The perf maps of the real JVM and of newer Pythons, which are too slow to install and start for `make test`."""

import re
from pathlib import Path

import pytest

from harness import PROGRAMS, require, run
from harness.interpreters import OPTIONS, interpreters, samples_of
from harness.shop import assert_scene

RUNTIMES = PROGRAMS / "runtimes"
PYTHONS_WITH_MAPS = [python for python in interpreters("python") if python.release >= (3, 12)]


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


def test_the_jvms_map_at_exit_names_the_whole_run(profiler, record, java, cleanup):
    store = record(*java, "-XX:+DumpPerfMapAtExit", "Spinner", options=[*profiler.options, "--runtimes", "none"])
    remove_maps(store, cleanup)
    assert_called_from(store.folded(), "Spinner.outerLoop", "Spinner.innerLoop", at_least=1500)


def test_jcmd_names_a_running_jvm_and_may_be_repeated(profiler, java, cgroup, spawn, cleanup):
    daemon = profiler.start("--cgroup", cgroup, "--runtimes", "none")
    program = spawn(*java, "Spinner", "wait", cgroup=cgroup)
    remove_maps(daemon, cleanup)
    for _ in range(2):
        run("jcmd", program.pid, "Compiler.perfmap")
        assert_called_from(daemon.folded(), "Spinner.outerLoop", "Spinner.innerLoop", at_least=700)
    program.finish()
    assert_called_from(daemon.folded(), "Spinner.outerLoop", "Spinner.innerLoop", at_least=1500)


@pytest.mark.parametrize("python", PYTHONS_WITH_MAPS, ids=str)
def test_without_bpf_pythons_map_names_its_functions_in_parent_and_child(python, record, cleanup):
    store = record(require(str(python.path)), "-X", "perf", RUNTIMES / "spinner.py",
                   options=["--backend", "perf", "--frequency", "999"])
    remove_maps(store, cleanup)
    processes = [row["pid"] for row in store.list("processes") if row["samples"] > 200]
    assert len(processes) == 2
    for pid in processes:
        assert_called_from(store.folded("--pid", pid), "py::outer_loop", "py::inner_loop", at_least=200)


@pytest.mark.parametrize("python", PYTHONS_WITH_MAPS, ids=str)
def test_with_bpf_and_pythons_map_each_call_shows_once(python, record, cleanup):
    store = record(*python.command("shop", "plain", 400, flags=["-X", "perf"]), options=OPTIONS)
    remove_maps(store, cleanup)
    # With its stubs, Python goes through C for every call.
    assert_scene(python, samples_of(store), "plain", exact_gaps=False)
