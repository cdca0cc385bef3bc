"""What a store records of when it was sampling and what it lost, and the notes that follow from that."""

import json
import time

import pytest

from harness import Store, wait_until
from harness.faults import stopped
from harness.replay import replay, sealed, sql

SECOND = 10**9
HOUR = ("--since", "2026-01-01 00:00", "--until", "2026-01-01 01:00")


def add(folder, start, duration, *options):
    return replay(folder / "store", "--start", f"2026-01-01 {start}", "--duration", duration, "--cpus", 2,
                  "--tick", "10s", *options)


def notes(source, *selection):
    return source.ctl("export", "--format", "folded", *selection).stderr


def coverage(store):
    """Of each sealed segment, on the wall clock."""
    statement = "SELECT covered_since + wall_offset, covered_until + wall_offset FROM segment"
    return [sql(path, statement, mode="ro")[0] for path in sealed(store)]


def test_a_gap_is_noted_with_its_times(folder):
    add(folder, "00:00", "10m")
    store = add(folder, "00:50", "10m")

    assert "for 40 min of 60 min (a gap from 2026-01-01 00:10:00 to 2026-01-01 00:50:00)" in notes(store, *HOUR)
    assert "not sampling" not in notes(store, "--since", "2026-01-01 00:51", "--until", "2026-01-01 00:59")


def test_an_empty_answer_tells_a_gap_from_an_idle_time(folder):
    add(folder, "00:00", "1m", "--idle", "9m")
    store = add(folder, "00:50", "1m")

    def refusal(since, until):
        return store.ctl("top", "--since", f"2026-01-01 {since}", "--until", f"2026-01-01 {until}", check=False).stderr

    assert "no sampling is on record for that time" in refusal("00:20", "00:30")
    assert "not sampling for 5.0 min of 10 min" in refusal("00:05", "00:15")
    assert "no samples match" in refusal("00:02", "00:08") and "sampling" not in refusal("00:02", "00:08")


def test_time_that_was_asked_for_beyond_the_store_is_a_gap(folder):
    assert "not sampling for 40 min of 60 min" in notes(add(folder, "00:00", "20m"), *HOUR)


def test_idle_days_are_covered_without_a_break_by_few_segments(folder):
    store = add(folder, "00:00", "1m", "--idle", "3d")

    spans = coverage(store.path)
    assert len(spans) == 2 and spans[0][1] == spans[1][0]
    assert spans[1][1] - spans[0][0] == (3 * 86400 + 60) * SECOND
    assert "not sampling" not in notes(store, "--since", "2026-01-01 00:00", "--until", "2026-01-04 00:00")


def test_a_host_that_stopped_while_another_went_on_is_named(folder):
    add(folder, "00:00", "1h", "--host", "steady", "--samples", 1000)
    store = add(folder, "00:00", "20m", "--host", "stopped", "--samples", 1000)

    assert "1 of 2 hosts were not sampling while others were (stopped for 40 min)" in notes(store, *HOUR)
    assert "not sampling for 40 min" in notes(store, *HOUR, "--label", "host=stopped")
    assert "not sampling" not in notes(store, *HOUR, "--label", "host=steady")


def test_a_daemon_with_nothing_to_sample_covers_its_life(cgroup, start_daemon):
    before = time.time_ns()
    daemon = start_daemon("--cgroup", cgroup)
    started = time.time_ns()
    daemon.status()
    stopping = time.time_ns()
    daemon.stop()

    [(since, until)] = coverage(daemon.store)
    assert before < since < started and stopping < until < time.time_ns()


def test_samples_that_the_kernel_dropped_are_noted(compile_program, spawn, start_daemon):
    program = spawn(compile_program("spinner.c"), 3000, "wait")
    daemon = start_daemon("--pid", program.pid, "--frequency", 4999, "--backend", "perf")
    [child] = daemon.children()
    with stopped(child):
        program.go()
        wait_until(lambda: program.cpu_seconds() > 0.5, "a full ring")
    wait_until(lambda: daemon.status()["samples"]["lost"] > 0, "the loss to be reported")
    daemon.stop()

    store = Store(daemon.store)
    assert f"{store.status()['samples']['lost']} samples were lost in this time (ring-full)" in notes(store)


def test_an_event_is_covered_only_while_it_was_sampled(compile_program, cgroup, spawn, start_daemon):
    spawn(compile_program("spinner.c"), 600000, cgroup=cgroup)
    for events in (["cpu-clock"], ["cpu-clock", "task-clock"]):
        daemon = start_daemon("--cgroup", cgroup, *(word for event in events for word in ("--event", event)))
        wait_until(lambda: daemon.ctl("top", "--event", events[-1], check=False).returncode == 0, "samples")
        before = daemon.status()["samples"]["stored"]
        wait_until(lambda: daemon.status()["samples"]["stored"] > before + 20, "more samples")
        daemon.stop()

    def covered(event):
        return json.loads(Store(daemon.store).ctl("top", "--json", "--all", "--event", event).stdout)["covered"]

    first, second = ((until - since) / SECOND for since, until in coverage(daemon.store))
    assert covered("cpu-clock") == pytest.approx(first + second, abs=0.01)
    assert covered("task-clock") == pytest.approx(second, abs=0.01)
