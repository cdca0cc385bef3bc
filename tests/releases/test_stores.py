"""What the recorded stores are too small or too fixed to show, with stores that a release writes on the spot."""

import json

import pytest

from harness import Store, run, wait_until
from harness.answers import differences
from harness.faults import kill_group
from harness.releases import KEEP_EVERYTHING, RELEASES, current_format, format_of
from harness.replay import forget_names, sealed

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=str)


@pytest.fixture
def day(release, folder):
    """Has enough segments for an index."""
    store = Store(folder / "store")
    run(release.build() / "tests/tools/replay", "--store", store.path, "--duration", "20h", "--tick", "10m",
        "--samples", 20_000, "--stacks", 20, "--churn", "20m")
    assert (store.path / ".index").exists()
    return store


def upgrade(store, start_daemon, idle):
    segments = sealed(store.path)
    daemon = start_daemon("--pid", idle.pid, *KEEP_EVERYTHING)
    wait_until(lambda: set(map(format_of, segments)) == {current_format()}, "the upgrade")
    daemon.stop()


def test_a_store_with_an_index_answers_the_same_when_upgraded_and_summed(release, day, start_daemon, spawn):
    times = day.status()["store"]
    span = "--since", times["oldest"], "--until", times["newest"]

    def answers(**settings):
        return [json.loads(day.ctl(*command, "--json", *span, **settings).stdout)
                for command in (["top"], ["top", "--by", "unit"], ["list", "processes"], ["list", "events"])]

    expected = answers(build=release.build())
    assert list(differences(expected, answers())) == []
    upgrade(day, start_daemon, spawn("cat"))
    assert list(differences(expected, answers())) == []

    daemon = start_daemon("--pid", spawn("cat").pid, *KEEP_EVERYTHING)
    wait_until(lambda: any(path.stat().st_size > 0 for path in day.path.glob("sums/*.stacks")), "the sums")
    daemon.stop()
    assert list(differences(expected, answers())) == []


def test_the_release_leaves_an_upgraded_store_untouched(release, day, start_daemon, spawn):
    is_newer = format_of(sealed(day.path)[0]) < current_format()
    idle = spawn("cat")
    upgrade(day, start_daemon, idle)
    before = {path: path.read_bytes() for path in sealed(day.path)}
    expected = day.folded("--all", "--label", "host=replayed")

    old = start_daemon("--pid", idle.pid, *KEEP_EVERYTHING, build=release.build())
    notes = old.ctl("export", "--format", "folded", "--all", check=False).stderr
    old.stop()
    assert ("use a newer perfconv" in notes) == is_newer
    assert {path: path.read_bytes() for path in before} == before
    assert day.folded("--all", "--label", "host=replayed") == expected


def test_names_that_a_kill_of_the_release_cut_off_are_found(release, start_daemon, spawn, compile_program):
    program = spawn(compile_program("spinner.c"), 200, "wait")
    old = start_daemon("--pid", program.pid, "--frequency", 499, build=release.build(), start_new_session=True)
    program.finish()
    expected = old.folded()
    kill_group(old.process, old.store)
    old.kill()

    forget_names(old.store)
    assert Store(old.store).folded().share("main", "a", "b") == 0

    daemon = start_daemon("--pid", spawn("cat").pid)
    assert daemon.folded("--comm", "spinner").through("main", "a", "b").total() == \
        expected.through("main", "a", "b").total() > 50
    daemon.ctl("check")
