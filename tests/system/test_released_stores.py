"""Stores that earlier releases wrote give the answers that those releases gave; see docs/compatibility.md."""

import itertools
import shutil
import subprocess

import pytest

from harness import Stacks, Store, require_sampling, wait_until
from harness.answers import ask, differences
from harness.daemon import daemon_command
from harness.faults import kill_group, with_faults
from harness.releases import KEEP_EVERYTHING, RELEASES, current_format, format_of
from harness.replay import replay, sealed, sql

STORES = [(release, name) for release in RELEASES for name in release.store_names()]
each_store = pytest.mark.parametrize("release, name", STORES, ids=str)
each_release = pytest.mark.parametrize("release", RELEASES, ids=str)


@pytest.fixture
def idle(spawn, compile_program):
    """The options of a daemon that collects, and gets no samples."""
    return "--pid", spawn(compile_program("spinner.c"), 1, "wait").pid, "--backend", "perf", *KEEP_EVERYTHING


def uncorrected(question, answer):
    """Release 0.1.0 drew a whole wait where it ended. Its totals hold; test_waits.py checks today's buckets."""
    if not (question.startswith("/v1/timeline") and "event=off-cpu" in question):
        return answer
    return answer | {"series": [{key: each[key] for key in each.keys() - {"values"}} for each in answer["series"]]}


def assert_answers(source, recorded):
    assert recorded
    assert [f"{question}: {difference}" for question, answer in recorded.items()
            for difference in differences(uncorrected(question, answer), ask(source, question))] == []


def commands(recorded):
    return {question: answer for question, answer in recorded.items() if not question.startswith("/")}


def routes(recorded):
    return {question: answer for question, answer in recorded.items() if question.startswith("/")}


def every_sample(recorded):
    """The few answers that between them show each sample, frame and label."""
    return {question: answer for question, answer in recorded.items() if "--format sqlite" in question}


def contents(folder):
    """SQLite's readers keep their locks in the -shm file."""
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".open-shm"}


def is_upgraded(folder, names):
    """Whether these segments are sealed, in today's format, and have no other files."""
    files = [path for path in folder.iterdir() if path.stem in names]
    return {path.name for path in files} == {f"{name}.db" for name in names} and \
        set(map(format_of, files)) == {current_format()}


def segment_names(folder):
    return {path.stem for path in folder.iterdir()}


@each_store
def test_reading_gives_the_recorded_answers_and_changes_nothing(release, name, folder, start_daemon):
    store, recorded = release.copy_store(name, folder / "store"), release.read(f"answers/{name}.json")
    before = contents(store.path)
    assert_answers(store, commands(recorded["alone"] | recorded["always"]))
    assert contents(store.path) == before
    assert_answers(start_daemon("--no-collect"), routes(recorded["always"]))


@each_store
def test_a_collecting_daemon_upgrades_its_own_segments_and_no_answer_changes(release, name, folder, start_daemon, idle):
    store, recorded = release.copy_store(name, folder / "store"), release.read(f"answers/{name}.json")
    before, names = contents(store.path), segment_names(store.path)
    daemon = start_daemon(*idle)
    if name != "runs":
        wait_until(lambda: is_upgraded(store.path, names), "the upgrade")
    assert_answers(daemon, recorded["always"])
    daemon.ctl("check")
    daemon.stop()

    for path in store.path.iterdir():
        if path.stem not in names:
            path.unlink()
    assert_answers(store, recorded["alone"] | every_sample(recorded["always"]))
    assert name != "runs" or contents(store.path) == before


@each_release
def test_a_kill_at_any_step_of_an_upgrade_changes_no_answer(release, folder, start_daemon, idle, compile_program):
    require_sampling()
    recorded = {}
    for name in ("daemon", "killed"):
        original = release.copy_store(name, folder / "original")
        recorded |= every_sample(release.read(f"answers/{name}.json")["always"])
    store, switch, names = Store(folder / "store"), folder / "switch", segment_names(original.path)
    interrupted = set()

    for step in itertools.count(1):
        shutil.rmtree(store.path, ignore_errors=True)
        shutil.copytree(original.path, store.path)
        switch.write_text("0")
        environment = with_faults(compile_program, FAULT_SWITCH=switch, FAULT_HALT_AT=step, FAULT_WRITES=16)
        process = subprocess.Popen(daemon_command(folder, *idle), env=environment, start_new_session=True)
        try:
            wait_until(lambda: switch.read_text() == "H" or is_upgraded(store.path, names), "the moment")
        finally:
            kill_group(process, store.path)
        assert_answers(store, recorded)
        if is_upgraded(store.path, names):
            break
        interrupted |= {path.stem for path in store.path.glob("*.new")}

        daemon = start_daemon(*idle)
        wait_until(lambda: is_upgraded(store.path, names), "the next daemon to finish the upgrade")
        assert_answers(daemon, recorded)
        daemon.ctl("check")
        daemon.kill()
    assert interrupted >= {name for name in names if not is_upgraded(original.path, {name})}


@each_release
def test_a_renamed_segment_is_read_and_left_as_it_is(release, folder, start_daemon, idle):
    store = release.copy_store("daemon", folder / "store")
    first, second = sealed(store.path)
    kept = first.rename(store.path / "incident.db")
    before = kept.read_bytes()
    daemon = start_daemon(*idle)
    wait_until(lambda: is_upgraded(store.path, {second.stem}), "the upgrade")
    assert_answers(daemon, every_sample(release.read("answers/daemon.json")["always"]))
    daemon.stop()
    assert kept.read_bytes() == before


@each_release
def test_a_folder_of_mixed_formats_answers_with_the_sum(release, folder):
    together = replay(folder / "together", "--start", "2026-01-01T00:10:00Z", "--duration", "10s", "--stacks", 20)
    parts = [together.folded("--all")]
    for name in release.store_names():
        parts.append(release.copy_store(name, folder / name).folded("--all", "--event", "cpu-clock"))
        release.copy_store(name, together.path)

    assert together.folded("--all") == sum(parts, Stacks())
    assert [row["samples"] for row in together.list("events", "--all") if row["name"] == "cpu-clock"] == \
        [sum(part.total() for part in parts)]
    together.ctl("check")


@each_release
@pytest.mark.parametrize("name, suffix", [("daemon", ".db"), ("killed", ".open")])
def test_a_segment_of_a_later_format_is_refused_and_left_untouched(release, name, suffix, folder, start_daemon, idle):
    store = release.copy_store(name, folder / "store")
    newer = min(store.path.glob(f"*{suffix}"))
    sql(newer, f"PRAGMA user_version = {current_format() + 1}")
    before = newer.read_bytes()
    [last] = sealed(release.copy_store("thinned", folder / "thinned").path)
    last = shutil.copy(last, store.path / f"9{last.name[1:]}")

    alone = Store(newer).ctl("export", "--format", "folded", check=False)
    assert alone.returncode == 1 and f"format version {current_format() + 1}" in alone.stderr
    daemon = start_daemon(*idle)
    wait_until(lambda: is_upgraded(store.path, {last.stem}), "the keeper to pass it")
    assert "use a newer perfconv" in daemon.ctl("export", "--format", "folded", "--all").stderr
    daemon.stop()
    assert newer.read_bytes() == before
    assert not list(store.path.glob("*.damaged"))
