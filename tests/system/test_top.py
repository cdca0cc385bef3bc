"""perfconvctl top: its figures, and what it does to a terminal."""

import json
import os
import re
import shutil
import subprocess

import pytest

from harness import BUILD, marked_line, public_folder, run, wait_until
from harness.terminal import STYLE, cells, on_terminal

HOSTILE = "</script><img onerror=alert(1)>\x1b[2J\x1b]0;title\x07\u009b31m"
SHOWN = "</script><img onerror=alert(1)>_[2J_]0;title_"
WIDE = "漢字" * 40


def top(source, *options):
    return json.loads(source.ctl("top", "--json", *options).stdout)


def by_name(reply):
    return {row["name"]: row for row in reply["rows"]}


@pytest.fixture(scope="module")
def three_to_one(record, compile_program):
    return record(compile_program("three_to_one.c"), 800)


@pytest.fixture(scope="module")
def renamed(record, compile_program):
    """Two runs of pipeline.c, with a hostile name for itself and for parse, and a wide one for checksum."""
    with public_folder() as folder:
        program = shutil.copy(compile_program("pipeline.c", "-g0"), folder / "\x1b[2J<img>")
        run("objcopy", f"--redefine-sym=parse={HOSTILE.replace('=', '#')}", f"--redefine-sym=checksum={WIDE}", program)
        with open(program, "r+b") as file:  # objcopy cannot be given a name with an equals sign
            contents = file.read().replace(b"onerror#", b"onerror=")
            file.seek(0)
            file.write(contents)
        return record(program, 60).record(program, 60)


def test_costs_are_cpu_seconds_and_inlined_functions_are_frames(three_to_one):
    reply = top(three_to_one)
    rows = by_name(reply)
    assert (reply["unit"], reply["kind"]) == ("seconds", "cpu")
    assert reply["cost"] == pytest.approx(0.8, rel=0.25)
    assert [row["name"] for row in reply["rows"][:2]] == ["inlined", "light"]
    assert rows["inlined"]["self"] / reply["cost"] == pytest.approx(0.75, abs=0.12)
    assert rows["heavy"]["self"] < 0.05 and rows["heavy"]["total"] >= rows["inlined"]["total"]
    assert rows["light"]["self_cores"] == pytest.approx(rows["light"]["self"] / reply["duration"])
    assert 0 < reply["cores"] < 1.1


def test_every_grouping_adds_up_to_the_whole(three_to_one):
    [event] = three_to_one.list("events")
    for grouping in "function", "line", "binary", "process", "unit", "host":
        reply = top(three_to_one, "--by", grouping, "--limit", 0)
        assert len(reply["rows"]) == reply["row_count"]
        assert sum(row["self_samples"] for row in reply["rows"]) == event["samples"]
        assert sum(row["self"] for row in reply["rows"]) == pytest.approx(event["weight"] / 1e9)
        assert all(row["self"] <= row["total"] <= reply["cost"] for row in reply["rows"])


def test_lines_are_those_of_the_source(three_to_one):
    rows = top(three_to_one, "--by", "line")["rows"]
    assert (rows[0]["name"], rows[0]["line"]) == ("inlined", marked_line("three_to_one.c", "inlined"))
    calls = {row["line"]: row["total"] for row in rows if row["name"] == "main"}
    assert calls[marked_line("three_to_one.c", "main calls heavy")] >= rows[0]["self"]
    assert f"three_to_one.c:{rows[0]['line']} in inlined" in three_to_one.ctl("top", "--by", "line").stdout


def test_recursion_counts_once(record, compile_program):
    store = record(compile_program("pipeline.c"), 60)
    lines = [line.rsplit(" ", 1) for line in store.export("folded").decode().splitlines()]
    assert any(stack.count(";descend") == 6 for stack, _ in lines)
    expected = sum(int(count) for stack, count in lines if ";descend" in stack)
    assert by_name(top(store, "--limit", 0))["descend"]["total_samples"] == expected


def test_heap_costs_are_the_bytes_still_live(record):
    script = "import os; kept = [bytes(1 << 20) for _ in range(40)]; del kept[10:]; os._exit(0)"
    store = record("/usr/bin/python3", "-I", "-c", script, options=["--heap", "--heap-interval", "4096"])
    reply = top(store, "--event", "heap")
    assert reply["unit"] == "bytes" and "cores" not in reply
    assert reply["rows"][0]["self"] == pytest.approx(10 << 20, rel=0.1)
    assert "MiB live at the end" in store.ctl("top", "--event", "heap").stdout


def test_limit_and_sort_choose_the_rows(three_to_one):
    rows = top(three_to_one, "--sort", "total", "--limit", 3)["rows"]
    assert len(rows) == 3 and all(row["total"] > 5 * row["self"] for row in rows)


def test_mistakes_are_named(three_to_one):
    for options, words in (["--by", "colour"], "function, line"), (["--limit", "few"], "a number"):
        for more in [], ["--follow"]:
            result = three_to_one.ctl("top", *options, *more, check=False)
            assert (result.returncode, result.stdout) == (2, "") and words in result.stderr


@pytest.mark.parametrize("command", [["top"], ["top", "--by", "process"], ["diff", "--base", "--run 1"]], ids=" ".join)
def test_hostile_names_are_text_in_a_pipe_in_json_and_on_a_terminal(renamed, command):
    expected = "_[2J<img>" if "process" in command else SHOWN
    result = renamed.ctl(*command)
    assert expected in result.stdout
    assert not re.search(r"[^\S \n]|[\x00-\x09\x0b-\x1f\x7f-\x9f]", result.stdout + result.stderr)

    reply = json.loads(renamed.ctl(*command, "--json").stdout)
    assert any(row["name"].startswith(expected) for row in reply["rows"])
    with on_terminal(renamed, *command, columns=200, rows=100) as terminal:
        text = STYLE.sub("", terminal.read())
    assert expected in text and not re.search("[\x1b\x07\x9b]", text)


@pytest.mark.parametrize("command", [["top"], ["diff", "--base", "--run 1"]], ids=" ".join)
def test_tables_fit_the_terminal_and_are_whole_in_a_pipe(renamed, command):
    assert WIDE in renamed.ctl(*command).stdout
    for columns in 9, 40, 41, 80:
        with on_terminal(renamed, *command, "--limit", 0, columns=columns) as terminal:
            text = terminal.read()
        assert max(map(cells, text.splitlines())) <= columns
        assert columns < 40 or "漢字漢字" in text
    with on_terminal(renamed, *command, rows=18) as terminal:
        assert len(terminal.read().splitlines()) < 18


def test_no_color_is_honoured(three_to_one):
    with on_terminal(three_to_one, "top") as coloured, on_terminal(three_to_one, "top", NO_COLOR="1") as plain:
        assert coloured.read() != plain.read() == STYLE.sub("", coloured.read())


def test_follow_shows_new_work_and_gives_the_terminal_back(compile_program, spawn, start_daemon):
    program = spawn(compile_program("three_to_one.c"), 300, "wait")
    daemon = start_daemon("--pid", program.pid, "--frequency", 499)
    with on_terminal(daemon, "top", "--follow") as terminal:
        assert "no samples" in terminal.read(until=lambda text: "\x1b[J" in text)
        program.finish()
        assert "inlined" in terminal.read(until=lambda text: "inlined" in text)
        wait_until(lambda: not terminal.echoes(), "the client to read keys")
        os.write(terminal.keyboard, b"q")
        assert terminal.process.wait(60) == 0 and terminal.echoes()


def test_follow_prints_json_lines_until_its_reader_goes(three_to_one):
    command = [BUILD / "perfconvctl", *three_to_one.address, "top", "--follow", "--json", "--all"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        first, second = (json.loads(process.stdout.readline()) for _ in range(2))
        process.stdout.close()
        process.wait(60)
    assert first == second == top(three_to_one)
