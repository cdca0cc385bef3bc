"""/v1/timeline, and the summaries and the index that make queries quick. Neither may change an answer."""

import json
import os
import shutil

import pytest

from harness import Daemon, Store, public_folder, run
from harness.replay import replay, sealed, sql

DAY = ("--start", "2026-01-01T00:00:07Z", "--duration", "20h", "--tick", "10m", "--samples", 144_000, "--stacks", 50,
       "--churn", "5m", "--spike-at", "3h", "--spike-for", "1h")


@pytest.fixture(scope="module")
def day():
    with public_folder() as folder:
        yield replay(folder / "store", *DAY)


def answers(store, *targets):
    with public_folder() as folder, Daemon(folder, "--no-collect", "--store", store) as daemon:
        return [json.loads(run("curl", "-sS", "--unix-socket", daemon.socket, f"http://perfconvd/v1/{target}").stdout)
                for target in targets]


def test_series_are_the_busiest_programs_and_show_the_spike(day):
    reply, full = answers(day.path, "timeline?all&buckets=25&limit=5", "timeline?all&buckets=25&limit=100")
    assert (reply["start"][:19], reply["bucket_seconds"], reply["buckets"]) == ("2025-12-31T23:50:00", 3000, 25)
    programs = day.report["programs"]
    named, other = reply["series"][:-1], reply["series"][-1]
    assert [series["name"] for series in named] == sorted(programs, key=programs.get, reverse=True)[:5]
    assert other["other"] and not any(series["other"] for series in named)

    period = sum(series["cost"] for series in reply["series"]) / day.report["samples"]
    for series in named:
        assert sum(series["values"]) == pytest.approx(programs[series["name"]] * period)
    [spike] = [series["values"] for series in full["series"] if series["name"] == "spiker"]
    assert [index for index, value in enumerate(spike) if value] == [3, 4, 5]


def test_summaries_give_what_the_samples_give(day, folder):
    bare = shutil.copytree(day.path, folder / "bare")
    for segment in sealed(bare):
        assert sql(segment, "DELETE FROM summary RETURNING 1") == [(1,)]
    span = "since=2026-01-01T02:34:56Z&until=2026-01-01T07:08:09Z"
    targets = [f"timeline?{selection}&buckets={buckets}" for buckets in (1, 20, 700)
               for selection in ("all", span, "all&comm=service-1")] + ["list?what=events&all", f"top?{span}"]
    replies = answers(day.path, *targets)
    assert not any("error" in reply for reply in replies)
    assert replies == answers(bare, *targets)


def test_a_whole_timeline_reads_no_samples_and_lost_ones_are_still_an_error(day, folder):
    gutted = shutil.copytree(day.path, folder / "gutted")
    for segment in sealed(gutted):
        sql(segment, "UPDATE blocks SET data = zeroblob(20)")
    assert answers(gutted, "timeline?all&buckets=20") == answers(day.path, "timeline?all&buckets=20")
    result = Store(gutted).ctl("top", "--all", check=False)
    assert result.returncode == 1 and "damaged" in result.stderr


def test_a_damaged_summary_is_passed_over(day, folder):
    copy = shutil.copytree(day.path, folder / "copy")
    sql(sealed(copy)[3], "UPDATE summary SET data = substr(data, 1, length(data) - 1) || 'x'")
    assert answers(copy, "timeline?all&buckets=20") == answers(day.path, "timeline?all&buckets=20")


def test_the_index_spares_opening_segments_and_is_only_a_hint(folder):
    store = replay(folder / "store", *DAY)
    expected = store.ctl("top").stdout

    oldest = sealed(store.path)[0]  # is ruined in a way that only opening it can show
    before = oldest.stat()
    with open(oldest, "r+b") as file:
        file.write(bytes(before.st_size))
    os.utime(oldest, ns=(before.st_atime_ns, before.st_mtime_ns))
    result = store.ctl("top")
    assert result.stdout == expected and oldest.name not in result.stderr

    index = store.path / ".index"
    contents = index.read_bytes()
    index.write_bytes(contents[:100] + bytes([contents[100] ^ 1]) + contents[101:])
    result = store.ctl("top")
    assert result.stdout == expected and oldest.name in result.stderr

    index.write_bytes(contents)
    sql(sealed(store.path)[-1], "UPDATE segment SET wall_offset = wall_offset + 86400000000000")
    assert "2026-01-02" in store.ctl("top", env={**os.environ, "TZ": "UTC"}).stderr


def test_mistakes_are_named(day):
    replies = answers(day.path, "timeline?buckets=0", "timeline?buckets=10001", "timeline?base.run=1", "diff?all")
    for reply, words in zip(replies, ["1 to 10000", "1 to 10000", "base.run", "nothing to compare"]):
        assert words in reply["error"]
