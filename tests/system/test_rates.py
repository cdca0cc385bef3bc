"""Rates and comparisons of times in which the daemon was down, or lost samples."""

import json

import pytest

from harness import Daemon, public_folder
from harness.answers import get
from harness.pprof import Profile
from harness.replay import replay, sealed, sql


def add(folder, start, duration, cpus=2):
    return replay(folder / "store", "--start", f"2026-01-01T{start}:00Z", "--duration", duration, "--cpus", cpus,
                  "--frequency", 10, "--tick", "1m", "--stacks", 50)


def span(since, until):
    return ["--since", f"2026-01-01T{since}:00Z", "--until", f"2026-01-01T{until}:00Z"]


BROKEN, WHOLE = span("00:00", "01:00"), span("01:00", "02:00")


@pytest.fixture(scope="module")
def host():
    """Two busy cores for two hours. The daemon was down from 00:10 to 00:50.

    Every ten minutes have the very same samples, so that no function differs between the hours by chance."""
    with public_folder() as folder:
        for start in "00:00", "00:50", "01:00", "01:10", "01:20", "01:30", "01:40", "01:50":
            store = add(folder, start, "10m")
        yield store


def verdicts(reply):
    return {row[cost]["verdict"] for row in reply["rows"] for cost in ("self", "total")}


def test_cores_are_of_the_time_covered(host):
    result = host.ctl("top", "--json", "--by", "host", *BROKEN)
    reply = json.loads(result.stdout)

    assert (reply["duration"], reply["covered"], reply["lost"]) == pytest.approx((3600, 1200, 0), abs=0.1)
    assert (reply["cores"], reply["rows"][0]["self_cores"]) == pytest.approx((2, 2), abs=0.005)
    assert "not sampling for 40 min" in result.stderr
    assert "of CPU in 20 min sampled of 60 min (2.00 cores)" in host.ctl("top", *BROKEN).stdout
    assert "of CPU in 60 min (2.00 cores)" in host.ctl("top", *WHOLE).stdout


@pytest.mark.parametrize("base, current, scale", [(BROKEN, WHOLE, 3), (WHOLE, BROKEN, 1 / 3)])
def test_an_hour_with_a_gap_equals_one_without(host, base, current, scale):
    reply = json.loads(host.ctl("diff", "--json", "--limit", 0, "--fail-above", 0, "--base", " ".join(base),
                                *current).stdout)

    assert (reply["per"], reply["scale"]) == ("second", pytest.approx(scale, rel=0.001))
    assert reply["covered"] / reply["base"]["covered"] == pytest.approx(scale, rel=0.001)
    assert verdicts(reply) == {"noise"}


def test_the_timeline_lists_the_gap(host, folder):
    with Daemon(folder, "--no-collect", "--store", host.path) as daemon:
        reply = json.loads(get(daemon, "/v1/timeline?all"))

    assert [(gap["since"][11:19], gap["until"][11:19]) for gap in reply["gaps"]] == [("00:10:00", "00:50:00")]
    assert reply["covered"] == pytest.approx(80 * 60, abs=0.1)


def test_pprof_states_two_cores_too(host):
    profile = Profile(host.export("pprof", *BROKEN))

    assert profile.stacks("cpu/nanoseconds").total() / 1e9 / profile.duration == pytest.approx(2, abs=0.005)


@pytest.mark.parametrize("only", [[], ["--comm", "service-1"]])
def test_what_lost_samples_explain_is_drift(folder, only):
    def compare():
        return store.ctl("diff", "--json", "--limit", 0, "--drift", 10, "--fail-above", 10, "--base",
                         " ".join(span("00:00", "00:10") + only), *span("00:10", "00:20"), *only, check=False)

    add(folder, "00:00", "10m", cpus=2)
    store = add(folder, "00:10", "10m", cpus=4)
    assert compare().returncode == 1

    base = sealed(store.path)[0]
    sql(base, "INSERT INTO losses SELECT 0, 'ring-full', '', first_time, last_time, 12000 FROM segment")
    sql(base, "UPDATE segment SET lost = 12000")
    result = compare()
    reply = json.loads(result.stdout)
    assert (result.returncode, reply["base"]["lost"], reply["lost"]) == (0, 12000, 0)
    assert verdicts(reply) <= {"noise", "drift"} and "up to 120% is taken for drift" in result.stderr
