"""`export --format store`: one file that answers as the selection did, and holds nothing else."""

import datetime
import itertools
import shlex
import tarfile
import time

import pytest

from harness import Store, public_folder, require, require_root, run
from harness.answers import ask
from harness.heap import HEAP, preloaded, tell
from harness.releases import RELEASES
from harness.replay import replay, sealed, sql
from harness.ui import Ui
from harness.vendor import VendorProgram, named, unnamed

SPAN = "--since '2026-01-01 00:01:10' --until '2026-01-01 00:51:30'"
QUESTIONS = ("export --format sqlite", "top --json --limit 0", "top --json --by process", "list events --json")


def export(source, folder, selection=""):
    return Store(source.export_to(folder / "selection.tar", "store", *shlex.split(selection)))


def unpack(archive):
    target = archive.path.with_suffix(".store")
    target.mkdir()
    assert run("tar", "-xf", archive.path, "-C", target).stderr == ""
    return Store(target)


def plain_bytes(archive):
    """The file, and everything in it that is compressed."""
    frames = [data for segment in sealed(unpack(archive).path) for table in ("blocks", "summary")
              for [data] in sql(segment, f"SELECT data FROM {table}")]
    return archive.path.read_bytes() + run(require("zstd"), "-d", input=b"".join(frames), text=False).stdout


@pytest.fixture(scope="module")
def hour():
    """Two minutes of samples, three of idleness with losses, a gap, and two more of samples."""
    with public_folder() as folder:
        for start, more in (("00:00", ("--idle", "3m")), ("00:50", ())):
            store = replay(folder / "store", "--start", f"2026-01-01 {start}", "--duration", "2m", "--cpus", 1,
                           "--tick", "10s", "--processes", 6, "--stacks", 30, "--max-age", "10m", *more)
        first = sealed(store.path)[0]
        sql(first, "INSERT INTO losses SELECT 0, 'ring-full', '', covered_since, covered_until - 1, 600 FROM segment")
        sql(first, "UPDATE segment SET lost = 600")
        yield store


@pytest.mark.parametrize("selection", ["--all", SPAN, f"{SPAN} --comm service-2",
                                       "--since '2026-01-01 00:00:30' --pid {}"])
def test_the_file_gives_the_answers_of_the_selection(hour, folder, selection):
    selection = selection.format(hour.list("processes", "--all")[0]["pid"])
    archive = export(hour, folder, selection)
    for question in QUESTIONS:
        assert ask(archive, question) == ask(hour, f"{question} {selection}"), question
    assert "a gap from 2026-01-01 00:05:00 to 2026-01-01 00:50:00" in archive.ctl("top").stderr
    archive.ctl("check")
    assert unpack(archive).folded("--all") == archive.folded()
    assert hour.export("store", *shlex.split(selection)) == archive.path.read_bytes()


def test_the_timeline_keeps_its_gaps_and_losses(hour, folder, start_daemon):
    archive, timelines = export(hour, folder, "--since '2026-01-01 00:00:30'"), []
    for source, parameters in ((hour, "?since=2026-01-01+00:00:30"), (archive, "")):
        daemon = start_daemon("--no-collect", "--store", source.path)
        timelines.append(ask(daemon, f"/v1/timeline{parameters}"))
        daemon.stop()
    assert timelines[0] == timelines[1]
    assert len(timelines[1]["gaps"]) == 1 and 0 < timelines[1]["lost"] < 600
    with Ui(archive) as page:
        assert "?all=true#" in page.url


@pytest.mark.parametrize("name", RELEASES[0].store_names())
def test_segments_of_format_1_thinned_ones_and_runs_keep_every_sample(folder, name):
    store = RELEASES[0].copy_store(name, folder / "store")
    archive = export(store, folder, "--all")
    for question in ("export --format sqlite --all", "list events --json --all",
                     "list runs --json" if name == "runs" else "top --json --all"):
        assert ask(archive, question) == ask(store, question), question
    assert archive.status()["samples"] == store.status()["samples"]


@pytest.mark.parametrize("selection", ["--comm vendord", "--binary vendord", "--through handle_request"])
def test_nothing_of_other_processes_is_in_the_bytes(folder, private_run, selection):
    secrets = [b"payroll", b"hunter2", b"checksum", b"pipeline.c"]
    everything = plain_bytes(export(private_run, folder, ""))
    assert all(secret in everything for secret in secrets)

    (folder / "part").mkdir()
    archive = export(private_run, folder / "part", selection)
    kept = plain_bytes(archive)
    assert [secret for secret in secrets if secret in kept] == []
    assert b"handle_request" in kept
    assert archive.folded() == private_run.folded(*selection.split())


@pytest.fixture(scope="module")
def private_run(record, compile_program):
    """The run's command line, and one of its programs, are secrets."""
    script = (f"{compile_program('pipeline.c', name='payroll')} 30 --password=hunter2;"
              f"{compile_program('vendord.c')} 100; :")
    return record("sh", "-c", script, options=["-F", "499"])


def test_heap_blocks_are_carried_into_the_span_and_other_processes_leave_no_trace(folder, spawn, start_daemon,
                                                                                  compile_program):
    daemon = start_daemon("--pid", spawn("cat").pid)
    puppets = [spawn(compile_program("heap/puppet.c", name=name), env=preloaded(folder))
               for name in ("puppet", "payroll")]

    def tell_both(*orders):
        """Gives a time after that."""
        for order, puppet in itertools.product(orders, puppets):
            tell(puppet, order)
        daemon.status()
        return f"@{time.time():.6f}"

    since = tell_both("first 100", "second 20", "free", "second 7")
    middle = tell_both("first 3")
    tell_both("free")
    daemon.stop()

    store, selection = Store(daemon.store), f"--comm puppet --since {since}"
    archive = export(store, folder, selection)
    for question in ("export --format sqlite", "export --format pprof", f"export --format folded --until {middle}"):
        assert ask(archive, question) == ask(store, f"{question} {selection}"), question
    assert archive.folded(*HEAP, "--until", middle).through("obey", "second").total() == 7
    assert b"payroll" not in plain_bytes(archive)


def test_waits_and_cpu_time_both_stay(folder, record, compile_program):
    require_root("to load BPF programs")
    store = record("sh", "-c", f"sleep 0.2; {compile_program('vendord.c')} 100; sleep 0.2", options=["--off-cpu"])
    times = store.list("events")[0]
    first, last = (datetime.datetime.fromisoformat(times[key]).timestamp() for key in ("first", "last"))
    for selection in ("", f"--since @{first + 0.02:.6f} --until @{last - 0.02:.6f}"):
        archive = export(store, folder, selection)
        for question in ("export --format sqlite", "export --format folded --event wall"):
            assert ask(archive, question) == ask(store, f"{question} {selection}"), question
        assert selection or {event["name"] for event in archive.list("events")} == {"cpu-clock", "off-cpu"}


def test_a_colleague_can_symbolize_the_file(folder, record, compile_program):
    program = VendorProgram(compile_program, folder)
    archive = export(record(program.path, 100, options=["-F", "499"]), folder)
    program.path.unlink()
    before = archive.folded()
    archive.ctl("symbolize", program.debug_file)
    after = archive.folded()
    assert unnamed(before) > 20 and named(after) > 20 and (unnamed(after), after.total()) == (0, before.total())
    assert [path.name for path in folder.glob("selection*")] == ["selection.tar"]


def test_a_file_that_is_cut_short_or_damaged_says_so(hour, folder):
    archive = export(hour, folder, "--all")
    whole = archive.path.read_bytes()
    with tarfile.open(archive.path) as members:
        second = members.getmembers()[1]
    for damaged in (whole[:second.offset], whole[:second.offset_data + 100], whole[:-1024],
                    whole[:second.offset] + b"x" + whole[second.offset + 1:]):
        archive.path.write_bytes(damaged)
        result = archive.ctl("top", check=False)
        assert result.returncode == 1 and "cut short or damaged" in result.stderr

    archive.path.write_bytes(whole[:second.offset_data] + bytes(100) + whole[second.offset_data + 100:])
    assert "samples are missing from this answer" in archive.ctl("top").stderr
    assert archive.ctl("check", check=False).returncode == 1
