"""Several recorders on one store: no process counts twice, and a live daemon's default stays its own."""

import json
import shutil

import pytest

from harness import Store, wait_until
from harness.daemon import Daemon
from harness.replay import replay, sealed

# One sample a millisecond of CPU time, so a program's argument is also the count to expect.
RATE = ("--frequency", 1000)
MILLISECONDS = 400
COUNTED_ONCE = "so that each counts once"


@pytest.fixture
def spinner(compile_program):
    return compile_program("spinner.c")


@pytest.fixture
def second_daemon(folder, cleanup):
    """Like start_daemon, on the same store but another socket."""
    (folder / "second").mkdir()
    return lambda *options: cleanup.enter_context(Daemon(folder / "second", f"--store={folder / 'store'}", *options))


def assert_counted_once(source, *selection):
    """The bounds leave room for a busy hypervisor, but not for every sample twice."""
    assert 0.6 * MILLISECONDS < source.folded(*selection).through("main", "a", "b").total() < 1.6 * MILLISECONDS


def notes(source, *selection):
    return source.ctl("top", *selection).stderr


@pytest.mark.parametrize("scopes", ["pid pid", "cgroup cgroup", "cgroup pid"])
def test_two_daemons_count_a_process_once(scopes, spinner, cgroup, spawn, start_daemon, second_daemon):
    program = spawn(spinner, MILLISECONDS, "wait", cgroup=cgroup)
    options = [{"pid": f"--pid={program.pid}", "cgroup": f"--cgroup={cgroup}"}[name] for name in scopes.split()]
    first = start_daemon(options[0], *RATE, "--label", "daemon=first")
    second = second_daemon(options[1], *RATE, "--label", "daemon=second")
    program.finish()
    second.stop()

    assert_counted_once(first)
    assert COUNTED_ONCE in notes(first)
    first.stop()
    store = Store(first.store)
    assert store.status()["samples"]["stored"] > 1.2 * MILLISECONDS
    assert_counted_once(store, "--all")
    assert json.loads(store.ctl("top", "--json").stdout)["samples"] == store.folded().total()
    for name in ("first", "second"):
        assert_counted_once(store, "--label", f"daemon={name}")
        assert COUNTED_ONCE not in notes(store, "--label", f"daemon={name}")


def test_two_daemons_with_different_processes_both_count(compile_program, spawn, start_daemon, second_daemon):
    programs = [spawn(compile_program("spinner.c", name=name), MILLISECONDS, "wait") for name in ("one", "other")]
    first = start_daemon("--pid", programs[0].pid, *RATE)
    second = second_daemon("--pid", programs[1].pid, *RATE)
    for program in programs:
        program.finish()
    second.stop()

    assert_counted_once(first, "--comm", "one")
    assert_counted_once(first, "--comm", "other")
    assert COUNTED_ONCE not in notes(first)


def test_a_run_in_a_daemons_store_is_neither_its_default_nor_counted_twice(spinner, spawn, start_daemon):
    program = spawn(spinner, 10**6)
    daemon = start_daemon("--pid", program.pid, *RATE)
    wait_until(lambda: daemon.status()["samples"]["stored"] > 100, "samples before the run")
    Store(daemon.store).ctl("record", "--pid", program.pid, "--duration", "1s", *RATE)
    program.kill()
    program.wait()

    in_run = daemon.folded("--run", 1).total()
    own = daemon.status()["samples"]["stored"] - in_run
    assert in_run > 0
    assert daemon.folded().total() == own and "run 1" not in notes(daemon)
    for selection in (["--all"], ["--since", "1h"]):
        assert daemon.folded(*selection).total() == own
        assert f"{COUNTED_ONCE}, {in_run} samples" in notes(daemon, *selection)


def test_a_copy_of_a_segment_beside_it_changes_no_total(folder):
    store = replay(folder / "store", "--duration", "1m", "--cpus", 1)
    shutil.copy(sealed(store.path)[0], store.path / "incident.db")

    assert store.folded("--all").total() == store.report["samples"]
    assert COUNTED_ONCE in notes(store, "--all")


def test_hosts_that_share_pids_and_times_all_count(folder):
    for host in ("one", "other"):
        store = replay(folder / "store", "--start", "2026-01-01 00:00", "--duration", "1m", "--cpus", 1, "--host", host)

    assert store.folded("--all").total() == 2 * store.report["samples"]
