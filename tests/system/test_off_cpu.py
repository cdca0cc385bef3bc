"""Time spent blocked is charged to the right stacks, and adds up."""

import pytest

from harness import require_root


@pytest.fixture(scope="module")
def waits(compile_program):
    require_root("to load BPF")
    return compile_program("waits.c", "-D_GNU_SOURCE")


@pytest.fixture(scope="module")
def sleeps(record, waits):
    return record(waits, "sleeps", options=["--off-cpu"])


def own_figures(store):
    return {name: int(value) for name, value in map(str.split, store.result.stdout.splitlines())}


@pytest.mark.parametrize("caller", ["long_sleep", "short_sleep"])
def test_sleeps_show_under_their_callers(sleeps, caller):
    stacks = sleeps.folded("--event", "off-cpu").through(caller, "usleep")

    assert stacks.total() == pytest.approx(own_figures(sleeps)[caller], rel=0.1)
    assert stacks.whole().share("schedule_[k]") == 1


def test_cpu_time_stays_the_default_event(sleeps):
    result = sleeps.ctl("export", "--format", "folded")

    assert "left out: off-cpu" in result.stderr


def test_a_storm_of_switches_makes_few_samples_and_hides_no_sleep(record, waits):
    trips = 150_000
    store = record(waits, "switches", trips, options=["--off-cpu"])
    figures = own_figures(store)
    stacks = store.folded("--event", "off-cpu")
    [event] = store.list("events", "--event", "off-cpu")
    seconds = figures["elapsed"] / 1e6

    assert event["samples"] < 2500 * (1 + seconds) < trips
    assert stacks.through("long_sleep").total() == pytest.approx(figures["long_sleep"], rel=0.1)
    # The partner is blocked through all of that sleep, and both are for part of every trip.
    assert stacks.through("echo").total() > 0.9 * figures["long_sleep"]
    assert stacks.total() <= 2 * figures["elapsed"] + 100_000
    assert store.status()["samples"]["lost"] == 0


def test_weights_add_up_when_captures_are_rationed(record, waits):
    store = record(waits, "flurry", options=["--off-cpu"])
    [event] = store.list("events", "--event", "off-cpu")

    assert event["samples"] < 8000
    assert store.folded("--event", "off-cpu").through("tiny_sleep").total() == pytest.approx(
        own_figures(store)["tiny_sleep"], rel=0.1)


@pytest.mark.parametrize("in_library", [False, True], ids=["program", "library"])
def test_a_long_sleep_among_rationed_ones_keeps_its_caller(record, waits, compile_program, in_library):
    if in_library:
        library = compile_program("waits.c", "-D_GNU_SOURCE", "-shared", "-fPIC", name="libwaits.so")
        waits = compile_program("/dev/null", "-xnone", library, compiler="gcc", defaults=["-xc"], name="waits")
    store = record(waits, "mixed", options=["--off-cpu"])

    assert store.folded("--event", "off-cpu").through("long_nap").total() == pytest.approx(
        own_figures(store)["long_nap"], rel=0.1)


def test_only_the_scope_is_watched(start_daemon, spawn, waits, cgroup):
    daemon = start_daemon("--cgroup", cgroup, "--off-cpu")
    outsider, insider = spawn(waits, "sleeps"), spawn(waits, "sleeps", cgroup=cgroup)
    outsider.finish()
    insider.finish()

    assert {row["pid"] for row in daemon.list("processes")} == {insider.pid}


def test_without_bpf_it_is_refused_with_the_reason(record, unprivileged):
    lacking = record("true", options=["--off-cpu"], user=unprivileged, check=False).result
    contrary = record("true", options=["--off-cpu", "--backend", "perf"], check=False).result

    assert (lacking.returncode, contrary.returncode) == (1, 2)
    assert "CAP_BPF" in lacking.stderr
    assert "needs the bpf backend" in contrary.stderr
