"""What the daemon samples: processes, cgroups and events."""

import os

import pytest

from harness import wait_until
from harness.replay import sealed, sql

# One sample a millisecond of CPU time, so a program's argument is also the count to expect.
RATE = ("--frequency", 1000)
MILLISECONDS = 300
FAMILY = [("main", "burn"), ("early_thread", "burn"), ("late_thread", "burn"), ("child_process", "burn")]


def assert_sampled_once(stacks, *chain):
    """The bounds leave room for a busy hypervisor, but not for every sample twice."""
    assert 0.6 * MILLISECONDS < stacks.whole().through(*chain).total() < 1.6 * MILLISECONDS, chain


@pytest.fixture
def spinner(compile_program):
    return compile_program("spinner.c")


@pytest.fixture
def bystander(compile_program):
    return compile_program("spinner.c", name="bystander")


def test_pid_covers_threads_and_later_children(compile_program, bystander, spawn, start_daemon):
    family = spawn(compile_program("family.c"), MILLISECONDS, "wait")
    daemon = start_daemon("--pid", family.pid, *RATE)
    spawn(bystander, 50).finish()
    family.finish()

    stacks = daemon.folded()
    for chain in FAMILY:
        assert_sampled_once(stacks, *chain)
    assert stacks.of("family") == stacks


def test_cgroup_covers_its_descendants_and_nothing_else(spinner, bystander, cgroup, spawn, start_daemon):
    daemon = start_daemon("--cgroup", cgroup, *RATE)
    spawn(bystander, 50).finish()
    spawn(spinner, MILLISECONDS, cgroup=cgroup.child("made-later")).finish()

    stacks = daemon.folded()
    assert_sampled_once(stacks.of("spinner"), "main", "a", "b")
    assert not stacks.of("bystander")


def test_threads_of_one_process_have_their_own_cgroups(compile_program, cgroup, spawn, start_daemon, backend):
    family = spawn(compile_program("family.c"), MILLISECONDS, "wait", cgroup=cgroup)
    tids = sorted(int(tid) for tid in os.listdir(f"/proc/{family.pid}/task"))
    units = {"main.service": family.pid, "early.service": next(tid for tid in tids if tid != family.pid)}
    for unit, tid in units.items():
        threaded = cgroup.child(unit).path
        (threaded / "cgroup.type").write_text("threaded")
        (threaded / "cgroup.threads").write_text(str(tid))
    daemon = start_daemon("--pid", family.pid, "--backend", backend, *RATE)
    family.finish()

    early = daemon.folded("--unit", "early")
    assert_sampled_once(early, "early_thread", "burn")
    assert early == daemon.folded("--tid", units["early.service"]) == daemon.folded("--cgroup", "*/early.service")
    assert early == daemon.folded("--label", "unit=early.service")
    assert len(daemon.list("processes", "--pid", family.pid)) == 1
    daemon.stop()
    [segment] = sealed(daemon.store)
    assert sql(segment, f"SELECT count(*) FROM processes WHERE pid = {family.pid}") == [(1,)]
    assert sql(segment, "SELECT count(*) FROM threads")[0][0] < 10


def test_a_process_that_is_already_busy_gets_whole_stacks(spinner, cgroup, spawn, start_daemon):
    program = spawn(spinner, 600_000, "wait", cgroup=cgroup).go()
    daemon = start_daemon("--cgroup", cgroup, *RATE)
    wait_until(lambda: daemon.status()["samples"]["stored"] > 100, "samples")

    stacks = daemon.folded("--pid", program.pid)
    assert stacks.of("spinner").whole() == stacks
    assert stacks.share("main", "a", "b") > 0.8


def test_scopes_are_a_union(spinner, bystander, cgroup, spawn, start_daemon):
    outside = spawn(bystander, MILLISECONDS, "wait")
    daemon = start_daemon("--cgroup", cgroup, "--pid", outside.pid, *RATE)
    spawn(spinner, MILLISECONDS, cgroup=cgroup).finish()
    outside.finish()

    stacks = daemon.folded()
    assert_sampled_once(stacks.of("spinner"), "main", "a", "b")
    assert_sampled_once(stacks.of("bystander"), "main", "a", "b")


@pytest.mark.parametrize("scopes", ["pid pid", "pid inner", "inner outer", "outer outer"])
def test_overlapping_scopes_give_no_duplicates(scopes, spinner, cgroup, spawn, start_daemon):
    inner = cgroup.child("inner")
    program = spawn(spinner, MILLISECONDS, "wait", cgroup=inner)
    options = {"pid": f"--pid={program.pid}", "inner": f"--cgroup={inner}", "outer": f"--cgroup={cgroup}"}
    daemon = start_daemon(*(options[scope] for scope in scopes.split()), *RATE)
    program.finish()

    assert_sampled_once(daemon.folded(), "main", "a", "b")


def test_several_events_are_sampled_and_kept_apart(compile_program, spawn, start_daemon):
    program = spawn(compile_program("system_calls.c"), MILLISECONDS, "wait")
    daemon = start_daemon("--pid", program.pid, "--event", "page-faults", "--event", "cpu-clock", *RATE)
    program.finish()

    faults = daemon.folded("--event", "page-faults")
    clock = daemon.folded("--event", "cpu-clock")
    assert faults.through("main", "touch_pages")
    assert faults.through("read_clock").total() < 10
    assert_sampled_once(clock, "main", "read_clock")
    assert faults.total() + clock.total() == daemon.status()["samples"]["stored"]
    assert daemon.folded() == clock
