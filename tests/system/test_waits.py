"""A wait covers its span, counts while it goes on, and with CPU time makes up wall time."""

import json
import os
import sys

import pytest

from harness import PROGRAMS, Daemon, Store, public_folder, require_root, run, start_program, unavailable, wait_until
from harness.answers import get
from harness.releases import RELEASES
from harness.waits import (begin, let_pass, moment, seconds_by_kind, seconds_by_thread, seconds_of, threads_of, top,
                           wait_until_asleep, window)

OFF_CPU, WALL = ("--event", "off-cpu"), ("--event", "wall")
RHYTHMS = ["hangs", "short_naps", "long_naps", "work_and_nap", "sleep_for_days"]
STUCK = {"take_lock": "lock", "await_work": "poll", "await_events": "poll", "await_reply": "network",
         "read_pipe": "other", "sleep_for_days": "sleep", "await_child": "child"}


@pytest.fixture(scope="module")
def hangs(compile_program):
    require_root("to load BPF")
    return compile_program("hangs.c", "-D_GNU_SOURCE")


@pytest.fixture(scope="module")
def rhythms(hangs):
    """A daemon that is still sampling, and the start of two seconds that it has seen."""
    with public_folder() as folder, start_program(hangs, "rhythms", "wait") as program:
        # Time spent preempted is no part of wall time, and other tests keep the CPUs busy.
        os.sched_setscheduler(program.pid, os.SCHED_FIFO, os.sched_param(1))
        with Daemon(folder, "--off-cpu", "--frequency", 999, "--pid", program.pid) as daemon:
            begin(program)
            wait_until(lambda: len(seconds_by_thread(daemon, *WALL)) >= len(RHYTHMS), "every thread to begin")
            yield daemon, let_pass(2)


@pytest.mark.parametrize("offset, length", [(0, 2), (0.013, 0.5), (0.61, 1.07), (1.5, 0.5)])
def test_wall_time_fills_any_window_for_each_thread(rhythms, offset, length):
    daemon, start = rhythms

    assert seconds_by_thread(daemon, *WALL, *window(start + offset, length)) == \
        dict.fromkeys(RHYTHMS, pytest.approx(length, rel=0.02))


def test_wall_time_is_cpu_time_and_off_cpu_time(rhythms):
    daemon, start = rhythms
    wall, running, waiting = (top(daemon, "--event", event, *window(start, 2))
                              for event in ("wall", "cpu-clock", "off-cpu"))

    assert (wall["event"], wall["kind"], wall["unit"]) == ("wall", "wall", "seconds")
    assert wall["cost"] == pytest.approx(running["cost"] + waiting["cost"])
    assert running["cost"] > 0.1


def test_a_timeline_shows_as_many_threads_as_there_are(rhythms):
    daemon, start = rhythms
    span = f"since={moment(start)}&until={moment(start + 2)}"
    reply = json.loads(get(daemon, f"/v1/timeline?event=wall&buckets=10&{span}"))
    [series] = reply["series"]

    assert series["values"][1:-1] == pytest.approx([len(RHYTHMS) * reply["bucket_seconds"]] * (reply["buckets"] - 2),
                                                   rel=0.02)


def test_a_hang_outlasts_the_daemon(hangs, spawn, start_daemon):
    program = spawn(hangs, "crowd", 40, "wait")
    daemon = start_daemon("--off-cpu", "--pid", program.pid)
    begin(program)
    wait_until_asleep(program)
    start = let_pass(0.5)
    daemon.stop()
    reply = json.loads(get(start_daemon("--no-collect"), "/v1/timeline?event=wall&buckets=1"))
    store = Store(daemon.store)

    assert top(store, *OFF_CPU, *window(start, 0.5))["cost"] == pytest.approx(41 * 0.5, rel=1e-4)
    assert reply["series"][0]["cost"] == pytest.approx(top(store, *WALL)["cost"])
    store.ctl("check")


def test_a_crowd_of_sleepers_is_up_to_date_for_a_question_about_waits(hangs, spawn, cgroup, start_daemon):
    program = spawn(hangs, "crowd", 1000, "wait", cgroup=cgroup)
    begin(program)
    wait_until_asleep(program)
    daemon = start_daemon("--off-cpu", "--cgroup", cgroup)
    daemon.status()

    assert seconds_by_kind(daemon, *window(let_pass(0.1), 0.1)) == pytest.approx({"sleep": 100, "other": 0.1}, rel=1e-4)


def test_threads_that_were_asleep_before_the_daemon_have_their_whole_stacks(hangs, spawn, start_daemon):
    program = spawn(hangs, "stuck", "wait")
    outsider = spawn("cat")
    begin(program)
    wait_until_asleep(program)
    wait_until_asleep(outsider)
    daemon = start_daemon("--off-cpu", "--pid", program.pid)
    span = window(let_pass(0.2), 0.2)
    stacks = daemon.folded(*OFF_CPU, *span)

    assert stacks == stacks.whole() and not stacks.of("cat")
    assert {name: stacks.of(name).through("play", name).total() for name in STUCK} == \
        dict.fromkeys(STUCK, pytest.approx(200_000, abs=2))
    program.finish()
    assert daemon.folded(*OFF_CPU, *span) == stacks
    after = window(let_pass(0.1) + 0.05, 0.05)
    assert "no samples match" in daemon.ctl("top", *OFF_CPU, "--pid", program.pid, *after, check=False).stderr


def test_each_way_of_waiting_has_its_kind(hangs, spawn, start_daemon):
    program = spawn(hangs, "stuck", "wait")
    daemon = start_daemon("--off-cpu", "--pid", program.pid)
    begin(program)
    wait_until_asleep(program)
    span = window(let_pass(0.2), 0.2)

    assert {name: seconds_by_kind(daemon, "--comm", name, *span) for name in STUCK} == \
        {name: {kind: pytest.approx(0.2, rel=1e-4)} for name, kind in STUCK.items()}
    assert seconds_by_kind(daemon, "--frames", "app", *span) == seconds_by_kind(daemon, *span)


def test_the_table_of_waits_has_the_applications_frames_unless_told_otherwise(rhythms):
    daemon, start = rhythms
    selection = ("--comm", "sleep_for_days", "--limit", 1, *window(start, 2))
    leaf = top(daemon, *OFF_CPU, *selection)["rows"][0]

    assert leaf["kind"] == "kernel"
    for event in (OFF_CPU, WALL, ()):
        table = daemon.ctl("top", *event, *selection).stdout
        assert "--frames app" in table and table.split()[-1] == "sleep_for_days"
    table = daemon.ctl("top", *OFF_CPU, "--frames", "all", *selection).stdout
    assert "--frames app" not in table and table.split()[-1] == leaf["name"]


def test_real_programs_have_their_kinds_of_waits(record, folder):
    require_root("to load BPF")
    if run("stat", "--file-system", "--format=%T", folder).stdout.strip() == "tmpfs":
        unavailable("a temporary folder on a disk")
    script = """flock lock sh -c 'touch held; sleep 0.3' &
        until [ -e held ]; do :; done; flock --shared lock true; dd if=/dev/zero of=file bs=4k count=20 oflag=dsync"""
    store = record("sh", "-c", script, options=["--off-cpu"], cwd=folder)
    kinds = {name: seconds_by_kind(store, "--comm", name) for name in ("dd", "sleep", "flock", "sh")}

    assert {name: max(kinds[name], key=kinds[name].get) for name in ("dd", "sleep", "sh")} == \
        {"dd": "disk", "sleep": "sleep", "sh": "child"}
    assert kinds["flock"]["lock"] > 0


def test_pythons_idle_threads_are_told_from_its_blocked_ones(spawn, start_daemon):
    require_root("to load BPF")
    program = spawn(sys.executable, PROGRAMS / "hangs.py", bufsize=0)
    daemon = start_daemon("--off-cpu", "--pid", program.pid)
    daemon.status()
    begin(program)
    wait_until_asleep(program)
    span = window(let_pass(0.2), 0.2)
    expected = {"take_lock": "lock", "await_work": "poll", "await_client": "network", "await_thread": "child"}

    assert {name: list(seconds_by_kind(daemon, "--through", name, *span)) for name in expected} == \
        {name: [kind] for name, kind in expected.items()}


def test_diff_shows_a_new_kind_of_wait(hangs, spawn, start_daemon):
    program = spawn(hangs, "stuck", "wait")
    wait_until_asleep(program)
    daemon = start_daemon("--off-cpu", "--pid", program.pid)
    base = " ".join(window(let_pass(0.2), 0.2))
    begin(program)
    wait_until_asleep(program)
    reply = daemon.ctl("diff", "--by", "wait", "--per", "run", "--json", "--base", base, *window(let_pass(0.2), 0.2))
    rows = {row["name"]: (row["self"]["base"], row["self"]["current"]) for row in json.loads(reply.stdout)["rows"]}

    assert rows["lock"] == pytest.approx((0, 0.2), rel=1e-4)
    # The first thread reads its input throughout. Later a second thread and a child process read a pipe.
    assert rows["other"] == pytest.approx((0.2, 0.6), rel=1e-4)


def test_waits_without_kernel_names_are_other_and_noted(hangs, spawn, start_daemon):
    program = spawn(hangs, "stuck", "wait")
    hiding = ["unshare", "--mount", "sh", "-c", 'mount --bind /dev/null /proc/kallsyms && exec "$@"', "sh"]
    begin(program)
    wait_until_asleep(program)
    daemon = start_daemon("--off-cpu", "--pid", program.pid, prefix=hiding)
    result = daemon.ctl("top", "--by", "wait", "--json", *window(let_pass(0.1), 0.1))

    assert [row["name"] for row in json.loads(result.stdout)["rows"]] == ["other"]
    assert "no names from the kernel" in result.stderr


def test_wall_time_by_wait_has_a_row_for_running(rhythms):
    daemon, start = rhythms
    span = window(start, 2)
    running = top(daemon, "--event", "cpu-clock", *span)["cost"]
    refused = daemon.ctl("top", "--by", "wait", "--event", "cpu-clock", check=False)

    assert seconds_by_kind(daemon, *WALL, *span) == \
        pytest.approx({**seconds_by_kind(daemon, *span), "running": running})
    assert refused.returncode != 0 and "off-cpu or wall" in refused.stderr


def test_a_hang_among_rationed_waits_is_found(hangs, spawn, start_daemon):
    program = spawn(hangs, "storm", "wait")
    daemon = start_daemon("--off-cpu", "--pid", program.pid)
    begin(program)
    wait_until(lambda: any((thread / "comm").read_text() == "calm\n" for thread in threads_of(program)), "the calm")
    wait_until_asleep(program)
    stacks = daemon.folded(*OFF_CPU, *window(let_pass(0.2), 0.2))

    assert stacks.through("play", "storm").total() == pytest.approx(200_000, rel=1e-3)


def test_what_was_stored_of_a_wait_does_not_count_again_when_it_ends(spawn, start_daemon):
    require_root("to load BPF")
    program = spawn("cat", bufsize=0)

    def wake():
        program.stdin.write(b"\n")
        program.stdout.readline()
        wait_until_asleep(program)

    daemon = start_daemon("--off-cpu", "--pid", program.pid)
    wake()
    start = let_pass(0.3)
    assert top(daemon, *OFF_CPU, *window(start, 0.3))["cost"] == pytest.approx(0.3, rel=1e-3)
    wake()
    assert top(daemon, *OFF_CPU, *window(start, 0.3))["cost"] == pytest.approx(0.3, rel=1e-3)


def test_wall_time_is_refused_where_waits_were_not_recorded(record, compile_program):
    result = record(compile_program("spinner.c"), 100).ctl("top", *WALL, check=False)

    assert result.returncode == 1 and "--off-cpu" in result.stderr


def test_a_wait_of_the_first_release_covers_its_span(folder, start_daemon):
    """In its run 3, two threads wait for the same tenth of a second."""
    store = RELEASES[0].copy_store("runs", folder / "store")
    reply = json.loads(get(start_daemon("--no-collect"), "/v1/timeline?buckets=8&run=3&event=off-cpu"))
    start = seconds_of(reply["start"])

    assert reply["series"][0]["values"][1:-1] == pytest.approx([2 * reply["bucket_seconds"]] * 4)
    assert top(store, "--run", 3, *OFF_CPU, *window(start + 0.03, 0.05))["cost"] == pytest.approx(0.1, rel=1e-4)
