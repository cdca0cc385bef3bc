"""perfconvctl source, and the source files that the page is given."""

import json
import os
import shutil
import types

import pytest

from harness import PROGRAMS, Store, marked_line, public_folder, run
from harness.deployment import deploy
from harness.ui import Ui

TEXT = (PROGRAMS / "three_to_one.c").read_text()
LONG_AGO = (1e9, 1e9)


@pytest.fixture(scope="module")
def recorded():
    """A run of a program whose source is the tests' to change."""
    with public_folder() as folder:
        path = folder / "built/src/three_to_one.c"
        path.parent.mkdir(parents=True)
        path.write_text(TEXT)
        run("gcc", "-O2", "-g", "-D_GNU_SOURCE", "-I", PROGRAMS, path, "-o", folder / "program")
        store = Store(folder / "store").record(folder / "program", 300)
        yield types.SimpleNamespace(store=store, path=path, program=folder / "program")


def write(path, text=TEXT, times=LONG_AGO):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(errors="surrogateescape"))
    os.utime(path, times)
    return path


@pytest.fixture
def built(recorded):
    recorded.path.unlink(missing_ok=True)
    write(recorded.path)
    return recorded


def source(store, *arguments):
    return json.loads(store.ctl("source", "--json", *arguments).stdout)


def costs(file):
    return {line["line"]: line["total_samples"] for line in file["lines"] if line["total_samples"]}


def test_each_line_has_its_text_and_the_cost_of_what_it_calls(built):
    reply = source(built.store, "main")
    [file] = reply["files"]
    stacks, line = built.store.folded(), marked_line("three_to_one.c", "main calls light")

    assert (file["read_from"], file["warning"]) == (str(built.path), None)
    assert costs(file)[line] == stacks.through("main", "light").total() > 0
    assert sum(costs(file).values()) == reply["total_samples"] == stacks.through("main").total()
    assert [row["text"] for row in file["lines"]] == TEXT.splitlines()[file["line"] - 1:][:len(file["lines"])]
    [row] = [row for row in built.store.ctl("source", "main").stdout.splitlines() if "main calls light" in row]
    assert row.endswith(f"%  {line:4}  {TEXT.splitlines()[line - 1]}")


@pytest.mark.parametrize("replace", [lambda path: None, os.mkfifo, lambda path: path.symlink_to("/dev/zero")])
def test_without_the_text_there_are_lines_and_costs(built, replace):
    expected = costs(source(built.store, "inlined")["files"][0])
    built.path.unlink()
    replace(built.path)
    [file] = source(built.store, "inlined")["files"]
    result = built.store.ctl("source", "inlined")

    assert costs(file) == expected and file["read_from"] is None and "--source-dir" in result.stderr
    assert [int(row.split()[-1]) for row in result.stdout.partition("LINE\n")[2].splitlines()] == list(expected)


def test_the_longest_end_of_the_path_is_looked_for(built, folder):
    write(folder / "a/three_to_one.c", "wrong")
    copy = write(folder / "b/src/three_to_one.c")
    [file] = source(built.store, "main", "--source-dir", folder / "a", "--source-dir", folder / "b")["files"]
    assert (file["read_from"], file["warning"]) == (str(copy), None)
    assert "Not a directory" in built.store.ctl("source", "main", "--source-dir", copy, check=False).stderr


@pytest.mark.parametrize("text, times, reason", [
    (TEXT, None, "modified after the first sample"), (TEXT[:200], LONG_AGO, "ends before lines that ran"),
    ("\n" * 40 + TEXT, LONG_AGO, "name is not where it was declared"),
], ids=["touched", "cut", "shifted"])
def test_a_changed_file_gets_a_warning(built, text, times, reason):
    write(built.path, text, times)
    stderr = built.store.ctl("source", "light").stderr
    assert "may have changed" in stderr and reason in stderr


def test_a_file_that_is_newer_than_its_binary_gets_a_warning(built, cleanup):
    cleanup.callback(os.utime, built.program)
    os.utime(built.program, (1e8, 1e8))
    assert "newer than the binary" in built.store.ctl("source", "light").stderr


def test_any_bytes_in_a_file_are_shown_safely(built):
    write(built.path, "\tlight\0\033[2J\udcff\r\n" * 200)
    assert {row["text"] for row in source(built.store, "light")["files"][0]["lines"]} == {"        light?_[2J?"}


def test_a_script_has_lines_too(record, folder):
    store, script = record(*deploy(folder, cart=3, mail=1)), folder / "cart/jobs.py"
    [file] = source(store, "run (cart/jobs.py)")["files"]
    hottest = max(file["lines"], key=lambda line: line["total"])
    assert (hottest["line"], hottest["text"].strip(), file["warning"]) == (7, "sum(range(20000))", None)
    assert file["lines"][0]["text"] == "def run():"

    write(script, "\n" * 5 + script.read_text())
    assert "name is not where it was declared" in store.ctl("source", "run (cart/jobs.py)").stderr


def file_for_page(ui):
    [file] = json.loads(ui.request("/v1/source?function=main").body)["files"]
    assert costs(file) and any("text" in line for line in file["lines"]) == bool(file["read_from"])
    return file["read_from"]


def test_the_page_gets_no_text_unless_a_folder_is_given(built):
    with Ui(built.store) as ui:
        assert file_for_page(ui) is None
        assert ui.request("/v1/source?function=mian").status == 404


def test_the_page_gets_only_files_under_the_folders(built, folder):
    allowed, outside = folder / "code", write(folder / "code-secret/three_to_one.c")
    allowed.mkdir()
    with Ui(built.store, "--source-dir", allowed) as ui:
        assert file_for_page(ui) is None
        (allowed / "three_to_one.c").symlink_to(outside)
        (allowed / "src").symlink_to("../code-secret")
        assert file_for_page(ui) is None

        (allowed / "src").unlink()
        (allowed / "src").symlink_to(shutil.copytree(outside.parent, allowed / "release"))
        assert file_for_page(ui) == str(allowed / "release/three_to_one.c")


def test_a_recorded_path_cannot_lead_the_page_out_of_a_folder(folder):
    (folder / "code/deep").mkdir(parents=True)
    outside = write(folder / "secret.c")
    run("gcc", "-O2", "-g", "-D_GNU_SOURCE", "-I", PROGRAMS, folder / "code/deep/../../secret.c",
        "-o", folder / "program")
    store = Store(folder / "store").record(folder / "program", 100)

    assert source(store, "main")["files"][0]["read_from"] == str(outside)
    with Ui(store, "--source-dir", folder / "code") as ui:
        assert file_for_page(ui) is None
