"""perfconvctl explain, on a daemon that samples a real service through a restart."""

import json

import pytest

from harness import marked_line, require_root, wait_until
from harness.heap import preloaded

pytestmark = pytest.mark.stress

# Each run lasts for so much CPU time, so a crowded machine leaves the evidence as it is: 2,000 samples a run.
CPU_SECONDS = 2


@pytest.fixture
def deploy(compile_program, cgroup, folder, spawn):
    """Runs a version of the service for a while. The last keeps running."""
    running = []

    def build(version, *flags):
        return compile_program("storefront.c", "-D_GNU_SOURCE", f"-Wl,--build-id=0x{version:016x}", *flags, "-lm")

    def deploy(version, *flags):
        program = build(version, *flags)
        if running:
            running.pop().finish()
        running.append(spawn(program, cgroup=cgroup,
                             env={**preloaded(folder, interval=65536), "PERFCONV_LABELS": f"version={version}"}))
        wait_until(lambda: running[0].cpu_seconds() >= CPU_SECONDS, "the service's work")

    # Compiling between two runs would be an outage.
    for version, flags in (1, ()), (2, ()), (2, ("-DREGRESSION", "-DLEAK")):
        build(version, *flags)
    return deploy


def episodes(daemon, *selection):
    """On a crowded machine the service's part of it, and the cost of the kernel and of malloc, really do change. So
    episodes of load are left out, and CPU time counts only in the service's own code."""
    selection = selection or ("--binary", "storefront")
    reply = json.loads(daemon.ctl("explain", "--json", "--through", "serve", *selection).stdout)
    return [episode for episode in reply["episodes"] if episode["cause"] != "load"]


def test_a_regression_and_a_leak_come_with_a_new_build(deploy, cgroup, start_daemon):
    daemon = start_daemon("--cgroup", cgroup, "--frequency", 999)
    deploy(1)
    deploy(2, "-DREGRESSION", "-DLEAK")

    [step] = episodes(daemon)
    assert (step["kind"], step["until"], step["app_path"]) == ("step", None, ["serve", "load_cart", "revalidate"])
    assert step["line"] == marked_line("storefront.c", "revalidate") and 25 < step["percent"] < 60
    assert "storefront restarted at" in step["changes"][0] and "version=2, before 1" in step["changes"][0]
    assert any("storefront has a new build ID" in change for change in step["changes"])

    [leak] = episodes(daemon, "--event", "heap")
    assert (leak["kind"], leak["until"], leak["app_path"]) == ("leak", None, ["serve", "open_session"])
    assert "storefront restarted at" in leak["changes"][0]


def test_without_them_there_is_nothing(deploy, cgroup, start_daemon):
    daemon = start_daemon("--cgroup", cgroup, "--frequency", 999)
    deploy(1)
    deploy(2)
    assert not (found := episodes(daemon) + episodes(daemon, "--event", "heap")), json.dumps(found)


def test_a_hang_is_a_spike_of_waiting(compile_program, record):
    require_root("to load BPF programs")
    store = record(compile_program("stall.c"), options=["--off-cpu"])
    for event in "off-cpu", "wall":
        reply = json.loads(store.ctl("explain", "--json", "--event", event).stdout)
        [hang] = [episode for episode in reply["episodes"] if episode["function"] == "ask_database"]
        # One thread for a second, less the hundredth part that it usually waits there.
        assert hang["until"] and 0.8 < hang["rate"] <= 1.1 and 0.8 < hang["excess"]
