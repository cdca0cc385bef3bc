"""The incidents of docs/walkthrough.md. Each command is told only the symptom, and what the one before it printed."""

import json

import pytest

from harness.incidents import HANG, LOCK, SEARCH, SLOW_CALL
from harness.waits import let_pass, window


def ask(incidents, *command):
    return json.loads(incidents.daemon.ctl(*command, "--json").stdout)


def costliest_lines(reply):
    """Each with its share of the function. Code that is of no line has no text."""
    [file] = reply["files"]
    assert file["warning"] is None
    return [(line.get("text", "").strip(), line["total"] / reply["total"])
            for line in sorted(file["lines"], key=lambda line: -line["total"])]


def test_a_regression_in_a_script_is_traced_in_two_commands(incidents):
    before, now = window(*incidents.healthy), window(*incidents.troubled)

    first = ask(incidents, "diff", "--frames", "app", "--base", " ".join(before), *now)["rows"][0]
    source = ask(incidents, "source", first["full_name"], *now)

    assert first["self"]["verdict"] == "higher" and source["files"][0]["path"].endswith("/shop/1.5/shop")
    assert costliest_lines(source)[0] == (SEARCH, pytest.approx(1, abs=0.2))


def test_a_lock_convoy_is_traced_in_three_commands(incidents):
    before, now = (("--comm", "ledger", *window(*time)) for time in (incidents.healthy, incidents.troubled))

    waits = ask(incidents, "top", "--event", "wall", "--by", "wait", *now)
    first = ask(incidents, "diff", "--event", "wall", "--frames", "app", "--base", " ".join(before), *now)["rows"][0]
    source = ask(incidents, "source", first["full_name"], "--event", "wall", *now)

    threads = {row["name"]: row["self"] / waits["covered"] for row in waits["rows"]}
    assert threads["poll"] == pytest.approx(12, rel=0.02), "the idle workers"
    assert threads["lock"] > 3 and threads["network"] <= 1.02, "one teller at a time holds the lock"
    assert [text for text, _ in costliest_lines(source)[:2]] == [LOCK, SLOW_CALL]


def test_a_hang_in_progress_is_traced_in_three_commands(incidents):
    now = "--event", "wall", "--comm", "mailer", *window(let_pass(0.2), 0.2)  # it neither begins nor ends in this

    [wait] = ask(incidents, "top", "--by", "wait", *now)["rows"]
    first = ask(incidents, "top", "--frames", "app", *now)["rows"][0]
    source = ask(incidents, "source", first["full_name"], *now)

    assert (wait["name"], wait["self"]) == ("network", pytest.approx(0.2, rel=0.02))
    assert costliest_lines(source)[0] == (HANG, pytest.approx(1))
