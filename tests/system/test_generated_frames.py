"""Generated code that has not set its frame pointer gets its caller or a mark, live and in recordings."""

import pytest

from harness.perf import Perf

PUSH_BP, SET_BP, POP_BP, RETURN, LOOP = "55", "4889e5", "5d", "c3", "48ffcf75fb"
LOWER_SP, RAISE_SP = "4883ec28", "4883c428"

# Each spends its time in the state that it is named after.
SHAPES = {
    "body": PUSH_BP + SET_BP + LOOP + POP_BP + RETURN,
    "entering": LOOP + PUSH_BP + SET_BP + POP_BP + RETURN,
    "pushed": PUSH_BP + LOOP + SET_BP + POP_BP + RETURN,
    "leaving": PUSH_BP + SET_BP + POP_BP + LOOP + RETURN,
    "stub": LOOP + "488d0502000000" "ffe0" + RETURN,  # jumps through a register to the return
    "adding": PUSH_BP + LOWER_SP + "4883c510" "4883ed10" "48ffcf75f3" + RAISE_SP + POP_BP + RETURN,  # to BP and back
    "unlinked": LOWER_SP + "e805000000" + RAISE_SP + RETURN + PUSH_BP + SET_BP + LOOP + POP_BP + RETURN,  # calls a body
}


@pytest.fixture
def command(compile_program):
    """With frame pointers, the one that generated code leaves alone leads past `run` to the thread's entry."""
    steps = [step for slot, (name, code) in enumerate(SHAPES.items())
             for step in (f"code:{slot}:{code}", f"name:{name}", f"run:{slot}:60")]
    return compile_program("jit.c", "-fno-omit-frame-pointer"), *steps


def assert_no_caller_is_skipped(stacks, whole=()):
    for shape in SHAPES:
        inside = stacks.of(shape).where(lambda stack: any(frame.startswith(("[jit]", "perf-")) for frame in stack))
        assert inside.total() >= 20, stacks
        assert inside.whole() == inside.whole().through("main", "run"), shape
        assert shape not in whole or inside.whole().total() > 0.8 * inside.total(), inside


def test_live(profiler, command):
    with_code = ["entering", "pushed", "leaving"] if profiler.backend == "bpf" else []
    assert_no_caller_is_skipped(profiler.record(*command).folded(), whole=["body", *with_code])


def test_recorded_copies(folder, command):
    perf = Perf(folder)
    path = perf.record("perf.data", "-e cpu-clock -F 999 --call-graph dwarf -m 512", *command)
    assert_no_caller_is_skipped(perf.folded(path), whole=["body"])


def test_recorded_chains_and_their_text(folder, command):
    perf = Perf(folder)
    path = perf.record("perf.data", "-e cpu-clock -F 999 -g", *command)
    assert_no_caller_is_skipped(perf.folded(path))
    assert_no_caller_is_skipped(perf.folded("-", input=perf.script(path)))
