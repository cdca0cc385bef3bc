"""perfconvctl diff, on real runs and on windows of a replayed host."""

import json
import os
import re

import pytest

from harness import Store, public_folder
from harness.replay import replay
from harness.ui import FlameGraph

# The workload takes turns among its functions every millisecond or so, so a busy machine slows them alike. At
# this rate each turn is sampled several times, which leaves far less noise than diff allows for, and puts the
# regression well beyond its threshold.
ROUNDS, FREQUENCY = 700, 4999


def diff(source, base, *options):
    return json.loads(source.ctl("diff", "--json", "--limit", 0, "--base", base, *options).stdout)


def flagged(reply):
    return {row["name"]: row[cost]["verdict"] for row in reply["rows"] for cost in ("self", "total")
            if row[cost]["verdict"] in ("higher", "lower")}


@pytest.fixture(scope="module")
def runs(record, compile_program):
    """1 and 2 are of one build, 3 is of another with a 20% regression, and 4 is a quarter as long as 1."""
    old = compile_program("pipeline.c", name="pipeline-1.0")
    new = compile_program("pipeline.c", "-DCHECKSUM_PERCENT=120", name="renamed-2.0")
    options = ["-F", FREQUENCY]
    store = record(old, ROUNDS, options=options)
    for program, rounds in (old, ROUNDS), (new, ROUNDS), (old, ROUNDS // 4):
        store.record(program, rounds, options=options)
    return store


def test_runs_are_compared_by_function_and_only_a_regression_fails_the_gate(runs, folder):
    """One test, so that parallel workers do not each record the runs."""
    def gate(percent, *options):
        return runs.ctl("diff", "--base", "--run 1", "--fail-above", percent, *options, check=False)

    reply = diff(runs, "--run 1", "--run", 3)
    first = reply["rows"][0]
    assert (reply["per"], first["name"], first["binary"]) == ("work", "checksum", "renamed-2.0")
    assert first["self"]["percent"] == pytest.approx(20, abs=6)
    assert flagged(reply) == {"checksum": "higher"}
    assert flagged(diff(runs, "--run 3", "--run", 2)) == {"checksum": "lower"}

    failed = gate(10, "--run", 3)
    assert failed.returncode == 1 and "rose by more than 10%: checksum" in failed.stderr
    assert re.search(r"FUNCTION\n.* \+\d\d\.\d% \* .*checksum\n", failed.stdout)
    assert gate(40, "--run", 3).returncode == 0
    assert gate(10, "--run", 3, "--format", "flamegraph", "-o", folder / "diff.html").returncode == 1
    scales = re.findall(r'"scale":([\d.]+)', (folder / "diff.html").read_text())
    assert [float(scale) for scale in scales] == pytest.approx([1, reply["scale"]])

    assert flagged(diff(runs, "--run 1", "--run", 2)) == {}
    assert gate(0, "--run", 2).returncode == 0

    assert flagged(diff(runs, "--run 1", "--run", 4)) == {}
    assert flagged(diff(runs, "--run 4", "--run", 1, "--per", "run"))["parse"] == "higher"


def imported(folder, *profiles):
    """A store with a run for each {function: samples}, at a sample a millisecond."""
    store = Store(folder / "store")
    for profile in profiles:
        names = [name for name, count in profile.items() for _ in range(count)]
        store.ctl("import", "-", input="".join(
            f"app 1 {100 + i / 1000:.6f}: 1000000 cpu-clock:\n\t1000 {name} (/app)\n\t2000 main (/app)\n\n"
            for i, name in enumerate(names)))
    return store


def test_a_slower_machine_is_drift_and_does_not_hide_a_regression(folder):
    store = imported(folder, {"a": 4000, "b": 3000, "c": 3000}, {"a": 5200, "b": 3900, "c": 3900},
                     {"a": 3200, "b": 2880, "c": 2400})
    slower = diff(store, "--run 1", "--run", 2, "--per", "run")
    assert {row["total"]["verdict"] for row in slower["rows"]} == {"drift"}
    assert len(flagged(diff(store, "--run 1", "--run", 2, "--per", "run", "--drift", 0))) == 4

    faster = diff(store, "--run 1", "--run", 3)
    assert flagged(faster) == {"b": "higher"}
    assert (faster["scale"], faster["rows"][0]["self"]["percent"]) == pytest.approx((0.8, 20))


@pytest.mark.parametrize("options, verdict", [((), 1), (("--drift", 0), 2)], ids=["drift", "higher"])
def test_a_flame_graph_allows_for_the_drift_that_is_given(folder, options, verdict):
    store = imported(folder, {"a": 4000, "b": 3000}, {"a": 5200, "b": 3900})
    page = store.ctl("diff", "--base", "--run 1", "--run", 2, "--per", "run", "--format", "flamegraph", *options,
                     text=False).stdout
    assert max(FlameGraph.from_page(page).data["verdicts"]) == verdict


def test_a_regression_of_the_largest_function_is_not_taken_for_a_gain_of_the_others(folder):
    store = imported(folder, {"large": 16000, "small": 4000}, {"large": 19200, "small": 4000})
    assert flagged(diff(store, "--run 1", "--run", 2)) == {"large": "higher"}


@pytest.mark.parametrize("factor, verdict, status", [(1.5, "higher", 1), (0.5, "lower", 0)])
def test_a_change_of_most_functions_is_not_taken_for_the_opposite_in_the_others(folder, factor, verdict, status):
    store = imported(folder, dict.fromkeys("abcde", 2000), {**dict.fromkeys("abc", int(2000 * factor)), "d": 2000,
                                                            "e": 2000})
    assert flagged(diff(store, "--run 1", "--run", 2)) == dict.fromkeys("abc", verdict)
    assert store.ctl("diff", "--base", "--run 1", "--run", 2, "--fail-above", 10, check=False).returncode == status


def test_a_few_stray_samples_do_not_tip_the_common_factor(folder):
    store = imported(folder, {"large": 8000, "small": 2000, "stray": 17}, {"large": 12000, "small": 2000, "stray": 51})
    assert flagged(diff(store, "--run 1", "--run", 2))["large"] == "higher"


def test_a_gate_that_passes_warns_if_everything_rose(folder):
    store = imported(folder, {"a": 2000, "b": 2000}, {"a": 2600, "b": 2600})
    gate = ["diff", "--base", "--run 1", "--run", 2, "--fail-above", 10]
    assert "all rose by 30%" in store.ctl(*gate).stderr
    assert store.ctl(*gate, "--per", "run", "--drift", 0, check=False).returncode == 1


@pytest.mark.parametrize("before, after", [(50, 107), (2000, 2600)])
def test_a_filter_does_not_turn_a_change_into_drift(folder, before, after):
    def samples(comm, function, count):
        return [f"{comm} {len(comm)} {100 + 10 * i / count:.6f}: 1000000 cpu-clock:\n\t1000 {function} (/{comm})\n\n"
                for i in range(count)]

    def add_run(changed, others):
        text = samples("web", "render", changed) + samples("database", "query", others)
        store.ctl("import", "-", input="".join(sorted(text, key=lambda sample: float(sample.split()[2][:-1]))))

    def verdict(run, *only):
        reply = diff(store, " ".join(["--run 1", *only]), "--run", run, "--per", "second", *only)
        return next(row["self"]["verdict"] for row in reply["rows"] if row["name"] == "render")

    store = Store(folder / "store")
    add_run(before, 8000)
    add_run(after, 8000)
    add_run(after, 8000 * after // before)
    assert verdict(2) == verdict(2, "--comm", "web") == "higher"
    assert verdict(3) == verdict(3, "--comm", "web") == "drift", "everything rose alike"


def test_a_label_lasts_only_as_long_as_the_daemon_had_it(folder):
    for host, start, minutes in ("old", "00:00", 20), ("new", "00:20", 2):
        store = replay(folder / "store", "--host", host, "--start", f"2026-01-01T{start}:00Z", "--duration",
                       f"{minutes}m", "--tick", "1m", "--cpus", 2, "--frequency", 10)
    reply = diff(store, "--label host=old --all", "--label", "host=new", "--all")
    assert (reply["per"], reply["scale"]) == ("second", pytest.approx(0.1, rel=0.01))
    assert flagged(reply) == {}


@pytest.fixture(scope="module")
def host():
    """Four busy cores for 40 minutes from midnight, and four more in planted_spike from 00:30 to 00:35."""
    with public_folder() as folder:
        yield replay(folder / "store", "--start", "2026-01-01T00:00:00Z", "--duration", "40m", "--tick", "1m",
                     "--cpus", 4, "--frequency", 10, "--spike-at", "30m", "--spike-for", "5m")


def window(since, until):
    return ["--since", f"2026-01-01T00:{since:02}:00Z", "--until", f"2026-01-01T00:{until:02}:00Z"]


def test_windows_of_different_lengths_are_compared_per_second(host):
    reply = diff(host, " ".join(window(1, 21)), *window(22, 27))
    assert (reply["per"], reply["scale"]) == ("second", pytest.approx(0.25))
    assert flagged(reply) == {}
    text = host.ctl("diff", "--base", " ".join(window(1, 21)), *window(22, 27), "--fail-above", 0).stdout
    assert "per second" in text and "No function changed significantly" in text


def test_a_new_function_comes_first_and_the_others_keep_their_cost(host):
    reply = diff(host, " ".join(window(1, 21)), *window(30, 35))
    first = reply["rows"][0]
    assert (first["name"], first["self"]["base"], first["self"]["percent"]) == ("planted_spike", 0, None)
    assert first["self"]["change"] == pytest.approx(4 * 300, rel=0.01)
    assert [row["name"] for row in reply["rows"] if row["self"]["verdict"] != "noise"] == ["planted_spike"]


def test_the_base_is_quoted_like_a_command_line_and_read_in_the_clients_zone(host):
    base = """--since '2026-01-01 02:01' --until="2026-01-01 02:03" --comm service\\-0"""
    result = host.ctl("diff", "--json", "--base", base, env={**os.environ, "TZ": "XXX-2"})
    reply = json.loads(result.stdout)["base"]
    assert (reply["since"][:19], reply["duration"]) == ("2026-01-01T00:01:00", 120)
    [event] = host.list("events", *window(1, 3), "--comm", "service-0")
    assert reply["samples"] == event["samples"]


def test_mistakes_are_named(host):
    for options, status, words in [
        ([], 2, "--base"),
        (["--base", "1"], 2, "options of a selection"),
        (["--base", "--since 'x"], 2, "never closed"),
        (["--base", "--store other"], 2, "one source"),
        (["--base", "--run x"], 2, "in the base"),
        (["--base", "--comm nobody"], 1, "in the base: no samples match"),
        (["--base", "--all", "--fail-above", "-1"], 2, "percentage"),
        (["--base", "--all", "--per", "day"], 2, "second, run or work"),
        (["--base", "--all", "--format", "pprof"], 2, "flamegraph"),
    ]:
        result = host.ctl("diff", *options, check=False)
        assert (result.returncode, result.stdout) == (status, "") and words in result.stderr, options
