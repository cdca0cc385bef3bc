"""The store under kill -9, a full disk, I/O errors and damage, and sampling under a crowd of clients."""

import contextlib
import json
import os
import random
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import pytest

from harness import Stacks, Store, require_root, require_sampling, wait_until
from harness.commands import TIMEOUT_SECONDS
from harness.daemon import daemon_command
from harness.faults import fill, kill_group, mount_private_tmpfs, with_faults
from harness.replay import forget_names, replay, sealed, sql

pytestmark = pytest.mark.stress

FOREVER = 10**6


@pytest.fixture
def busy(spawn, compile_program):
    """The options of a daemon that gets a steady stream of samples."""
    program = spawn(compile_program("spinner.c"), FOREVER)
    return "--pid", program.pid, "--frequency", 499, "--backend", "perf"


@pytest.fixture
def faults(compile_program):
    """faults(FAULT_SWITCH=path) gives an environment; see io_faults.c."""
    return lambda **variables: with_faults(compile_program, **variables)


def stored(source):
    return source.status()["samples"]["stored"]


def interrupted_work(store):
    """What the keeper was in the middle of, by the files that it left."""
    for lock in store.glob("*.lock"):
        has = {suffix for suffix in ("open", "new", "db") if lock.with_suffix(f".{suffix}").exists()}
        if has == {"db", "new"}:
            yield "thinning"
        elif "open" in has and len(has) > 1:
            yield "sealing"


def is_tidy(store, leftovers):
    """Whether a daemon with --max-size 8M has started, and has sealed and thinned what it found."""
    with contextlib.suppress(FileNotFoundError):
        opened = set(store.glob("*.open"))
        return opened and not opened & leftovers and sum(path.stat().st_size for path in sealed(store)) < 5.6e6


def check_changed_files(store, checked):
    for path in [*store.glob("*.db"), *store.glob("*.open")]:
        if (version := (path, path.stat().st_ino, path.stat().st_mtime_ns)) not in checked:
            assert sql(path, "PRAGMA integrity_check", mode="ro") == [("ok",)]
            checked.add(version)


def test_fifty_kills_lose_nothing_that_a_client_has_seen(folder, start_daemon, busy, faults):
    require_sampling()
    dice = random.Random(6)
    store = Store(folder / "store")
    oversized = replay(folder / "oversized", "--duration", "30h", "--samples", 220000, "--tick", "10m",
                       "--stacks", 10**9, "--depth", 28, "--sites", 500)
    assert oversized.status()["store"]["bytes"] > 7e6
    switch = folder / "switch"
    options = (*busy, "--max-size", "8M")
    interrupted, checked = set(), set()

    def kill_at_a_random_step(most):
        """If the keeper's work has fewer steps, the kill comes when it is done. Like kill_after_a_query(), it gives
        the number of samples that a client has seen."""
        leftovers = set(store.path.glob("*.open"))
        switch.write_text("0")
        environment = faults(FAULT_SWITCH=switch, FAULT_HALT_AT=dice.randint(1, most))
        process = subprocess.Popen(daemon_command(folder, *options), env=environment, start_new_session=True)
        try:
            wait_until(lambda: switch.read_text() == "H" or is_tidy(store.path, leftovers), "the moment")
        finally:
            kill_group(process, store.path)
        return 0

    def kill_after_a_query():
        daemon = start_daemon(*options, start_new_session=True)
        wait_until(lambda: stored(daemon) > seen, "new samples")
        answer = stored(daemon)
        time.sleep(dice.uniform(0, 0.05))
        kill_group(daemon.process, store.path)
        daemon.kill()
        return answer

    for number in range(50):
        if number % 10 == 0:
            shutil.rmtree(store.path, ignore_errors=True)
            shutil.copytree(oversized.path, store.path)
            seen = oversized.report["samples"]
        # A daemon first seals the samples that the last one left, and then thins.
        seen = max(seen, kill_after_a_query() if number % 3 == 1 else kill_at_a_random_step(12 if number % 3 else 36))
        interrupted.update(interrupted_work(store.path))
        check_changed_files(store.path, checked)
        assert stored(store) >= seen
        if number % 10 == 9:
            assert store.folded("--all", "--label", "host=replayed").total() == oversized.report["samples"]
            store.ctl("check")
    assert interrupted == {"sealing", "thinning"}

    start_daemon(*options).stop()
    assert {path.suffix for path in store.path.glob("[0-9]*")} == {".db"}
    assert stored(store) >= seen


def test_a_kill_loses_at_most_two_seconds_that_nobody_asked_for(start_daemon, busy):
    daemon = start_daemon(*busy, start_new_session=True)
    time.sleep(2.9)  # a query would cause a commit; this ends just before the second regular one
    killed = time.time()
    kill_group(daemon.process, daemon.store)
    daemon.kill()
    assert killed - datetime.fromisoformat(Store(daemon.store).status()["store"]["newest"]).timestamp() <= 2


def survives_an_outage(daemon, end_outage, cause):
    wait_until(lambda: daemon.status()["samples"]["lost"] > 0, "samples to be lost")
    status = daemon.status()
    assert status["store"]["writable"] is False and cause in status["store"]["write_error"]
    assert "FAILS" in daemon.ctl("status").stdout
    assert "have been lost since its last commit" in daemon.ctl("top", check=False).stderr

    end_outage()
    wait_until(lambda: daemon.status()["store"]["writable"], "the store to be written again")
    after_retry = stored(daemon)
    wait_until(lambda: stored(daemon) > after_retry, "new samples")
    lost = {problem["cause"]: problem["count"] for problem in daemon.status()["problems"]}["store-failed"]
    assert lost >= status["samples"]["lost"]
    assert f"{lost} samples were lost in this time (store-failed)" in daemon.ctl("top").stderr
    assert daemon.log().count("samples are lost") == daemon.log().count(": the store can be written again") == 1

    # The commit that failed was kept, so every sample has its names.
    assert daemon.folded("--all").where(lambda stack: any(name.startswith("spinner+") for name in stack)) == {}
    daemon.ctl("check")
    return lost


@pytest.mark.parametrize("from_the_start", [False, True])
def test_a_full_disk_is_reported_counted_and_outlasted(folder, start_daemon, busy, from_the_start):
    require_root("to mount a tmpfs")
    (folder / "store").mkdir()

    def prepare():
        mount_private_tmpfs(folder / "store")
        if from_the_start:
            fill(folder / "store/ballast")

    daemon = start_daemon(*busy, preexec_fn=prepare)
    ballast = Path(f"/proc/{daemon.pid}/root{folder}/store/ballast")
    if not from_the_start:
        wait_until(lambda: stored(daemon) > 0, "samples")
        fill(ballast)
    survives_an_outage(daemon, ballast.unlink, "full")


def test_io_errors_are_reported_counted_and_outlasted(folder, start_daemon, busy, faults, cleanup):
    switch = cleanup.enter_context(open(folder / "switch", "wb", buffering=0))
    switch.write(b"0")
    daemon = start_daemon(*busy, env=faults(FAULT_SWITCH=switch.name))
    os.pwrite(switch.fileno(), b"1", 0)
    lost = survives_an_outage(daemon, lambda: os.pwrite(switch.fileno(), b"0", 0), "cannot write")
    daemon.stop()
    assert Store(daemon.store).status()["samples"]["lost"] == lost


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def flip_block(kind):
    return lambda path: sql(path, "UPDATE blocks SET data = CAST(substr(data, 1, length(data) - 4) || 'oops' AS BLOB)"
                                  f" WHERE kind = {kind}")


DAMAGE = {
    "header": lambda path: overwrite(path, 0, b"garbage"),
    "truncated": lambda path: os.truncate(path, path.stat().st_size // 2),
    "samples": flip_block(5),
    "stacks": flip_block(4),
    "reference": lambda path: sql(path, "DELETE FROM threads WHERE id > 1"),
}


@pytest.fixture
def three_segments(folder):
    """Of 100 samples each."""
    for _ in range(3):
        store = replay(folder / "store", "--samples", 100, "--sites", 100)
    return store


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_segment_is_set_aside_and_the_others_answer(three_segments, start_daemon, spawn, damage):
    victim = sealed(three_segments.path)[1]
    DAMAGE[damage](victim)
    contents = victim.read_bytes()

    check = three_segments.ctl("check", check=False)
    assert check.returncode == 1 and victim.stem in check.stdout and "3 segments checked, 1 problem" in check.stdout
    assert victim.read_bytes() == contents

    daemon = start_daemon("--pid", spawn("sleep", "1000").pid)
    for _ in "before", "after":
        result = daemon.ctl("export", "--format", "folded", "--all", "--label", "host=replayed")
        assert Stacks.parse(result.stdout).total() == 200
        assert "warning" in result.stderr and victim.stem in result.stderr
        wait_until(victim.with_suffix(".damaged").exists, "the segment to be set aside")
    assert victim.with_suffix(".damaged").read_bytes() == contents and not victim.exists()
    assert "set aside" in daemon.status()["store"]["warnings"][0]


def test_an_open_segment_that_is_deleted_is_followed_by_another(start_daemon, cgroup, spawn, compile_program):
    daemon = start_daemon("--cgroup", cgroup, "--frequency", 499)
    spawn(compile_program("spinner.c"), 600_000, cgroup=cgroup)
    wait_until(lambda: daemon.status()["samples"]["stored"] > 0, "samples")
    for path in daemon.store.glob("[0-9]*"):
        path.unlink()

    wait_until(lambda: daemon.status()["samples"]["stored"] > 0, "samples in a new segment")
    assert "has been deleted" in daemon.log()


def test_retention_never_deletes_a_damaged_segment(folder):
    limits = ("--sites", 100, "--samples", 100, "--max-size", "1G", "--max-age", "1d")
    [victim] = sealed(replay(folder / "store", "--start", "10d", *limits).path)
    DAMAGE["header"](victim)
    replay(folder / "store", "--idle", "5d", "--tick", "1h", *limits)
    [idle] = sealed(folder / "store")
    assert sql(idle, "SELECT samples FROM segment") == [(0,)]
    assert set(os.listdir(folder / "store")) == {victim.with_suffix(".damaged").name, idle.name}


def test_check_finds_what_only_sqlite_can_see(three_segments):
    assert json.loads(three_segments.ctl("check", "--json").stdout) == {"segments": 3, "problems": []}
    overwrite(sealed(three_segments.path)[0], 36, (7).to_bytes(4, "big"))  # the count of free pages
    assert three_segments.folded("--all").total() == 300
    result = three_segments.ctl("check", check=False)
    assert result.returncode == 1 and "integrity check" in result.stdout


def test_a_newer_segment_is_refused_clearly_and_left_untouched(three_segments, start_daemon, spawn):
    newer = sealed(three_segments.path)[0]
    sql(newer, "PRAGMA user_version = 3")
    contents = newer.read_bytes()
    alone = Store(newer).ctl("export", "--format", "folded", check=False)
    assert alone.returncode == 1 and "format version 3" in alone.stderr and "newer perfconv" in alone.stderr

    daemon = start_daemon("--pid", spawn("sleep", "1000").pid)
    assert "newer perfconv" in daemon.ctl("export", "--format", "folded", "--all").stderr
    assert daemon.ctl("check", check=False).returncode == 1
    daemon.stop()
    assert newer.read_bytes() == contents


def test_sixty_four_clients_at_once_cost_no_samples(folder, start_daemon, busy, cleanup):
    history = replay(folder / "store", "--samples", 4000, "--stacks", 10**6, "--sites", 300)
    daemon = start_daemon(*busy)
    export = b"GET /v1/export?format=folded&all HTTP/1.1\r\nHost: test\r\n\r\n"
    assert len(daemon.export("folded", "--all")) > 500000  # more than a socket holds

    def connect(data):
        connection = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        connection.settimeout(TIMEOUT_SECONDS)
        connection.connect(str(daemon.socket))
        with contextlib.suppress(ConnectionError):
            connection.sendall(data)
        return connection

    def vanish():
        with connect(export) as connection:
            connection.recv(100)

    def behave():
        assert daemon.folded("--all", "--label", "host=replayed").total() == history.report["samples"]

    before = stored(daemon)
    garbage = random.Random(4).randbytes(20000)
    kinds = [behave, lambda: connect(export), behave, vanish, lambda: connect(export[:20]),
             lambda: connect(garbage), behave, lambda: connect(export).close()]
    with ThreadPoolExecutor(64) as pool:
        for client in [pool.submit(kind) for kind in kinds * 8]:
            client.result()
    behave()
    samples = daemon.status()["samples"]
    assert samples["lost"] == 0 and samples["stored"] > before


@pytest.mark.parametrize("rebuilt", [False, True])
def test_names_that_a_kill_cut_off_come_from_the_same_file_only(folder, start_daemon, spawn, compile_program, rebuilt):
    program = shutil.copy(compile_program("spinner.c"), folder)
    spinner = spawn(program, FOREVER)
    daemon = start_daemon("--pid", spinner.pid, "--frequency", 499, start_new_session=True)
    wait_until(lambda: stored(daemon) > 50, "samples")
    kill_group(daemon.process, daemon.store)
    daemon.kill()
    spinner.kill()

    forget_names(daemon.store)
    assert Store(daemon.store).folded().share("main", "a", "b") == 0
    if rebuilt:
        os.unlink(program)
        shutil.copy(compile_program("spinner.c", "-O1"), program)

    daemon = start_daemon("--pid", spawn("sleep", "1000").pid)
    share = daemon.folded("--comm", "spinner").share("main", "a", "b")
    assert share == 0 if rebuilt else share > 0.5
    daemon.ctl("check")
