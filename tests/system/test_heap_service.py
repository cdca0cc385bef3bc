"""Preloaded processes that feed a standing daemon, from outside its scope."""

import fcntl
import functools
import mmap
import os
import shutil
import signal
import socket
import struct
import time
from pathlib import Path

import pytest

from harness import Store, heap, require, require_root, run, wait_until
from harness.faults import stopped
from harness.heap import HEAP, LIBRARY, preloaded
from harness.readers import heaptrack_stacks

RING_HEADER = 128
RING_SIZE = RING_HEADER + 2**20


@pytest.fixture
def start(start_daemon, spawn):
    """Starts a daemon whose scope is one idle process."""
    idle = spawn("cat")
    return lambda *options: start_daemon("--pid", idle.pid, *options)


@pytest.fixture
def puppet(compile_program, spawn, folder):
    """puppet() gives a function that sends orders, and waits until they are carried out."""
    def create(*wrapper, env=None, **settings):
        program = spawn(*wrapper, compile_program("heap/puppet.c"), env=env or preloaded(folder), bufsize=0, **settings)
        tell = functools.partial(heap.tell, program)
        tell.program = program
        return tell
    return create


def live(daemon, *selection):
    """Live bytes by the function that allocated them."""
    result = daemon.ctl("export", "--format", "folded", *HEAP, *(selection or ["--all"]), check=False)
    assert result.returncode == 0 or "no samples match" in result.stderr
    totals = {}
    for line in result.stdout.splitlines():
        if ";main;obey;" in line:
            name, size = line.rsplit(";", 1)[1].split()
            totals[name] = totals.get(name, 0) + int(size)
    return totals


def moment(daemon):
    """A time after all that the daemon has been sent."""
    daemon.status()
    return f"@{time.time():.6f}"


def only_child(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


def worker(daemon):
    return only_child(daemon.pid)


def problems(daemon):
    return {problem["cause"]: problem["count"] for problem in daemon.status()["problems"]}


def test_a_window_shows_what_was_live_in_it(start, puppet, folder):
    daemon, tell = start(), puppet()
    tell("first 1000", "close", "second 200")
    before = moment(daemon)
    quiet = moment(daemon)
    tell("free", "first 30")
    after = moment(daemon)
    assert live(daemon, "--since", before, "--until", quiet) == {"first": 1000, "second": 200}
    assert live(daemon, "--since", before) == live(daemon, "--since", after) == {"first": 1030}
    profile = daemon.export_to(folder / "heap.gz", "heaptrack", *HEAP, "--since", before)
    assert heaptrack_stacks(profile, "peak").through("obey").total() == 1200
    assert heaptrack_stacks(profile, "leaked").through("obey").total() == 1030


def test_blocks_outlive_the_segment_that_saw_them_allocated(start, puppet, folder):
    daemon, tell = start("--max-age", "10s"), puppet()
    tell("first 1000", "second 200")
    daemon.status()
    [oldest] = {path.name.split(".")[0] for path in daemon.store.iterdir() if path.name[0].isdigit()}

    # A segment lasts a second, and the process says nothing more.
    wait_until(lambda: daemon.status()["store"]["segments"] >= 4)
    assert live(daemon) == {"first": 1000, "second": 200}
    tell("free")
    assert live(daemon) == {"first": 1000}
    daemon.stop()
    for path in daemon.store.glob(f"{oldest}*"):
        path.unlink()
    profile = Store(daemon.store).export_to(folder / "heap.gz", "heaptrack", *HEAP, "--all")
    assert heaptrack_stacks(profile, "allocations").through("obey").total() == 2
    assert heaptrack_stacks(profile, "leaked").through("obey").total() == 1000


@pytest.mark.parametrize("ending", ["exit", "exec"])
def test_a_leak_ends_with_its_program(start, puppet, ending):
    daemon, tell = start(), puppet()
    tell("first 1000")
    before = moment(daemon)
    if ending == "exit":
        tell.program.finish()
    else:
        tell.program.stdin.write(f"exec {shutil.which('cat')}\n".encode())
    other = puppet()
    other("second 5")
    wait_until(lambda: live(daemon, "--since", moment(daemon)) == {"second": 5})
    assert live(daemon, "--since", before) == {"first": 1000, "second": 5}


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL])
def test_a_restarted_daemon_is_found_and_told_what_is_live(start, puppet, signal_number):
    tell = puppet()
    tell("first 1")  # before there is any daemon
    daemon = start()
    tell("first 1000", "second 200")
    wait_until(lambda: tell("churn 1") or live(daemon) == {"first": 1001, "second": 200})
    daemon.stop() if signal_number == signal.SIGTERM else daemon.kill()
    tell("first 20")
    daemon = start()
    wait_until(lambda: tell("churn 1") or live(daemon) == {"first": 1021, "second": 200})
    tell("free")
    assert live(daemon) == {"first": 1021}
    assert "false leak" not in daemon.ctl("export", "--format", "folded", *HEAP, "--all").stderr


def test_an_export_warns_of_blocks_that_the_next_daemon_never_heard_of(start, puppet):
    daemon, tell = start(), puppet()
    tell("second 200")
    daemon.stop()
    tell("free")
    daemon = start()
    puppet()("first 1")
    assert "false leak" in daemon.ctl("export", "--format", "folded", *HEAP, "--all").stderr


def test_a_stopped_daemon_holds_nobody_up_and_its_losses_are_told(start, puppet, folder):
    daemon, tell = start("--heap-rate", 100000), puppet(env=preloaded(folder, 2))
    for _ in range(25):
        tell("many 2000")
        daemon.status()
    with stopped(worker(daemon)):
        tell("free", "churn 10000")
    assert problems(daemon)["heap-dropped"] > 5000
    for window in ["--all"], ["--since", moment(daemon)]:
        assert "false leak" in daemon.ctl("export", "--format", "folded", *HEAP, *window).stderr


def test_a_leak_that_the_ring_had_no_room_for_is_sent_later(start, puppet, folder):
    daemon, tell = start(), puppet(env=preloaded(folder, 2))
    with stopped(worker(daemon)):
        tell("churn 10000", "first 1000")
    daemon.status()
    tell.program.finish()
    assert live(daemon) == {"first": 1000}
    assert "false leak" not in daemon.ctl("export", "--format", "folded", *HEAP, "--all").stderr


def test_a_process_that_is_gone_before_the_daemon_looks_is_named(start, compile_program, folder):
    daemon = start()
    with stopped(worker(daemon)):
        run(compile_program("heap/puppet.c"), env=preloaded(folder), input="first 1000\n")
    assert live(daemon) == {"first": 1000}
    assert [row["comm"] for row in daemon.list("processes", *HEAP, "--all")] == ["puppet"]


def test_a_process_in_another_pid_namespace_has_the_pid_that_the_daemon_sees(start, puppet):
    require_root("to make a PID namespace")
    daemon, tell = start(), puppet(require("unshare"), "--pid", "--fork", "--kill-child", "--mount-proc")
    tell("first 1000")
    pid = only_child(tell.program.pid)
    assert live(daemon, "--pid", pid, "--tid", pid) == {"first": 1000}


def test_one_users_flood_is_rationed_and_leaves_others_alone(start, puppet, folder, unprivileged):
    require_root("to be two users")
    daemon = start("--heap-rate", 20)
    flood = puppet(user=unprivileged, env=preloaded(folder, 2, unprivileged.product(LIBRARY.name)))
    began = time.monotonic()
    flood("churn 100000")
    puppet()("first 1000")
    assert live(daemon)["first"] == 1000
    [row] = daemon.list("processes", *HEAP, "--all", "--pid", flood.program.pid)
    assert 500 < row["samples"] < 20 * (100 + time.monotonic() - began)


def offer(folder, contents=b"", seals=fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW, greeting=b"perfconv-heap 1\0"):
    """Greets the test's daemon as the library does, and gives the mapped ring."""
    ring = os.memfd_create("ring", os.MFD_ALLOW_SEALING)
    os.ftruncate(ring, RING_SIZE)
    os.pwrite(ring, struct.pack("Q", len(contents)).ljust(RING_HEADER, b"\0") + contents, 0)
    fcntl.fcntl(ring, fcntl.F_ADD_SEALS, seals)
    fcntl.flock(ring, fcntl.LOCK_SH)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        connection.connect(f"{folder}/socket.heap")
        socket.send_fds(connection, [greeting], [ring])
    mapping = mmap.mmap(ring, RING_SIZE)
    os.close(ring)
    return mapping


def test_bad_senders_are_counted_and_too_many_turned_away(start, folder, cleanup):
    daemon = start()
    for ring in offer(folder, seals=0), offer(folder, greeting=b"hello"), offer(folder, b"\xff" * 100):
        cleanup.enter_context(ring)
    assert problems(daemon)["heap-refused"] == 3

    rings = [cleanup.enter_context(offer(folder)) for _ in range(260)]
    wait_until(lambda: problems(daemon)["heap-refused"] == 3 + 4)
    assert sum(ring[72] for ring in rings) == 4


def test_idle_connections_keep_nobody_out(start, puppet, folder, cleanup):
    require_root("to count the daemon's descriptors")
    daemon = start()
    before = len(os.listdir(f"/proc/{worker(daemon)}/fd"))
    for _ in range(200):
        cleanup.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)).connect(f"{folder}/socket.heap")
    puppet()("first 1000")
    assert live(daemon) == {"first": 1000}
    assert len(os.listdir(f"/proc/{worker(daemon)}/fd")) < before + 100


def test_the_socket_is_open_to_all_unless_turned_off(start, folder):
    daemon = start()
    assert (folder / "socket.heap").stat().st_mode & 0o777 == 0o666
    daemon.stop()
    start("--no-heap")
    assert not (folder / "socket.heap").exists()
