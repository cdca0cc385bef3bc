"""Stacks are whole, named and in the right proportions."""

import re
import shutil

import pytest

from harness import require, require_root
from harness.workloads import WORKLOADS

# How a thread begins: libc's start-up code, a new pthread, or the dynamic loader before either.
ENTRY = re.compile(r"__libc_start_main|start_thread|_dl_start|_dl_init")


def reaches_entry(stack):
    """Judges by the frames themselves, not by whether the product marked the stack."""
    return stack[1] != "[truncated]" and any(ENTRY.match(frame) for frame in stack[1:3])


def is_kernel(frame):
    return frame.endswith("_[k]")


@pytest.mark.parametrize("program", WORKLOADS)
def test_stacks_of_debians_programs_reach_the_entry(program, record, folder):
    require(f"/usr/bin/{program}")
    stacks = record(*WORKLOADS[program](folder)).folded()
    # In the middle of exec and exit a thread has no user stack to unwind.
    stacks = stacks.where(lambda stack: not all(map(is_kernel, stack[1:])))

    assert stacks.total() > 300
    broken = stacks.where(lambda stack: not reaches_entry(stack))
    assert broken.total() <= 0.01 * stacks.total(), broken.most_common(10)


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_time_is_shared_three_to_one_with_inlined_frames(compiler, record, compile_program):
    stacks = record(compile_program("three_to_one.c", compiler=compiler), 1000).folded()

    assert stacks.share("main", "heavy", "inlined") == pytest.approx(0.75, abs=0.08)
    assert stacks.share("main", "light") == pytest.approx(0.25, abs=0.08)


def test_a_thousand_frames_are_kept(record, compile_program):
    stacks = record(compile_program("deep.c"), 200, 1024).folded().through("bottom")

    assert stacks.whole().share("main", *["descend"] * 1024, "bottom") == 1
    assert stacks.whole().total() >= 0.95 * stacks.total()


def test_a_stack_too_deep_to_keep_is_marked_and_counted(record, compile_program):
    store = record(compile_program("deep.c"), 200, 100_000)
    stacks = store.folded().through("descend", "bottom")

    assert stacks.total() > 50
    assert {stack[1] for stack in stacks} == {"[truncated]"}
    assert store.status()["samples"]["truncated"] >= stacks.total()


@pytest.fixture(scope="module")
def system_calls(record, compile_program):
    return record(compile_program("system_calls.c"), 300)


def test_kernel_frames_are_named_and_follow_the_user_stack(system_calls):
    require_root("to sample the kernel")
    stacks = system_calls.folded().through("main", "read_zeros")

    assert stacks.share("vfs_read_[k]") > 0.7
    for stack in stacks:
        kinds = [is_kernel(frame) for frame in stack]
        assert kinds == sorted(kinds), stack


def test_the_vdso_is_named_and_unwound(system_calls):
    stacks = system_calls.folded("--binary", "*vdso*")

    assert stacks.total() > 30
    assert stacks.where(reaches_entry).total() == stacks.total()
    assert stacks.share("main", "read_clock") > 0.9
    # The vDSO exports a stub, which may jump to a function that has no symbol.
    assert all(re.search(r"clock_gettime|vdso.*\+0x", stack[-1]) for stack in stacks), stacks


def test_exports_outlive_the_binary_and_the_daemon(compile_program, spawn, start_daemon, folder):
    binary = folder / "three_to_one"
    shutil.copy(compile_program("three_to_one.c"), binary)
    program = spawn(binary, 300, "wait")
    daemon = start_daemon("--pid", program.pid, "--frequency", 999)
    program.finish()
    formats = ("folded", "heaptrack", "eventlog")
    before = {name: daemon.export(name) for name in formats}

    daemon.stop()
    binary.unlink()
    daemon = start_daemon("--no-collect")

    assert daemon.folded().share("main", "heavy", "inlined") > 0.5
    assert b"three_to_one.c" in before["heaptrack"]
    for name in formats:
        assert daemon.export(name) == before[name], name
