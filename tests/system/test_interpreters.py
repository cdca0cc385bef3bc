"""Python, Ruby and PHP programs whose stacks are known, on each version that harness/interpreters.py lists."""

from collections import Counter

import pytest

from harness.interpreters import OPTIONS, interpreters, samples_of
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


@each_interpreter
def test_waits_are_charged_to_the_lines_that_wait(interpreter, spawn, start_daemon):
    program = spawn(*interpreter.command("shop", "sleep", 0, "wait"))
    daemon = start_daemon(*OPTIONS, "--off-cpu", "--pid", program.pid)
    daemon.status()
    program.finish()

    waited = Counter()
    for sample in samples_of(daemon, "--event", "off-cpu"):
        for frame in sample.calls:
            waited[frame.name, frame.line] += sample.weight * sample.is_whole
    assert waited["nap", interpreter.line("nap")] >= 45e6 and waited["doze", interpreter.line("doze")] >= 140e6, waited
