"""The parent keeps the privilege and the child does the work; a child that dies or is reloaded is replaced."""

import os
import signal
from pathlib import Path

import pytest

from harness import require_root, wait_until


@pytest.fixture(autouse=True)
def as_root():
    require_root("to have privilege to give up")


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, value in (line.split(":", 1) for line in lines)}


def child_of(daemon):
    return next(iter(daemon.children()), None)


def await_new_child(daemon, old):
    wait_until(lambda: child_of(daemon) not in (None, old), "a new child")
    return daemon.status()


def test_no_thread_of_the_child_has_privilege(start_daemon, cgroup):
    daemon = start_daemon("--cgroup", cgroup)
    daemon.status()

    assert int(status_of(daemon.pid)["CapEff"], 16) != 0
    for thread in os.listdir(f"/proc/{child_of(daemon)}/task"):
        status = status_of(thread)
        assert {int(status[key], 16) for key in ("CapEff", "CapPrm", "CapInh", "CapAmb", "CapBnd")} == {0}
        assert (status["Seccomp"], status["NoNewPrivs"]) == ("2", "1")


def test_only_the_child_maps_the_profiled_binary(start_daemon, spawn, compile_program, cgroup):
    daemon = start_daemon("--cgroup", cgroup, "--frequency", 499)
    program = spawn(compile_program("spinner.c"), 100_000, cgroup=cgroup)
    wait_until(lambda: daemon.status()["samples"]["stored"] > 50)

    assert daemon.folded().share("main", "a", "b") > 0.5
    assert program.args[-2] in Path(f"/proc/{child_of(daemon)}/maps").read_text()
    assert program.args[-2] not in Path(f"/proc/{daemon.pid}/maps").read_text()


def test_the_child_runs_as_the_stores_owner_and_still_names_roots_files(
        start_daemon, spawn, compile_program, cgroup, folder):
    (folder / "store").mkdir(mode=0o700)
    os.chown(folder / "store", 65534, 65534)
    secret = folder / "secret"
    secret.write_bytes(compile_program("spinner.c").read_bytes())
    secret.chmod(0o700)
    daemon = start_daemon("--cgroup", cgroup, "--frequency", 499)
    spawn(secret, 200, cgroup=cgroup).finish()

    assert set(status_of(child_of(daemon))["Uid"].split()) == {"65534"}
    assert daemon.folded().share("main", "a", "b") > 0.8


def test_a_killed_child_is_replaced_and_keeps_what_was_seen(start_daemon, spawn, compile_program, cgroup):
    daemon = start_daemon("--cgroup", cgroup, "--frequency", 499)
    spawn(compile_program("spinner.c"), 200, cgroup=cgroup).finish()
    seen = daemon.folded().of("spinner")

    child = child_of(daemon)
    os.kill(child, signal.SIGKILL)
    await_new_child(daemon, child)
    spawn(compile_program("three_to_one.c"), 200, cgroup=cgroup).finish()

    assert daemon.folded().of("spinner") == seen
    assert daemon.folded().of("three_to_one").share("main", "heavy") > 0.5
    assert "will be replaced" in daemon.log()


def test_the_child_dies_with_its_parent_and_a_new_daemon_can_start(start_daemon, cgroup):
    first = start_daemon("--cgroup", cgroup)
    child = child_of(first)
    first.kill()

    assert start_daemon("--cgroup", cgroup).status()["backend"]
    wait_until(lambda: not Path(f"/proc/{child}/fd/0").exists(), "the first child to end")


def test_a_binary_that_crashes_the_child_is_set_aside(start_daemon, spawn, compile_program, cgroup):
    bug = compile_program("crash_on_poison.c", "-shared", "-fPIC", "-D_GNU_SOURCE")
    daemon = start_daemon("--cgroup", cgroup, "--frequency", 499, env={**os.environ, "LD_PRELOAD": str(bug)})
    child = child_of(daemon)
    spawn(compile_program("spinner.c", name="poison"), 100_000, cgroup=cgroup)
    await_new_child(daemon, child)
    spawn(compile_program("three_to_one.c"), 200, cgroup=cgroup).finish()

    def set_aside():
        return [row for row in daemon.status()["problems"] if "file-set-aside" in row.values()]

    assert "/poison" in str(wait_until(set_aside))
    assert daemon.folded().of("three_to_one").share("main", "heavy") > 0.5
    assert daemon.log().count("will be replaced") == 1


@pytest.fixture
def configured(start_daemon, cgroup, folder):
    config = folder / "perfconvd.conf"
    config.write_text("frequency = 101\n")
    return start_daemon("--cgroup", cgroup, "--config", config), config


def test_sighup_applies_new_settings(configured, spawn, compile_program, cgroup):
    daemon, config = configured
    config.write_text("frequency = 499\nlabel = version=2\n")
    daemon.reload()
    spawn(compile_program("spinner.c"), 200, cgroup=cgroup).finish()

    assert daemon.status()["frequency"] == 499
    assert daemon.folded("--label", "version=2").total() > 50


@pytest.mark.parametrize("text, complaint", [
    ("frequency = 7\nfrequenzy = 5\n", "perfconvd.conf:2: unknown key"),
    ("frequency = 7\nevent = no-such-event\n", "unknown event 'no-such-event'"),
])
def test_sighup_with_a_bad_file_keeps_the_old_settings(configured, text, complaint, spawn, compile_program, cgroup):
    daemon, config = configured
    config.write_text(text)
    os.kill(daemon.pid, signal.SIGHUP)
    wait_until(lambda: "keeping the old" in daemon.log())

    assert complaint in daemon.log()
    assert daemon.status()["frequency"] == 101
    spawn(compile_program("spinner.c"), 300, cgroup=cgroup).finish()
    assert daemon.folded().share("main", "a", "b") > 0.5


def test_a_scope_that_has_ended_never_widens_on_restart(start_daemon, spawn, compile_program):
    program = spawn(compile_program("spinner.c"), 100, "wait")
    daemon = start_daemon("--pid", program.pid, "--frequency", 499)
    program.finish()
    stored = daemon.status()["samples"]["stored"]

    daemon.reload()

    assert daemon.status()["backend"] is None
    assert daemon.status()["samples"]["stored"] == stored > 0


def test_a_reload_refuses_a_new_cgroup_that_is_missing(start_daemon, folder, cgroup):
    config = folder / "perfconvd.conf"
    config.write_text("")
    serving = start_daemon("--no-collect", "--config", config)
    config.write_text(f"cgroup = {cgroup}/typo\n")
    os.kill(serving.pid, signal.SIGHUP)
    wait_until(lambda: "keeping the old" in serving.log())

    assert "typo" in serving.log() and serving.status()["backend"] is None


def test_a_child_that_alone_is_told_to_stop_is_replaced(start_daemon):
    daemon = start_daemon("--no-collect")
    [child] = daemon.children()
    os.kill(child, signal.SIGTERM)
    wait_until(lambda: daemon.children() not in ([], [child]), "another child")
    assert daemon.status()["version"]
