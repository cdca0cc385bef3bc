"""Choosing a backend, and what each does when the daemon cannot keep up."""

import re

import pytest

from harness import Daemon, require_root
from harness.faults import lose_samples


@pytest.fixture(autouse=True)
def as_root():
    require_root("to load BPF")


def test_auto_is_bpf_with_privilege(start_daemon, cgroup):
    assert start_daemon("--cgroup", cgroup).status()["backend"] == "bpf"


def test_auto_falls_back_to_perf_and_says_why(start_daemon, spawn, compile_program, unprivileged):
    program = spawn(compile_program("spinner.c"), 1, "wait", user=unprivileged)
    daemon = start_daemon("--pid", program.pid, user=unprivileged)
    status = daemon.status()

    assert status["backend"] == "perf"
    assert "CAP_BPF" in status["backend_note"]
    assert "CAP_BPF" in daemon.log()


def test_the_backends_agree(start_daemon, spawn, compile_program, cgroup, folder):
    bpf = start_daemon("--cgroup", cgroup, "--backend", "bpf", "--frequency", 997)
    (folder / "second").mkdir()
    with Daemon(folder / "second", "--cgroup", cgroup, "--backend", "perf", "--frequency", 997) as perf:
        spawn(compile_program("three_to_one.c"), 800, cgroup=cgroup).finish()
        by_bpf, by_perf = bpf.folded().of("three_to_one"), perf.folded().of("three_to_one")

    assert by_bpf.total() == pytest.approx(by_perf.total(), rel=0.15)
    for chain in (("main", "heavy", "inlined"), ("main", "light")):
        assert by_bpf.whole().share(*chain) == pytest.approx(by_perf.whole().share(*chain), abs=0.1)


def test_what_a_stopped_daemon_misses_is_counted(backend, start_daemon, compile_program, cgroup):
    daemon = start_daemon("--cgroup", cgroup, "--backend", backend, "--frequency", 9999, start_new_session=True)
    lose_samples(daemon, cgroup, compile_program("spinner.c"), 1500)
    samples = daemon.status()["samples"]

    assert samples["lost"] > 1000
    assert samples["lost"] + samples["stored"] == pytest.approx(15_000, rel=0.3)


def test_tracepoints_and_counters_go_together(backend, record):
    events = ["-e", "cpu-clock", "-e", "page-faults", "-e", "sched:sched_process_fork"]
    store = record("sh", "-c", "for i in $(seq 40); do /bin/true; done", options=["--backend", backend, *events])
    samples = {row["name"]: row["samples"] for row in store.list("events")}

    assert samples["sched:sched_process_fork"] == 41
    assert samples["cpu-clock"] > 0 and samples["page-faults"] > 0


def test_a_bpf_program_loaded_later_is_named(backend, record, compile_program):
    stacks = record(compile_program("bpf_burner.c"), 300, options=["--backend", backend]).folded()
    named = stacks.where(lambda stack: re.fullmatch(r"bpf_prog_[0-9a-f]+_burner_\[k\]", stack[-1]))

    assert named.total() > 0.6 * stacks.total()
