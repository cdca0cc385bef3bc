"""--through, --without and --frames app."""

import json

import pytest

from harness import marked_line, public_folder
from harness.deployment import deploy
from harness.script import import_stacks

STACKS = {
    "? main serve parse": 1,
    "_start libc:__libc_start_main main serve parse libc:malloc": 2,
    "_start libc:__libc_start_main main serve read@plt libc:read kernel:sys_read": 4,
    "_start libc:__libc_start_main main libc:qsort compare": 8,
    "libc:start_thread libc:futex_wait kernel:schedule": 16,
}


@pytest.fixture(scope="module")
def store():
    with public_folder() as folder:
        yield import_stacks(folder / "store", STACKS)


def top(source, *options):
    return json.loads(source.ctl("top", "--json", "--limit", 0, *options).stdout)


@pytest.mark.parametrize("selection, samples", [
    ("--through serve", 7), ("--through pars?", 3), ("--through serve --through malloc", 2),
    ("--without serve", 24), ("--without serve --without sched*", 8), ("--through main --without parse", 12),
    ("--through app+0x*", 1), ("--through serve --binary libc*", 2), ("--through malloc --frames app", 2),
])
def test_stacks_are_taken_by_the_functions_that_they_hold(store, selection, samples):
    assert store.folded(*selection.split()).total() == samples
    assert top(store, *selection.split())["samples"] == samples
    assert top(store, "--by", "process", *selection.split())["rows"][0]["self_samples"] == samples


def test_a_part_of_a_name_matches_nothing_and_too_many_globs_are_refused(store):
    assert "no samples match" in store.ctl("top", "--through", "serv", check=False).stderr
    assert top(store, *["--through=m*n"] * 30)["samples"] == 15
    assert "at most 30 times" in store.ctl("top", *["--through=main"] * 31, check=False).stderr
    assert "all" in store.ctl("top", "--frames", "mine", check=False).stderr


def test_app_frames_take_the_cost_of_those_that_are_left_out(store):
    assert store.folded("--frames", "all") == store.folded()
    assert store.folded("--frames", "app", "--without", "app+0x*") == {
        ("app", "main", "serve", "parse"): 2, ("app", "main", "serve"): 4, ("app", "main", "compare"): 8,
        ("app", "schedule_[k]"): 16}


def test_a_base_is_shown_with_the_same_frames(store):
    rows = json.loads(store.ctl("diff", "--json", "--base", "--run 1", "--frames", "app").stdout)["rows"]
    assert rows and all(row["self"]["change"] == 0 for row in rows)


def test_formats_of_instructions_refuse_app_frames(store):
    for name in "bolt", "heatmap", "turbolizer":
        assert "leave out --frames" in store.ctl("export", "--format", name, "--frames", "app", check=False).stderr


def test_library_code_that_is_inlined_into_a_program_is_left_out(record, compile_program):
    store = record(compile_program("sorter.cc", "-D_FORTIFY_SOURCE=2"), 300)
    whole, app = store.folded("--through", "main"), store.folded("--through", "main", "--frames", "app")

    assert app.total() == whole.total() and any("std::" in frame for stack in whole for frame in stack)
    stacks = {tuple(frame.split("(")[0] for frame in stack[1:]) for stack in app}
    assert {frame for stack in stacks for frame in stack} <= {
        "main", "sort_numbers", "order::operator", "is_less", "read_zeros", "thread_milliseconds", "workload_begin"}
    assert {stack for stack in stacks if "is_less" in stack} == {("main", "sort_numbers", "order::operator", "is_less")}
    lines = top(store, "--by", "line", "--frames", "app", "--through", "std::sort", "--without", "order::*")["rows"]
    assert (lines[0]["name"].split("(")[0], lines[0]["line"]) == ("sort_numbers", marked_line("sorter.cc", "sort"))


def test_a_script_keeps_its_own_functions(record, folder):
    store = record(*deploy(folder, cart=3, mail=1))
    stacks = store.folded("--through", "run (jobs.py)", "--frames", "app")

    assert stacks == {("python3", "<module> (main.py)", "run (jobs.py)"): store.folded("--through", "run").total()}


def test_a_glob_with_a_slash_tells_namesakes_apart_by_their_paths(record, folder):
    store = record(*deploy(folder, cart=4, mail=1))
    cart, mail = (store.folded("--through", f"run ({path})").total()
                  for path in (folder / "cart/jobs.py", "*/mail/jobs.py"))

    assert cart > mail > 0 and cart + mail == store.folded("--through", "run (jobs.py)").total()
    assert store.folded("--without", "run*cart*") == store.folded()
