"""perfconvctl record, as a wrapper around a command."""

import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, Store, require_sampling, run, wait_until


@pytest.fixture
def store(folder):
    require_sampling()
    return Store(folder / "it's a store")


@pytest.fixture
def spinner(compile_program):
    return compile_program("spinner.c")


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 7", 7), ("kill -TERM $$", 143)])
def test_the_exit_status_is_that_of_the_command(store, script, status):
    assert store.record("sh", "-c", script, check=False).result.returncode == status


def test_a_command_that_cannot_run_adds_no_run(store, folder):
    (folder / "plain").touch()
    for command, status in (("no-such-command", 127), (folder / "plain", 126), (folder, 126)):
        result = store.record(command, check=False).result
        assert result.returncode == status and str(command) in result.stderr
    assert not store.path.exists()


def test_a_failing_exec_is_reported(store, folder):
    (folder / "script").write_text("#!/no/such/interpreter\n")
    (folder / "script").chmod(0o755)
    result = store.record(folder / "script", check=False).result
    assert result.returncode == 127 and "cannot run" in result.stderr


def test_the_command_inherits_only_what_the_caller_had(store):
    script = "cat; echo to-stderr >&2; ls /proc/$$/fd; exec grep -E '^Sig(Blk|Ign)' /proc/self/status"
    result = store.record("sh", "-c", script, input="to-stdin\n").result
    assert result.stdout == run("sh", "-c", script, input="to-stdin\n").stdout
    assert result.stderr.startswith("to-stderr\n")


@pytest.mark.parametrize("options, word", [(["-e", "no-such-event"], "no-such-event"), (["-F", "0"], "frequency"),
                                           (["--backend", "magic"], "magic")])
def test_the_command_does_not_run_if_sampling_cannot_start(store, folder, options, word):
    result = store.record("touch", folder / "ran", options=options, check=False).result
    assert result.returncode == 2 and word in result.stderr and len(result.stderr.splitlines()) == 1
    assert not (folder / "ran").exists()


def test_the_hint_has_the_count_and_commands_that_work(store, spinner, folder):
    *_, count, top, ui, command = store.record(spinner, 50).record(spinner, 100).result.stderr.splitlines()
    assert f"{store.folded().total()} samples as run 2" in count
    assert run("sh", "-c", top).stdout == store.ctl("top", "--run", 2).stdout
    assert ui == top.replace(" top ", " ui ")
    run("sh", "-c", command, cwd=folder)
    assert (folder / "heaptrack.run2.gz").stat().st_size > 0


def test_ctrl_c_ends_the_command_and_keeps_the_run(store, spinner, spawn):
    master, terminal = pty.openpty()
    with open(master, "wb", buffering=0) as keyboard, open(terminal):
        client = spawn("setsid", "--ctty", BUILD / "perfconvctl", *store.address, "record", "--",
                       "sh", "-c", f"{spinner} 100; echo spun; exec sleep 600", stdin=terminal)
        assert client.stdout.readline() == b"spun\n"
        keyboard.write(b"\x03")
        assert client.wait(60) == 130
    assert store.folded().through("main", "a", "b").total() > 50


def test_a_signal_to_the_client_reaches_the_command(store, spawn):
    client = spawn(BUILD / "perfconvctl", *store.address, "record", "--", "sh", "-c", "echo up; exec sleep 600")
    assert client.stdout.readline() == b"up\n"
    client.send_signal(signal.SIGTERM)
    assert client.wait(60) == 143


def test_the_cgroup_is_removed_and_survivors_move_back(store, cgroup):
    script = "grep ^0:: /proc/self/cgroup; sleep 600 >/dev/null 2>&1 & echo $!"
    result = run(*cgroup.command(BUILD / "perfconvctl", *store.address, "record", "--", "sh", "-c", script))
    membership, survivor = result.stdout.split()
    assert Path(membership).parent.name == cgroup.path.name
    assert [child for child in cgroup.path.iterdir() if child.is_dir()] == []
    members = cgroup.path / "cgroup.procs"
    assert survivor in members.read_text().split()
    wait_until(lambda: members.read_text().split() == [survivor], "the daemon's opener to end")


def test_a_user_without_root_records_into_the_default_store(unprivileged, spinner):
    require_sampling(unprivileged)
    run(unprivileged.product("perfconvctl"), "record", spinner, 200, user=unprivileged)
    assert Store(unprivileged.home / "perfconv.store", unprivileged).folded().share("main", "a", "b") > 0.8


def test_a_running_process_is_recorded_for_a_duration_and_left_running(store, spinner, spawn):
    program = spawn(spinner, 600_000, "wait").go()
    result = store.ctl("record", "--pid", program.pid, "--duration", "0.5s")
    assert program.poll() is None
    assert f"recorded {store.folded().of('spinner').total()} samples" in result.stderr


def test_recording_by_pid_ends_with_the_process(store, spinner, spawn):
    program = spawn(spinner, 600_000, "wait").go()
    client = spawn(BUILD / "perfconvctl", *store.address, "record", "--pid", program.pid, stderr=subprocess.PIPE)
    wait_until(lambda: store.ctl("list", "processes", check=False).returncode == 0, "the first samples")
    program.kill()
    assert client.wait(60) == 0


def test_a_missing_process_is_named(store):
    result = store.ctl("record", "--pid", 2**31 - 1, check=False)
    assert result.returncode == 1 and str(2**31 - 1) in result.stderr and not os.path.exists(store.path)
