"""Starting, configuring and stopping the daemon, and what it says when it cannot start."""

import os
import re
import signal
import socket
from pathlib import Path

import pytest

from harness import ROOT, require_root, require_sampling, run
from harness.daemon import daemon_command


@pytest.fixture
def target(compile_program, spawn):
    return spawn(compile_program("spinner.c"), 300, "wait")


@pytest.fixture
def refusal(folder):
    """Gives the one line with which the daemon exits."""
    def start(status, *options, user=None):
        result = run(*daemon_command(folder, *options, user=user), user=user, check=False, timeout=30)
        assert result.returncode == status, result.stderr
        assert result.stdout == ""
        assert len(result.stderr.splitlines()) == 1, result.stderr
        return result.stderr
    return start


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_signal_stops_it_with_every_sample_stored(signal_number, target, start_daemon):
    daemon = start_daemon("--pid", target.pid, "--frequency", 999)
    target.finish()
    daemon.stop(signal_number)

    assert not daemon.socket.exists()
    assert start_daemon("--no-collect").folded().through("main", "a", "b").total() > 180


def test_the_store_and_the_socket_are_closed_to_others(start_daemon):
    daemon = start_daemon("--no-collect", umask=0)

    assert daemon.store.stat().st_mode & 0o777 == 0o700
    assert daemon.socket.stat().st_mode & 0o777 == 0o660


def test_systemd_is_told_when_it_is_ready(start_daemon, folder):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(folder / "notify"))
        systemd.settimeout(30)
        start_daemon("--no-collect", env={**os.environ, "NOTIFY_SOCKET": str(folder / "notify")})

        assert b"READY=1" in systemd.recv(4096).split(b"\n")


def test_it_starts_again_after_being_killed(start_daemon):
    killed = start_daemon("--no-collect")
    killed.kill()

    assert "no daemon" in killed.ctl("status", check=False).stderr
    assert start_daemon("--no-collect").status()["backend"] is None


def test_the_command_line_wins_over_the_config(target, start_daemon, folder):
    config = folder / "perfconvd.conf"
    config.write_text("# A comment\nfrequency = 5\n\nlabel = rack=r7\n")
    daemon = start_daemon("--config", config, "--pid", target.pid, "--frequency", 999)
    target.finish()

    assert daemon.folded("--label", "rack=r7").total() > 180


def test_the_shipped_config_is_valid_with_its_settings_uncommented(start_daemon, folder):
    shipped = (ROOT / "systemd/perfconvd.conf").read_text()
    config = folder / "perfconvd.conf"
    examples = "pid|cgroup|listen|clickhouse|pyroscope|otlp|tls-ca|kubernetes-|pod-label"
    settings = rf"^#(?!{examples})([a-z-]+ = )"
    config.write_text(re.sub(settings, r"\1", shipped, flags=re.MULTILINE))
    assert "\nfrequency = 49\n" in config.read_text()

    assert start_daemon("--config", config, "--no-collect").status()["samples"]["stored"] == 0


@pytest.mark.parametrize("line, cause", [
    ("frequenzy = 99", "frequenzy"),
    ("frequency = often", "often"),
    ("backend = dtrace", "dtrace"),
    ("no equals sign", "="),
    ("max-age = 30", "such as 12h or 30d"),
    ("clickhouse = example.com", "http://HOST:PORT"),
    ("listen = 7071", "ADDR:PORT"),
    pytest.param("#" * 9000, "longer than", id="long line"),
])
def test_a_bad_config_line_is_named_by_file_and_line(line, cause, refusal, folder):
    config = folder / "perfconvd.conf"
    config.write_text(f"# A comment\nfrequency = 99\n{line}\n")

    message = refusal(2, "--config", config, "--no-collect")
    assert f"{config}:3" in message
    assert cause in message


def test_a_missing_config_is_named(refusal, folder):
    assert f"{folder}/absent.conf" in refusal(2, "--config", folder / "absent.conf", "--no-collect")


@pytest.mark.parametrize("option, cause", [
    ("--event=cpu-clocks", "cpu-clocks"),
    ("--frequency=0", "frequency"),
    ("--label=rack", "rack"),
    ("--colour", "colour"),
])
def test_a_usage_mistake_exits_2(option, cause, refusal, target):
    assert cause in refusal(2, "--pid", target.pid, option)


def test_a_hardware_event_works_or_the_missing_pmu_is_named(refusal, target, start_daemon):
    require_sampling()
    options = ("--pid", target.pid, "--event", "cycles")
    if any(Path("/sys/bus/event_source/devices").glob("*/events/cpu[-_]cycles")):
        daemon = start_daemon(*options)
        target.finish()
        assert daemon.folded().share("main", "a", "b") > 0.5
    else:
        message = refusal(1, *options)
        assert "cycles" in message
        assert re.search("PMU|hardware", message)


def test_another_users_process_is_refused_with_the_remedy(refusal, target, unprivileged):
    require_root("to start processes as two users")

    assert re.search("root|CAP_", refusal(1, "--pid", target.pid, user=unprivileged))


def test_a_cgroup_is_refused_without_privilege(refusal, cgroup, unprivileged):
    assert "perf_event_paranoid" in refusal(1, "--cgroup", cgroup, user=unprivileged)


def test_a_missing_target_is_named(refusal, folder):
    impossible_pid = Path("/proc/sys/kernel/pid_max").read_text().strip()

    assert impossible_pid in refusal(1, "--pid", impossible_pid)
    assert f"{folder}/absent" in refusal(1, "--cgroup", folder / "absent")


def test_a_second_daemon_leaves_the_first_its_socket(refusal, start_daemon, folder):
    first = start_daemon("--no-collect")

    message = refusal(1, "--no-collect", "--store", folder / "second")
    assert str(first.socket) in message and "already listening" in message
    assert first.status()["samples"]["stored"] == 0


def test_a_file_in_the_sockets_place_is_not_removed(refusal, folder):
    (folder / "socket").write_text("precious")

    message = refusal(1, "--no-collect")
    assert f"{folder}/socket" in message and "not a socket" in message
    assert (folder / "socket").read_text() == "precious"


def test_record_needs_no_root(record, compile_program, unprivileged):
    stacks = record(compile_program("spinner.c"), 300, user=unprivileged).folded()

    assert stacks.whole().through("main", "a", "b").total() > 180
