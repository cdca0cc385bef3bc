"""Stored and lost samples add up to the CPU time that the kernel has accounted."""

import os
import re
from pathlib import Path

import pytest

from harness import perfconvctl, require_root, wait_until
from harness.faults import paused
from harness.profiler import problems

pytestmark = pytest.mark.stress

MILLISECONDS = 1000


@pytest.fixture
def program(compile_program):
    return compile_program("short_threads.c")


@pytest.fixture(params=["perf", "bpf", "unprivileged"])
def sample(request, program, spawn, start_daemon):
    """sample(mode, frequency) gives the daemon, and the samples that were due by the program's own account."""
    user = request.getfixturevalue("unprivileged") if request.param == "unprivileged" else None
    if not user:
        require_root("to sample the kernel")

    def run(mode, frequency):
        target = spawn(program, MILLISECONDS, mode, "wait", user=user)
        daemon = start_daemon("--pid", target.pid, "--frequency", frequency,
                              "--backend", "perf" if user else request.param, user=user)
        target.finish()
        in_user_space, in_all = map(int, target.stdout.read().split())
        return daemon, (in_user_space if user else in_all) * frequency / 1e6

    return run


def short(source):
    return sum(problems(source, "short-threads").values())


def cpu_seconds(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


def total(source):
    samples = source.status()["samples"]
    return samples["stored"] + samples["lost"]


@pytest.mark.parametrize("mode", ["starter", "late-starter"])
def test_a_thread_that_starts_short_ones_keeps_its_samples(mode, sample):
    daemon, due = sample(mode, 199)
    assert daemon.folded().through("step", "work").total() > 0.75 * due


@pytest.mark.parametrize("mode", ["threads", "children", "late-threads"])
def test_the_time_of_short_threads_is_counted_as_lost(mode, sample):
    daemon, due = sample(mode, 199)
    assert short(daemon) > 0.5 * due
    assert total(daemon) == pytest.approx(due, rel=0.1)
    assert re.search(r"lost in this time \(short-threads\).*--cgroup", daemon.ctl("top", check=False).stderr)


@pytest.mark.parametrize("mode", ["long", "earlier"])
def test_a_childs_time_is_not_counted_again_when_it_ends(mode, sample):
    daemon, due = sample(mode, 199)
    assert total(daemon) == pytest.approx(due, rel=0.15)


def test_record_states_the_shortfall_and_the_remedy(program, unprivileged):
    result = perfconvctl("--store", unprivileged.home / "store", "record", "--", program, 500, "threads",
                         user=unprivileged)
    [lost] = re.findall(r"(\d+) samples were lost \(short-threads\).*--cgroup.*frequency", result.stderr)
    assert int(lost) > 0.7 * int(result.stdout.split()[0]) / 1000


def test_a_cgroup_misses_no_short_threads(program, cgroup, spawn, profiler):
    daemon = profiler.start("--cgroup", cgroup)
    spawn(program, 500, "threads", cgroup=cgroup).finish()
    assert daemon.folded().through("run_thread", "work").total() > 200 and short(daemon) == 0


@pytest.mark.parametrize("scope", ["--pid", "--cgroup"])
@pytest.mark.parametrize("ends", [True, False], ids=["ends", "goes-on"])
def test_samples_that_did_not_fit_perfs_ring_are_counted_once(scope, ends, program, cgroup, spawn, start_daemon):
    """The kernel counts them in front of the next sample, and there is none if the program has ended."""
    target = spawn(program, MILLISECONDS, "starter", "wait", cgroup=cgroup)
    daemon = start_daemon(scope, target.pid if scope == "--pid" else cgroup, "--backend", "perf", "--frequency", 1000)
    with paused(daemon):
        target.go()
        wait_until(lambda: target.poll() is not None or (not ends and cpu_seconds(target.pid) > 0.7), "the program")
    target.finish()
    assert daemon.status()["samples"]["lost"] > 100
    assert total(daemon) == pytest.approx(int(target.stdout.read().split()[1]) / 1000, rel=0.1)
