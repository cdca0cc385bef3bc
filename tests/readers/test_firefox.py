"""Firefox exports, read back by the Firefox Profiler's own command-line reader."""

import contextlib
import json
import os
from collections import Counter

import pytest

from harness import (BUILD, PROGRAMS, Stacks, marked_line, public_folder, require, require_root, run, unavailable,
                     wait_until)
from harness.releases import RELEASES
from harness.web_server import web_server

READER = BUILD / "firefox-profiler/dist/profiler-cli.js"


@contextlib.contextmanager
def loaded(source, *selection):
    """Gives a function that asks the reader. That has a symbol server of the test's, and must not need it."""
    if not READER.exists():
        unavailable("needs the Firefox Profiler's reader: run `make test-readers`")
    with public_folder() as folder, web_server(lambda request: request.reply(404)) as symbols:
        environment = {**os.environ, "PROFILER_CLI_SESSION_DIR": str(folder / "session"),
                       "PROFILER_CLI_LOAD_TIMEOUT_MS": "100000"}

        def reader(*words, **settings):
            return run(require("node"), READER, *words, env=environment, **settings)

        profile = source.export_to(folder / "profile.json.gz", "firefox", *selection)
        try:
            # It gives its own daemon half a second to start, which then goes on loading all the same.
            started = reader("load", profile, "--session", "test", "--symbol-server", symbols.url, check=False)
            assert started.returncode == 0 or "did not become ready" in started.stderr, started.stderr
            wait_until(lambda: reader("thread", "list", "--session", "test", check=False).returncode == 0,
                       "the reader to load the profile")
            yield lambda *words: json.loads(reader(*words, "--session", "test", "--json").stdout)
        finally:
            reader("stop", "--all", check=False)
        assert symbols.requests == []


def add_stacks(node, path, stacks):
    for child in node["children"]:
        assert "childrenTruncated" not in child or not child["childrenTruncated"]
        stacks[(*path, child["name"])] += child["selfSamples"]
        add_stacks(child, (*path, child["name"]), stacks)


def read_stacks(ask):
    stacks = Counter()
    for thread in ask("thread", "list")["threads"]:
        tree = ask("thread", "samples-top-down", "--thread", thread["threadHandle"], "--include-idle",
                   "--max-lines", 100000)
        add_stacks(tree["regularCallTree"], (thread["name"],), stacks)
    return +stacks


def folded(source, *selection):
    return Stacks.parse(source.export("folded", *selection).decode().replace("_[k]", ""))


def test_every_stack_has_its_count(three_to_one):
    with loaded(three_to_one) as ask:
        assert read_stacks(ask) == folded(three_to_one)


def test_processes_stay_apart_with_their_odd_names_and_their_lines(record, compile_program):
    store = record("sh", "-c", f"{compile_program('markup_names.c')} 100; exec {compile_program('vendord.c')} 100",
                   options=["-F", "499"])
    with loaded(store) as ask:
        stacks = Counter()
        for stack, count in read_stacks(ask).items():
            stacks[tuple(name.replace(";", "_") for name in stack)] += count
        assert stacks == folded(store)

        [thread] = [each["threadHandle"] for each in ask("thread", "list")["threads"] if each["name"] == "vendord"]
        ask("thread", "select", thread)
        [mix] = [row for row in ask("thread", "functions")["functions"] if row["name"] == "mix"]
        source = ask("function", "annotate", mix["functionHandle"])["srcAnnotation"]
    assert (mix["library"], source["filename"]) == ("vendord", str(PROGRAMS / "vendord.c"))
    assert {line["lineNumber"]: line["selfSamples"] for line in source["lines"] if line["selfSamples"]} == {
        marked_line("vendord.c", "mix"): mix["selfSamples"]}


def test_thinned_samples_count_for_those_they_stand_for(folder):
    store = RELEASES[0].copy_store("thinned", folder / "store")
    selection = ("--all", "--pid", store.list("processes", "--all")[0]["pid"])
    with loaded(store, *selection) as ask:
        assert read_stacks(ask) == folded(store, *selection)


def test_waits_weigh_their_time(record):
    require_root("to load BPF programs")
    store = record("sleep", "0.3", options=["--off-cpu"])
    with loaded(store, "--event", "off-cpu") as ask:
        milliseconds = read_stacks(ask).total()
    assert milliseconds > 250
    assert milliseconds == pytest.approx(store.folded("--event", "off-cpu").total() / 1000, abs=0.1)
