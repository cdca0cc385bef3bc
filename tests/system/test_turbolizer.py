"""The turbolizer format, against a real run of node."""

import json
import re
import sqlite3

import pytest

from harness import PROGRAMS, public_folder, require


@pytest.fixture(scope="module")
def node_run(record):
    """The store, and the last file that V8 wrote for the hot function."""
    with public_folder() as folder:
        store = record(require("node"), "--trace-turbo", "--trace-turbo-filter=hot", PROGRAMS / "hot_loop.js",
                       options=["-e", "cpu-clock", "-e", "task-clock"], cwd=folder)
        yield store, max(folder.glob("turbo-hot-*.json"))


def instructions(trace):
    [listing] = [phase["data"] for phase in json.loads(trace.read_bytes())["phases"] if phase["type"] == "disassembly"]
    return re.findall(r"^(0x[0-9a-f]+) +[0-9a-f]+  [0-9a-f]+ ", listing.split("\nSource positions")[0], re.M)


def event_counts(store, trace):
    return json.loads(store.export("turbolizer", "--turbo-json", trace))["eventCounts"]


def test_counts_are_the_samples_at_each_instruction(node_run, folder):
    store, trace = node_run
    counts, addresses = event_counts(store, trace), instructions(trace)
    assert set(counts) == {"cpu-clock", "task-clock"}
    with sqlite3.connect(store.export_to(folder / "db", "sqlite")) as database:
        for event in counts:
            sampled = dict(database.execute("SELECT printf('0x%x', address), sum(count) FROM sample_details "
                                            "WHERE event = ? GROUP BY address", [event]))
            assert counts[event] == {address: sampled[address] for address in addresses if address in sampled}
            assert sum(counts[event].values()) > sum(sampled.values()) / 5


def test_the_rest_of_the_file_keeps_every_byte(node_run, folder):
    store, trace = node_run
    odd = b'{ "x" : [1.50, 1E3, "\\ud800\\u0000\\"}\xff", {"eventCounts": 1}],' + trace.read_bytes()[1:] + b"\r\n"
    (folder / "odd.json").write_bytes(odd)
    merged = store.export("turbolizer", "--turbo-json", folder / "odd.json")
    assert merged != odd == re.sub(rb',"eventCounts":\{.*?\}\}', b"", merged)


def test_counts_that_are_there_are_replaced(node_run, folder):
    store, trace = node_run
    once = store.export_to(folder / "once.json", "turbolizer", "--turbo-json", trace, "--event", "cpu-clock")
    assert list(json.loads(once.read_bytes())["eventCounts"]) == ["cpu-clock"]
    assert store.export("turbolizer", "--turbo-json", once) == store.export("turbolizer", "--turbo-json", trace)


def test_annotate_lists_every_instruction_with_its_count(node_run):
    store, trace = node_run
    text = store.export("turbolizer", "--turbo-json", trace, "--annotate", "--event", "cpu-clock").decode()
    rows = re.findall(r"^ +(?:(\d+) +[\d.]+%  )?(0x[0-9a-f]+) ", text, re.M)
    assert [address for _, address in rows] == instructions(trace)
    assert {address: int(count) for count, address in rows if count} == event_counts(store, trace)["cpu-clock"]


@pytest.mark.parametrize("damage, complaint", [
    (lambda data: data[:5000], "cut short at byte 5000"),
    (lambda data: b"<html>", "at byte 0"),
    (lambda data: data + b"{}", "unexpected text"),
    (lambda data: b'{"a":' + b"[" * 100000, "unexpected text"),
    (lambda data: b'{"phases": []}', "no disassembly"),
    (lambda data: data.replace(b"\\n0x", b"\\n0x1"), "from the recorded run"),
])
def test_a_file_that_does_not_fit_is_refused(node_run, folder, damage, complaint):
    store, trace = node_run
    (folder / "bad.json").write_bytes(damage(trace.read_bytes()))
    result = store.ctl("export", "--format", "turbolizer", "--turbo-json", folder / "bad.json", check=False)
    assert result.returncode != 0 and result.stdout == "" and complaint in result.stderr
