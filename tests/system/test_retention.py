"""--max-size and --max-age: on a fake clock through tests/tools/replay, and in the real daemon."""

import os
import shutil
import time

import pytest

from harness import Stacks, Store, public_folder, run, wait_until
from harness.daemon import daemon_command
from harness.replay import replay, sealed, sql

pytestmark = pytest.mark.stress

MIB = 1 << 20
SMALL_HOST = ("--sites", 200, "--stacks", 300, "--depth", 8)


def hours(path, count, *options):
    """One small segment of 100 samples for each hour."""
    return replay(path, "--duration", f"{count}h", "--samples", 100 * count, "--tick", "1m", *SMALL_HOST, *options)


def levels(folder):
    return [sql(path, "SELECT thinning FROM segment")[0][0] for path in sealed(folder)]


@pytest.fixture(scope="module")
def month():
    with public_folder() as folder:
        yield replay(folder / "store", "--duration", "30d", "--samples", 2000000, "--tick", "3h", "--churn", "2m",
                     "--step", "3d+1h", "--step", "9d-1h", "--step", "20d-1h", "--step", "25d+1h",
                     "--max-size", "14M", "--max-age", "31d", "--watch", *SMALL_HOST)


def test_thirty_days_stay_under_the_cap_with_flat_memory_and_true_totals(month):
    report = month.report
    assert 7 * MIB < report["peak_bytes"] <= 14 * MIB

    early, late = report["checkpoints"][1:4], report["checkpoints"][-3:]
    for key, slack in ("heap_bytes", MIB), ("descriptors", 4):
        assert min(point[key] for point in late) <= max(point[key] for point in early) + slack

    stacks = month.folded("--all")
    assert stacks.total() == report["samples"]
    for program, samples in report["programs"].items():
        assert stacks.of(program).total() == pytest.approx(samples, rel=0.02)
    for function in "hot_loop", "warm_loop":
        assert stacks.where(lambda stack: stack[-1] == function).total() == pytest.approx(
            report["functions"][function], rel=0.02)

    thinning = levels(month.path)
    assert thinning[0] >= 2 and thinning[-1] == 0
    assert month.ctl("check").stdout.endswith(" 0 problems\n")

    store = month.status()["store"]
    assert store["thinned_segments"] == sum(level > 0 for level in thinning)
    assert store["oldest"] < store["oldest_full_detail"] < store["newest"]
    assert "thinned from" in month.ctl("status").stdout
    assert "thinned" in month.ctl("export", "--format", "folded", "--until", "29d", "--since", "30d").stderr
    assert "thinned" not in month.ctl("export", "--format", "folded").stderr


def test_the_oldest_segments_go_once_thinning_no_longer_helps(folder):
    store = hours(folder / "store", 48, "--max-size", "2M", "--watch")
    kept = [int(path.name.split("-")[0]) for path in sealed(store.path)]
    assert kept[0] > 1 and kept == list(range(kept[0], kept[-1] + 1)) and kept[-1] >= 47
    assert store.report["peak_bytes"] <= 2 * MIB


@pytest.mark.parametrize("step", ["+1h", "-1h", "+3650d", "-3650d"])
def test_a_clock_step_changes_no_age(folder, step):
    store = hours(folder / "store", 4, "--step", f"3.5h{step}", "--max-size", "1G", "--max-age", "2h")
    assert 200 <= store.status()["samples"]["stored"] <= 225  # a segment of 12 minutes goes whole


def test_time_queries_follow_the_wall_clock_across_steps(folder):
    """The clock reads 0 to 1, then 2 to 3, then 2 to 3 again."""
    store = hours(folder / "store", 3, "--start", "@1700000000", "--step", "1h+1h", "--step", "2h-1h")

    def between(first, last):
        result = store.ctl("export", "--format", "folded", "--since", f"@{1700000000 + first * 3600}",
                           "--until", f"@{1700000000 + last * 3600}", check=False)
        return Stacks.parse(result.stdout).total()

    assert [between(hour, hour + 1) for hour in range(3)] == [100, 0, 200]


@pytest.mark.parametrize("pause, left", [(86400, 100), (3 * 86400, 0), (3650 * 86400, 100), (-86400, 100)])
def test_time_passes_while_the_daemon_is_stopped_unless_it_is_years(folder, pause, left):
    limits = ("--max-size", "1G", "--max-age", "2d")
    hours(folder / "store", 1, "--start", "@1700000000", *limits)
    store = hours(folder / "store", 1, "--start", f"@{1700000000 + pause}", *limits)
    assert store.status()["samples"]["stored"] == 100 + left


def test_an_idle_host_forgets_too(folder):
    store = hours(folder / "store", 2, "--idle", "3h", "--max-size", "1G", "--max-age", "2h")
    [coverage_alone] = sealed(store.path)
    assert sql(coverage_alone, "SELECT count(*) FROM processes UNION SELECT count(*) FROM blocks") == [(0,)]
    assert store.status()["store"]["bytes"] == coverage_alone.stat().st_size < 20_000


@pytest.fixture
def sleeper(spawn):
    return spawn("sleep", "1000")


def test_the_daemon_deletes_a_segment_when_it_expires_and_nothing_else(folder, start_daemon, sleeper):
    path = folder / "store"
    Store(path).record("true")
    [recorded] = sealed(path)
    for _ in range(2):
        replay(path, "--duration", "1s", "--start", "8.5s", *SMALL_HOST)
    _, expiring, newer = sealed(path)
    sql(newer, "PRAGMA user_version = 3")
    shutil.copy(expiring, path / "kept-by-hand.db")
    (path / "notes.db").write_text("not a segment")
    others = {file: file.read_bytes() for file in (recorded, newer, path / "kept-by-hand.db", path / "notes.db")}

    daemon = start_daemon("--pid", sleeper.pid, "--max-age", "10s")
    wait_until(lambda: not expiring.exists(), "the segment to expire")
    assert daemon.status()["store"]["max_age"] == 10
    daemon.stop()
    assert {file: file.read_bytes() for file in others} == others


def test_only_a_collecting_daemon_enforces_limits(folder, start_daemon, sleeper):
    store = hours(folder / "store", 1, "--start", "60d")
    [old] = sealed(store.path)
    daemon = start_daemon("--no-collect")
    assert daemon.folded("--all").total() == 100 and daemon.status()["store"]["max_size"] is None
    daemon.stop()
    store.record("true")
    assert old.exists()

    daemon = start_daemon("--pid", sleeper.pid)
    wait_until(lambda: not old.exists(), "the segment to be deleted")
    assert daemon.status()["store"].items() >= {"max_size": 1 << 30, "max_age": 30 * 86400, "writable": True}.items()


def test_the_debuginfod_cache_counts_towards_the_cap(folder, start_daemon, sleeper):
    files = [folder / f"store/debuginfod/{number:040x}/debuginfo" for number in range(5)]
    for number, file in enumerate(files):
        file.parent.mkdir(parents=True)
        file.write_bytes(bytes(MIB))
        os.utime(file, (time.time() + 100 + number, 0))
    start_daemon("--pid", sleeper.pid, "--max-size", "8M")
    wait_until(lambda: [file for file in files if file.exists()] == files[-2:], "the two last used to be left")


@pytest.mark.parametrize("option, value, least", [("--max-size", "7M", "8M"), ("--max-age", "0", "10s")])
def test_limits_that_are_too_small_are_refused(folder, option, value, least):
    result = run(*daemon_command(folder, "--no-collect", option, value), check=False)
    assert result.returncode == 2 and least in result.stderr
