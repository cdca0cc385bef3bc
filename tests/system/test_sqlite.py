"""The sqlite format, read back by the sqlite3 shell."""

import json
import os

import pytest

from harness import Stacks, marked_line, public_folder, require, run


@pytest.fixture(scope="module")
def store(compile_program, record):
    return record(compile_program("three_to_one.c", name="it's; --"), 300,
                  options=["-e", "cpu-clock", "-e", "task-clock"])


@pytest.fixture(scope="module")
def query(store):
    with public_folder() as folder:
        path = store.export_to(folder / "profile.db", "sqlite")
        yield lambda sql: [tuple(row.values()) for row in json.loads(
            run(require("sqlite3"), "-readonly", "-json", path, sql).stdout or "[]")]


def test_the_database_is_sound(query):
    assert query("PRAGMA integrity_check") == [("ok",)]
    assert query("PRAGMA foreign_key_check") == []


@pytest.mark.parametrize("event", ["cpu-clock", "task-clock"])
def test_stacks_are_those_of_the_folded_format(store, query, event):
    rows = query("SELECT thread, text, count FROM sample_details JOIN stacks ON stacks.id = frame "
                 f"WHERE event = '{event}'")
    folded = store.export("folded", "--event", event).decode().replace("_[k]", "")
    assert "it's; --" in {thread for thread, _, _ in rows}
    assert Stacks.parse("".join(f"{thread.replace(';', '_')};{text} {count}\n"
                                for thread, text, count in rows)) == Stacks.parse(folded)


def test_top_functions_has_self_and_total(store, query):
    stacks = store.folded("--event", "cpu-clock")
    for name in ("main", "heavy", "inlined", "light"):
        assert query(f"SELECT self, total FROM top_functions WHERE event = 'cpu-clock' AND function = '{name}'") == [
            (stacks.where(lambda stack: stack[-1] == name).total(), stacks.through(name).total())]


def test_frames_have_lines_and_inlining(query):
    line = marked_line("three_to_one.c", "inlined")
    assert query("SELECT function, line FROM top_lines LIMIT 1") == [("inlined", line)]
    assert query("SELECT function, line, inlined FROM stack_frames WHERE depth < 3 AND stack = "
                 "(SELECT frame FROM samples GROUP BY 1 ORDER BY sum(count) DESC) ORDER BY depth") == [
        ("inlined", line, 1), ("heavy", marked_line("three_to_one.c", "heavy"), 0),
        ("main", marked_line("three_to_one.c", "main calls heavy"), 0)]


def test_it_repeats_and_leaves_no_temporary_file(store, folder):
    again = store.ctl("export", "--format", "sqlite", text=False, env={**os.environ, "TMPDIR": str(folder)})
    assert again.stdout == store.export("sqlite") and list(folder.iterdir()) == []


def test_a_missing_temporary_folder_is_named(store, folder):
    result = store.ctl("export", "--format", "sqlite", check=False, env={**os.environ, "TMPDIR": f"{folder}/gone"})
    assert result.returncode == 1 and f"{folder}/gone" in result.stderr
