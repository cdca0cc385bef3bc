"""Python, Ruby and PHP programs whose stacks are known, on each version that harness/interpreters.py lists."""

from collections import Counter

import pytest

from harness.interpreters import OPTIONS, assert_waits_have_their_lines, interpreters, samples_of, while_in
from harness.shop import SCENES, assert_scene, hot_function

each_interpreter = pytest.mark.parametrize("interpreter", interpreters(), ids=str)


@pytest.mark.parametrize("interpreter, scene", [(interpreter, scene) for interpreter in interpreters()
                                                for scene in SCENES[interpreter.kind]], ids=str)
def test_calls_have_their_functions_lines_and_places(record, interpreter, scene):
    store = record(*interpreter.command("shop", scene, 400), options=OPTIONS)
    assert_scene(interpreter, samples_of(store), scene)


@each_interpreter
def test_a_program_that_ran_before_the_daemon_is_read(interpreter, spawn, start_daemon):
    program = spawn(*interpreter.command("shop", "plain", 400, "wait"))
    daemon = start_daemon(*OPTIONS, "--pid", program.pid)
    daemon.status()
    program.finish()
    assert_scene(interpreter, samples_of(daemon), "plain")


@each_interpreter
def test_a_script_of_a_tenth_of_a_second_has_names(record, interpreter):
    samples = samples_of(record(*interpreter.command("shop", "plain", 100), options=OPTIONS))
    assert sum(sample.has(hot_function(interpreter)) for sample in samples) >= 50


@pytest.mark.parametrize("interpreter", interpreters("php"), ids=str)
def test_phps_compiled_regular_expressions_have_whole_stacks(record, interpreter):
    samples = while_in(samples_of(record(*interpreter.command("matching", 500), options=OPTIONS)), "scan")
    stacks = Counter(tuple(frame.name for frame in (sample.frames[0], *sample.calls, *sample.frames[-2:]))
                     for sample in samples if sample.frames[-1].binary in ("[regular expression]", "[jit]"))

    inner = "scan", "preg_match_all", "pcre2_jit_match_8", "[regular expression]"
    right = [stacks["_start", "{main}", *between, *inner] for between in ([], ["array_map"])]
    assert stacks.total() > 200 and min(right) > 0 and sum(right) >= 0.99 * stacks.total(), stacks


@each_interpreter
def test_waits_are_charged_to_the_lines_that_wait(interpreter, spawn, start_daemon):
    assert_waits_have_their_lines(interpreter, spawn, start_daemon)
