"""A processor with two kinds of core, of which only one knows an event. A preloaded library stands in for it."""

import os

import pytest

from harness import perfconvctl, unavailable
from harness.faults import with_library


@pytest.fixture
def hybrid(compile_program):
    if not {0, 1} <= os.sched_getaffinity(0):
        unavailable("needs CPUs 0 and 1")
    return with_library(compile_program("hybrid_cpus.c", "-shared", "-fPIC", "-D_GNU_SOURCE"))


def test_an_event_is_sampled_where_it_can_be_and_status_tells(hybrid, compile_program, spawn, start_daemon):
    program = spawn(compile_program("spinner.c"), 200, "wait")
    os.sched_setaffinity(program.pid, {0})
    daemon = start_daemon("--pid", program.pid, "--event", "r1", "--frequency", 999, env=hybrid)
    program.finish()
    assert daemon.folded().through("main", "a", "b").total() >= 50
    assert "r1 is sampled on only 1 of " in daemon.ctl("status").stdout


def test_an_event_that_no_core_knows_is_refused(hybrid, folder):
    result = perfconvctl("--store", folder / "store", "record", "--event", "r2", "--", "true", env=hybrid, check=False)
    assert result.returncode == 1 and "no hardware counter" in result.stderr
