"""perfconvctl calls, on stacks whose costs are known."""

import json

import pytest

from harness import public_folder, run
from harness.deployment import deploy
from harness.script import import_stacks

STACKS = {
    "main parse value": 1,
    "main parse value value number": 2,
    "main parse value list value list value number": 4,
    "main load value libc:malloc": 8,
    "main Cart::total(int) Cart::total(long)": 16,
    "main Cart::clear() libc:free": 32,
    "/opt/other:main libc:free ?": 64,
}


@pytest.fixture(scope="module")
def store():
    with public_folder() as folder:
        yield import_stacks(folder / "store", STACKS)


def calls(store, *arguments):
    return json.loads(store.ctl("calls", "--json", *arguments).stdout)


def samples(rows):
    return [(row["name"], row["samples"]) for row in rows]


def test_a_recursion_counts_once_for_each_caller_and_callee(store):
    reply = calls(store, "value")
    assert (reply["self"], reply["total"], reply["cost"]) == (0.001, 0.015, 0.127)
    assert (reply["kind"], reply["function_kind"], reply["callers"][0]["kind"]) == ("cpu", "native", "native")
    assert samples(reply["callers"]) == [("load", 8), ("parse", 7), ("list", 4)]
    assert samples(reply["callees"]) == [("malloc", 8), ("number", 6), ("list", 4)]
    assert [row["cost"] for row in reply["callees"]] == [0.008, 0.006, 0.004]


def test_the_table_has_shares_of_the_function(store):
    table = store.ctl("calls", "value", "--without", "list", "--limit", 1).stdout
    lines = [line.split() for line in table.splitlines()]
    assert lines[1][:4] == ["value:", "11.0", "ms", "(8.9%"]
    assert [line[2:] for line in lines[2:] if "%" in "".join(line)] == [
        ["72.7%", "app", "load"], ["72.7%", "libc.so.6", "malloc"], ["9.1%", "app", "[self]"]]
    assert sum(line[:2] == ["1", "more;"] for line in lines) == 2


@pytest.mark.parametrize("text, name, total", [
    ("Cart::total(long)", "Cart::total(long)", 16), ("Cart::clear", "Cart::clear()", 32),
    ("clear", "Cart::clear()", 32), ("*all*", "malloc", 8), ("main", "main", 127), ("main (other)", "main", 64),
    ("main (/opt/app)", "main", 63),
])
def test_a_function_can_be_named_in_several_ways(store, text, name, total):
    reply = calls(store, text)
    assert (reply["name"], reply["total_samples"]) == (name, total)


def test_namesakes_in_two_binaries_are_taken_together_with_a_note(store):
    assert "2 binaries have a function of this name" in store.ctl("calls", "main").stderr


def test_every_neighbour_can_be_asked_for_in_turn(store):
    reply = calls(store, "free")
    assert len(reply["callers"]) == 2 and len(reply["callees"]) == 1
    for row in reply["callers"] + reply["callees"]:
        assert calls(store, row["function"])["name"] == row["name"]


@pytest.mark.parametrize("arguments, status, message", [
    (["Cart::total"], 2, "ambiguous; give one of these, the costliest first: 'Cart::total(int)', 'Cart::total(long)'"),
    (["Cart::*"], 2, ": 'Cart::clear', 'Cart::total(int)', 'Cart::total(long)'\n"),
    (["prase"], 1, "did you mean 'parse'?"), (["Claer"], 1, "did you mean 'Cart::clear'?"),
    (["allo"], 1, "did you mean 'malloc'?"), (["x" * 5000], 1, "top lists the functions"),
    (["malloc", "--frames", "app"], 1, "with --frames app: no stack"), ([], 2, "say which function"),
])
def test_a_name_that_means_several_functions_or_none_gets_help(store, arguments, status, message):
    result = store.ctl("calls", *arguments, check=False)
    assert (result.returncode, result.stdout) == (status, "") and message in result.stderr


def test_static_namesakes_can_be_told_apart_by_their_files(record, folder):
    for name in "ab":
        (folder / f"{name}.c").write_text("static void spin(void) { for (volatile int i = 0; i < 2e7; i++); }\n"
                                          f"void {name}(void) {{ spin(); }}\n")
    (folder / "main.c").write_text("void a(void), b(void);\nint main(void) { a(); b(); }\n")
    run("gcc", "-g", *folder.glob("*.c"), "-o", folder / "program")
    store = record(folder / "program")

    assert "2 files have a function of this name" in store.ctl("calls", "spin").stderr
    for name in "ab":
        expected = store.folded().through(name, "spin").total()
        assert samples(calls(store, f"spin ({name}.c)")["callers"]) == [(name, expected)]


def test_the_instances_of_a_template_are_one_function(record, folder):
    (folder / "two.cc").write_text("template <class T> void spin() { for (volatile T i = 0; i < 2e7; i = i + 1); }\n"
                                   "int main() { spin<int>(); spin<long>(); }\n")
    run("g++", "-g", folder / "two.cc", "-o", folder / "program")
    store = record(folder / "program")
    totals = [calls(store, name)["total_samples"] for name in ("spin", "void spin<int>()", "void spin<long>()")]

    assert totals[0] == totals[1] + totals[2] and "2 instances of spin" in store.ctl("calls", "spin").stderr


def test_the_functions_of_scripts_go_by_their_files(record, folder):
    store = record(*deploy(folder, cart=3, mail=1))
    message = store.ctl("calls", "run", check=False).stderr
    assert f"'run ({folder}/cart/jobs.py)', 'run ({folder}/mail/jobs.py)'" in message

    callees = calls(store, "<module> (main.py)", "--frames", "app")["callees"]
    for package, callee in zip(["cart", "mail"], callees):
        reply = calls(store, f"run ({package}/jobs.py)", "--frames", "app")
        assert (reply["function"], reply["total"]) == (callee["function"], callee["cost"])
        assert [row["full_name"] for row in reply["callers"]] == ["<module> (main.py)"]
