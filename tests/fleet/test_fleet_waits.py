"""The fleet store has each wait in the windows that it lasted through."""

import math

import pytest

from harness import require_root, wait_until
from harness.waits import begin, let_pass, seconds_by_kind, seconds_by_thread, wait_until_asleep, window


def test_a_hang_fills_its_windows_and_wall_time_is_of_hosts_that_record_waits(server, hosts, spawn, compile_program):
    require_root("to load BPF")
    program = spawn(compile_program("hangs.c", "-D_GNU_SOURCE"), "stuck", "wait")
    daemon = hosts.start("a", server.url, "--off-cpu", "--pid", program.pid)
    spinner = spawn(compile_program("spinner.c"), 3000, "wait")
    hosts.start("b", server.url, "--pid", spinner.pid)
    spinner.go()
    begin(program)
    wait_until_asleep(program)
    start = math.ceil(let_pass(3))
    for host in "ab":
        wait_until(lambda: daemon.ctl("top", "--fleet", "--label", f"host={host}", *window(start + 1, 1),
                                      check=False).returncode == 0, "the last window to be shipped")
    local = seconds_by_thread(daemon, "--event", "wall", *window(start, 2))

    assert local["take_lock"] == pytest.approx(2)
    for event in ("off-cpu", "wall"):
        assert seconds_by_thread(daemon, "--fleet", "--event", event, *window(start, 2)) == pytest.approx(local)
        assert seconds_by_kind(daemon, "--fleet", "--event", event, *window(start, 2)) == \
            pytest.approx({"lock": 2, "poll": 4, "network": 2, "sleep": 2, "child": 2, "other": 6})
    assert daemon.status()["since_start"]["stored"] > 0 and "ended by signal" not in daemon.log()
