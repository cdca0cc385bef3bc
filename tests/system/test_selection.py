"""Each option of SELECTION, on samples whose origin is known."""

import os
import re
from datetime import datetime, timedelta, timezone

import pytest

from harness import Stacks, Store


@pytest.fixture(scope="module")
def store(record, compile_program):
    """Run 1 is `spinner`; run 2 is `family`, two processes with four threads in all."""
    return record(compile_program("spinner.c"), 200).record(compile_program("family.c"), 100)


def names(stacks):
    return {stack[0] for stack in stacks}


def matches_nothing(source, *selection):
    result = source.ctl("export", "--format", "folded", *selection, check=False)
    return result.returncode == 1 and not result.stdout and len(result.stderr.splitlines()) == 1


def test_the_default_is_the_last_run(store):
    assert store.folded() == store.folded("--run", 2)
    assert "family" in names(store.folded()) and "spinner" not in names(store.folded())


def test_stderr_names_the_source_and_the_span(store):
    messages = store.ctl("export", "--format", "folded").stderr
    assert str(store.path) in messages and "run 2" in messages


def test_all_is_the_sum_of_the_runs(store):
    assert store.folded("--all") == store.folded("--run", 1) + store.folded("--run", 2)
    assert [run["samples"] for run in store.list("runs")] == [store.folded("--run", n).total() for n in (1, 2)]
    assert matches_nothing(store, "--run", 3)


def test_runs_are_listed_by_what_they_hold(store):
    assert [run["run"] for run in store.list("runs", "--comm", "spinner")] == [1]
    assert store.ctl("list", "runs", "--comm", "nobody", check=False).returncode == 1


def test_since_includes_its_moment_and_until_does_not(store):
    boundary = store.list("runs")[1]["first"]
    assert store.folded("--since", boundary) == store.folded("--run", 2)
    assert store.folded("--all", "--until", boundary) == store.folded("--run", 1)


def test_every_notation_of_time_selects(store):
    everything = store.folded("--all")
    earlier = datetime.now(timezone(timedelta(hours=9))) - timedelta(hours=1)
    for since in ("1h", "-1h", f"{earlier:%H:%M}", "yesterday 03:10", f"{earlier:%Y-%m-%d %H:%M}",
                  earlier.isoformat(), f"@{earlier.timestamp()}"):
        result = store.ctl("export", "--format", "folded", "--since", since, env={**os.environ, "TZ": "XYZ-9"})
        assert Stacks.parse(result.stdout) == everything, since
    assert matches_nothing(store, "--all", "--until", "1h")


def test_a_span_of_clock_times_may_end_later_today(store):
    since, until = (f"{datetime.now(timezone.utc) + timedelta(hours=hours):%H:%M}" for hours in (-1, 1))
    result = store.ctl("export", "--format", "folded", "--since", since, "--until", until,
                       env={**os.environ, "TZ": "UTC"})
    assert Stacks.parse(result.stdout) == store.folded("--all")


def test_pid_takes_all_threads_and_tid_takes_one(store):
    processes = store.list("processes", "--comm", "family")
    [child] = [row for row in processes if row["parent_pid"] in {other["pid"] for other in processes}]
    parent = child["parent_pid"]
    assert store.folded("--pid", child["pid"]).share("child_process") > 0.8
    assert store.folded("--pid", parent).through("late_thread")
    assert not store.folded("--pid", parent).through("child_process")
    assert store.folded("--tid", parent).share("main", "burn") > 0.8
    assert store.folded("--pid", parent, "--pid", child["pid"]) == store.folded()


def test_comm_is_a_glob(store):
    assert store.folded("--all", "--comm", "sp?n*") == store.folded("--all").of("spinner")
    assert matches_nothing(store, "--all", "--comm", "spin")


def test_binary_is_the_file_of_the_leaf(store, compile_program):
    by_name = store.folded("--all", "--binary", "spin*")
    assert by_name.share("a", "b") > 0.9
    assert store.folded("--all", "--binary", compile_program("spinner.c")) == by_name
    assert [row["samples"] for row in store.list("binaries", "--all") if row["name"] == "spinner"] == [by_name.total()]
    assert matches_nothing(store, "--all", "--binary", "/spinner")


def test_options_are_anded(store):
    assert matches_nothing(store, "--run", 2, "--comm", "spinner")


def test_unlike_events_are_kept_apart(record, compile_program):
    store = record(compile_program("system_calls.c"), 50, options=["-e", "page-faults", "-e", "cpu-clock"])
    counts = {event["name"]: event["samples"] for event in store.list("events")}
    assert store.folded("--event", "page-faults").total() == counts["page-faults"]
    assert store.folded().total() == counts["cpu-clock"]
    assert "page-faults" in store.ctl("export", "--format", "folded").stderr
    assert {row["event"]: row["samples"] for row in store.list("hosts")} == counts
    assert "cpu-clock" in store.ctl("export", "--format", "folded", "--event", "cycles", check=False).stderr


def import_samples(store, *samples):
    """Adds a run with a sample for each (process, event)."""
    store.ctl("import", "-", input="".join(f"{comm} {i + 1} {100 + i}.000000: 1 {event}:\n\t1000 main (/app)\n\n"
                                           for i, (comm, event) in enumerate(samples)))


@pytest.mark.parametrize("command", [["top"], ["diff", "--base", "--run 1"], ["export", "--format", "folded"]])
def test_the_count_of_samples_is_of_the_event_that_is_shown(folder, command):
    store = Store(folder / "store")
    import_samples(store, *[("app", "cpu-clock")] * 3, *[("app", "page-faults")] * 40)

    assert set(re.findall(r": (\d+) samples", store.ctl(*command).stderr)) == {"3"}


def test_a_selection_that_matches_nothing_is_told_what_all_its_runs_hold(folder):
    def refusal(*selection):
        return store.ctl("top", "--comm", "absent", *selection, check=False).stderr

    store = Store(folder / "store")
    import_samples(store, ("first", "cycles"))
    import_samples(store, *[(f"last-{i}", "cpu-clock") for i in range(10)])

    assert "events: cpu-clock, cycles; processes: last-0, first, last-1" in refusal("--all")
    assert "events: cycles; processes: first\n" in refusal("--run", 1)
    assert "in 2 runs;" in refusal("--all")
    min(store.path.glob("*.db")).unlink()
    assert "in 1 run;" in refusal("--all")


def test_units_cgroups_and_labels_select_from_a_daemon(cgroup, compile_program, spawn, start_daemon):
    programs = [spawn(compile_program("spinner.c", name=name), 100, "wait", cgroup=cgroup.child(f"{name}.service"))
                for name in ("web", "db")]
    daemon = start_daemon("--cgroup", cgroup, "--frequency", 999, "--label", "host=alpha", "--label", "rack=7")
    for program in programs:
        program.finish()
    everything = daemon.folded()

    assert {"web.service", "db.service"} <= {row["name"] for row in daemon.list("units")}
    assert daemon.folded("--unit", "web") == daemon.folded("--unit", "web.service") == everything.of("web")
    assert daemon.folded("--cgroup", "*/d?.service") == everything.of("db")
    assert [row["name"] for row in daemon.list("hosts")] == ["alpha"]
    assert daemon.folded("--label", "host=alpha", "--label", "rack=7") == everything
    assert matches_nothing(daemon, "--label", "host=alpha", "--label", "rack=8")
