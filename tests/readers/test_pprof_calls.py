"""calls and the stack filters agree with `go tool pprof` on a real compile."""

import json
import re
import types
from collections import Counter
from urllib.parse import quote

import pytest

from harness import public_folder, require, run
from harness.ui import Ui
from harness.workloads import gxx


def pprof(path, *options):
    return run(require("go"), "tool", "pprof", "-symbolize=none", "-sample_index=samples", "-nodefraction=0",
               "-edgefraction=0", *options, path).stdout


def peek(path, *options):
    """For each function's name: its self and total samples, its callers and its callees."""
    functions = {}
    for block in re.split(r"^-+\+-+\n", pprof(path, "-peek=.", *options), flags=re.MULTILINE)[2:-1]:
        sides, side = (Counter(), Counter()), 0
        for line in block.splitlines():
            numbers, _, name = line.partition("| ")
            numbers, name = numbers.split(), name.strip().removesuffix(" (inline)")
            if len(numbers) == 2:
                sides[side][name] += int(numbers[0])
            else:
                assert name not in functions
                functions[name], side = (int(numbers[0]), int(numbers[3]), *sides), 1
    return functions


@pytest.fixture(scope="module")
def compiled(record):
    with public_folder() as folder:
        store = record(*gxx(folder))
        with Ui(store) as ui:
            yield types.SimpleNamespace(ui=ui, store=store, profile=store.export_to(folder / "cpu.pprof", "pprof"))


def calls(compiled, name):
    reply = json.loads(compiled.ui.request(f"/v1/calls?function={quote(name)}").body)
    return (reply["self_samples"], reply["total_samples"],
            *({row["name"]: row["samples"] for row in reply[side]} for side in ("callers", "callees")))


def costliest(functions, count):
    return sorted(functions, key=lambda name: -functions[name][1])[:count]


def test_calls_agrees_with_peek(compiled):
    functions = peek(compiled.profile)
    names = costliest(functions, 200) + list(functions)[::25]
    recursive = [name for name in names if functions[name][2].total() > functions[name][1]]

    assert len(functions) > 500 and len(recursive) >= 5
    assert {name: calls(compiled, name) for name in names} == {name: functions[name] for name in names}


@pytest.mark.parametrize("glob, expression", [
    ("instantiate_decl", r"^instantiate_decl\("), ("*gimplify_*", "gimplify_"),
    ("execute_one_pass", r"^execute_one_pass\("),
])
@pytest.mark.parametrize("ours, theirs", [("--through", "-focus"), ("--without", "-ignore")])
def test_stack_filters_agree_with_focus_and_ignore(compiled, ours, theirs, glob, expression):
    functions = peek(compiled.profile, f"{theirs}={expression}")
    expected = Counter({name: costs[0] for name, costs in functions.items()})
    found = Counter()
    for row in json.loads(compiled.store.ctl("top", "--json", "--limit", 0, ours, glob).stdout)["rows"]:
        found[row["name"]] += row["self_samples"]

    assert dict(found) == dict(expected) and 0 < found.total() < compiled.store.folded().total()
