"""How top, diff and the formats tell the functions of scripts apart."""

import json
import re
from collections import Counter

import pytest

from harness import public_folder
from harness.deployment import deploy
from harness.pprof import Profile
from harness.readers import heaptrack_backtraces
from harness.replay import sql
from harness.ui import FlameGraph

PYTHON_FRAME = 5


@pytest.fixture(scope="module")
def store(record):
    """Run 2 is run 1 in another folder. In run 3, in a third, mail's function costs three times as much."""
    with public_folder() as folder:
        runs = record(*deploy(folder / "blue"))
        runs.record(*deploy(folder / "green"))
        yield runs.record(*deploy(folder / "red", mail=9))


def by_package(rows):
    return {row["file"].split("/")[-2]: row for row in rows if row["name"] == "run"}


def test_top_has_a_row_for_each_file(store):
    rows = json.loads(store.ctl("top", "--json", "--limit", 0, "--run", 1).stdout)["rows"]
    runs = by_package(rows)

    assert {name: row["total"] for name, row in runs.items()} == pytest.approx({"cart": 0.45, "mail": 0.15}, rel=0.25)
    assert {(row["kind"], row["full_name"]) for row in runs.values()} == {("python", "run (jobs.py)")}
    assert {row["kind"] for row in rows} == {"python", "native", "kernel"}

    table = store.ctl("top", "--limit", 0, "--run", 1).stdout
    assert " <module> (main.py)\n" in table and re.search(r" run \(/.*/blue/mail/jobs\.py\)\n", table)


def compare(store, run):
    result = store.ctl("diff", "--json", "--limit", 0, "--base", "--run 1", "--run", run, "--fail-above", 50,
                       check=False)
    return json.loads(result.stdout)["rows"], result.stderr


def test_a_moved_folder_is_no_change(store):
    rows, _ = compare(store, 2)
    runs = [row["total"] for row in rows if row["name"] == "run"]

    assert len(runs) == 2 and all(run["verdict"] in ("noise", "drift") and run["base"] > 0 for run in runs)


def test_the_function_that_got_slower_comes_first_though_its_cost_is_in_native_code(store):
    rows, complaint = compare(store, 3)

    assert by_package(rows[:1])["mail"]["own_rise"] == pytest.approx(0.3, rel=0.3)
    assert by_package(rows)["cart"]["total"]["verdict"] in ("noise", "drift")
    assert re.search(r"rose by more than 50%: run \(/.*/red/mail/jobs\.py\)", complaint) and "cart/" not in complaint


def test_a_differential_flame_graph_judges_each_on_its_own(store):
    data = FlameGraph.from_page(store.ctl("diff", "--format", "flamegraph", "--base", "--run 1", "--run", 3, "--per",
                                          "run", text=False).stdout).data
    frames = zip(data["frames"][::2], data["frames"][1::2], data["verdicts"][1::2])

    assert sorted((data["strings"][name], kind, verdict == 2) for name, kind, verdict in frames
                  if data["strings"][name].startswith("run (")) == [("run (cart/jobs.py)", PYTHON_FRAME, False),
                                                                    ("run (mail/jobs.py)", PYTHON_FRAME, True)]


def test_a_flame_graph_has_a_box_for_each_file_with_the_folders_that_differ(store):
    def costs(*selection):
        totals = Counter()
        for stack, cost in FlameGraph.from_page(store.export("flamegraph", *selection)).costs.items():
            totals.update({name: cost / 1e9 for name in stack if name.endswith(("jobs.py)", "main.py)"))})
        return totals

    rows = by_package(json.loads(store.ctl("top", "--json", "--limit", 0, "--run", 1).stdout)["rows"])
    first = costs("--run", 1)
    assert {name: first[f"run ({name}/jobs.py)"] for name in rows} == pytest.approx(
        {name: row["total"] for name, row in rows.items()}, rel=0.001)
    assert "<module> (main.py)" in first
    assert {"run (blue/mail/jobs.py)", "run (red/mail/jobs.py)", "<module> (red/main.py)"} <= set(costs("--all"))


def test_formats_have_the_file_in_the_name_or_beside_it(store, folder):
    def count(stacks, name):
        return sum(samples for stack, samples in stacks.items() if name in stack)

    expected = count(store.folded(), "run (jobs.py)")
    assert expected > 500
    assert count(Profile(store.export("pprof")).stacks(), "run") == expected
    assert sum(cost for stack, cost in FlameGraph.from_page(store.export("flamegraph")).costs.items()
               if any(name.startswith("run (") for name in stack)) == pytest.approx(expected * 1e9 / 999, rel=0.001)

    backtraces = heaptrack_backtraces(store.export_to(folder / "heaptrack", "heaptrack"))
    assert sum(calls for frames, calls in backtraces.items() if "run (jobs.py)" in next(zip(*frames))) == expected

    database = store.export_to(folder / "profile.db", "sqlite")
    totals = sql(database, "SELECT total FROM top_functions WHERE function = 'run' AND kind = 'python'")
    assert len(totals) == 2 and sum(total for total, in totals) == expected
    assert sql(database, "SELECT sum(count) FROM samples JOIN stacks ON stacks.id = frame "
                         "WHERE instr(text, ';run (jobs.py)')") == [(expected,)]
