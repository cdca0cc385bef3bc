"""Stored samples get their names from a debug file that comes later."""

import contextlib
import itertools
import json
import os
import re
import shutil
import sqlite3
import subprocess
import types

import pytest

from harness import BUILD, Store, marked_line, public_folder, require, require_root, run, wait_until
from harness.answers import ask
from harness.faults import kill_group, with_faults
from harness.perf import Perf
from harness.profiler import problems
from harness.releases import RELEASES, format_of
from harness.replay import sealed
from harness.symbols import build_id
from harness.user import NOBODY
from harness.vendor import VendorProgram, named, unnamed


def symbolize(source, *files, **settings):
    """The row of the vendor's program in the report, or None."""
    report = json.loads(source.ctl("symbolize", "--json", *files, **settings).stdout)
    return next((row for row in report["binaries"] if row["path"].endswith("/vendord")), None)


def exports(store, *formats):
    return {name: ask(store, f"export --format {name} --all") for name in formats or ("sqlite", "pprof", "folded")}


def contents(store):
    return {path.name: path.read_bytes() for path in store.path.iterdir()}


@pytest.fixture(scope="module")
def recording(compile_program):
    """One recording, imported twice without the debug file and twice with it. The program is then deleted."""
    with public_folder() as folder:
        perf, program = Perf(folder), VendorProgram(compile_program, folder)
        data = perf.record("perf.data", "-N -e cpu-clock:u -F 499 --call-graph dwarf", program.path, 200)
        without, reference = Store(folder / "without"), Store(folder / "reference")
        for store in (without, without, reference, reference):
            if store is reference:
                program.install_debug_file()
            perf.ctl("--store", store.path, "import", data)
        shutil.rmtree(program.path.parent)
        assert unnamed(without.folded()) > 50 and named(reference.folded()) > 50
        yield types.SimpleNamespace(program=program, without=without, reference=reference, expected=exports(reference))


@pytest.fixture
def store(recording, folder):
    return Store(shutil.copytree(recording.without.path, folder / "store"))


def test_samples_of_a_deleted_program_export_as_if_the_debug_file_had_been_there(recording, store):
    lacking = problems(store, "no-symbol")[str(recording.program.path)]
    row = symbolize(store, recording.program.debug_file)
    assert (row["named"] * 2, row["unnamed"], row["build_id"]) == (lacking, 0, build_id(recording.program.full))
    assert exports(store) == recording.expected
    assert store.export("pprof") == recording.reference.export("pprof")
    assert ask(store, "status --json")["problems"] == ask(recording.reference, "status --json")["problems"]
    [top] = json.loads(store.ctl("top", "--by", "line", "--limit", 1, "--json").stdout)["rows"]
    assert top["line"] == marked_line("vendord.c", "mix")
    store.ctl("check")

    before = contents(store)
    assert symbolize(store, recording.program.debug_file) is None
    assert contents(store) == before


def test_a_debug_file_of_another_build_is_refused(recording, store, folder, compile_program):
    other = VendorProgram(compile_program, folder / "other", "-DSTEPS=999999")
    before = contents(store)
    for operand, words in ((other.debug_file, f"is of another build: .*{build_id(other.full)}"),
                           (other.debug_file.parent, "no stored frame has the build ID"),
                           (compile_program("vendord.c", "-Wl,--build-id=none"), "has no build ID"),
                           (__file__, "not an ELF file"), (folder / "missing", "No such file")):
        result = store.ctl("symbolize", operand, check=False)
        assert result.returncode == 1 and re.search(words, result.stderr), result.stderr
    assert store.ctl("symbolize", recording.program.debug_file, other.debug_file, check=False).returncode == 1
    assert contents(store) == before


def test_the_daemon_verifies_what_it_is_sent(recording, store, folder, compile_program, start_daemon):
    daemon, identity = start_daemon("--no-collect"), build_id(recording.program.full)
    other, before = compile_program("vendord.c", "-DSTEPS=999999"), contents(store)

    def request(route, *body):
        return run("curl", "-sS", "--unix-socket", daemon.socket, *body, f"http://perfconvd/v1/{route}").stdout

    for parameters, words in ((f"build-id={identity}", "of another build"), ("build-id=../../x", "not a build ID"),
                              (f"build-id={identity}&offset=1&size=9999999", "earlier pieces"),
                              (f"build-id={identity}&size=10", "beyond the size"),
                              (f"build-id={identity}&size=9999999999", "has room for")):
        assert words in request(f"debug-file?{parameters}", "--data-binary", f"@{other}")
    assert "POST" in request("symbolize")
    assert "build IDs" in request("symbolize", "--data-binary", recording.program.debug_file)
    assert json.loads(request("symbolize", "--data-binary", identity))["changed_segments"] == 0
    assert contents(store) == before


def test_a_folder_gives_its_best_file_and_names_only_ever_gain(recording, store, folder):
    (folder / "package/deep").mkdir(parents=True)
    (folder / "package/README").write_text("not ELF")
    symbols_only = folder / "package/vendord"
    run("objcopy", "--strip-debug", recording.program.full, symbols_only)
    count = symbolize(store, folder / "package")["named"]
    assert store.folded().through("main", "handle_request").total() > 50 and named(store.folded()) == 0

    shutil.copy(recording.program.debug_file, folder / "package/deep/x")
    assert 0 < symbolize(store, folder / "package")["given_lines"] <= count
    assert symbolize(store, symbols_only) is None
    assert exports(store, "sqlite")["sqlite"] == recording.expected["sqlite"]


def test_a_large_file_goes_in_pieces_and_leaves_nothing_behind(recording, store, folder):
    (folder / "padding").write_bytes(bytes(70 << 20))
    run("objcopy", f"--add-section=.padding={folder}/padding", recording.program.debug_file, folder / "large")
    (folder / "tmp").mkdir()
    symbolize(store, folder / "large", env={**os.environ, "TMPDIR": str(folder / "tmp")})
    assert store.folded() == recording.reference.folded()
    assert not list((folder / "tmp").iterdir())


def test_a_segment_file_keeps_its_name_owner_and_mode(recording, store, folder):
    require_root("to give a file to another user")
    path = sealed(store.path)[0].rename(folder / "incident.db")
    (folder / "incident.new").write_text("mine")
    os.chown(path, NOBODY, NOBODY)
    path.chmod(0o640)
    symbolize(Store(path), recording.program.debug_file)
    assert Store(path).folded() == recording.reference.folded()
    assert (path.stat().st_uid, path.stat().st_mode & 0o777) == (NOBODY, 0o640)
    assert {each.name for each in folder.glob("incident*")} == {"incident.db", "incident.new"}


def rewrite_in_format_1(segment):
    """Into the tables of a file that the first release wrote."""
    newer = segment.rename(segment.with_suffix(".newer"))
    shutil.copy(next((RELEASES[0].folder / "stores/runs").glob("*.db")), segment)
    with contextlib.closing(sqlite3.connect(segment)) as database, database:
        database.execute("ATTACH ? AS newer", [str(newer)])
        for [table] in database.execute("SELECT name FROM main.sqlite_schema WHERE type = 'table'").fetchall():
            old, new = ([row[1] for row in database.execute(f"PRAGMA {schema}.table_info({table})")]
                        for schema in ("main", "newer"))
            values = ", ".join(column if column in new else "''" for column in old)
            database.execute(f"DELETE FROM main.{table}")
            database.execute(f"INSERT INTO main.{table} SELECT {values} FROM newer.{table}")
    newer.unlink()
    assert format_of(segment) == 1


def test_segments_of_format_1_are_named(recording, store):
    for segment in sealed(store.path):
        rewrite_in_format_1(segment)
    symbolize(store, recording.program.debug_file)
    assert exports(store, "sqlite")["sqlite"] == recording.expected["sqlite"]


def test_a_damaged_segment_is_passed_over_with_a_warning(recording, store):
    sealed(store.path)[0].write_bytes(b"damage" * 1000)
    assert "its frames stay as they are" in store.ctl("symbolize", recording.program.debug_file).stderr
    assert store.folded("--run", 2) == recording.reference.folded()


def test_a_kill_at_any_step_leaves_each_segment_old_or_new(recording, folder, compile_program):
    store, switch, interrupted = Store(folder / "store"), folder / "switch", set()
    old, new = recording.without.folded(), recording.reference.folded()

    for step in itertools.count(1):
        shutil.rmtree(store.path, ignore_errors=True)
        shutil.copytree(recording.without.path, store.path)
        switch.write_text("0")
        environment = with_faults(compile_program, FAULT_SWITCH=switch, FAULT_HALT_AT=step, TMPDIR=folder)
        daemon = subprocess.Popen([BUILD / "perfconvd", "--config", os.devnull, "--no-collect", "--store", store.path,
                                   "--socket", folder / f"socket{step}"], env=environment, start_new_session=True)
        try:
            wait_until(lambda: (folder / f"socket{step}").exists() or switch.read_text() == "H", "the socket")
            with subprocess.Popen([BUILD / "perfconvctl", "--socket", folder / f"socket{step}", "symbolize",
                                   recording.program.debug_file]) as client:
                wait_until(lambda: switch.read_text() == "H" or client.poll() is not None, "the moment")
                kill_group(daemon, store.path)
        finally:
            kill_group(daemon, store.path)
        if client.returncode == 0:
            break
        interrupted |= {path.stem for path in store.path.glob("*.new")}
        assert all(store.folded("--run", number) in (old, new) for number in (1, 2))
        symbolize(store, recording.program.debug_file)
        assert store.folded("--all") == new + new
        assert {path.suffix for path in store.path.iterdir()} == {".db"}
    assert len(interrupted) == 2


def test_a_member_of_the_group_names_the_past_and_the_future(compile_program, folder, spawn, start_daemon,
                                                             unprivileged):
    """The daemon's user cannot read the debug file, nor the client's user the store."""
    require_root("to run the daemon and its client as two users")
    program = VendorProgram(compile_program, folder)
    running = [spawn(program.path, 200, "wait") for _ in range(4)]
    options = [word for each in running for word in ("--pid", each.pid)] + ["--frequency", 499]
    (folder / "store").mkdir(mode=0o700)
    os.chown(folder / "store", NOBODY - 1, NOBODY - 1)
    os.chown(program.debug_file, NOBODY, NOBODY)
    program.debug_file.chmod(0o600)

    daemon = start_daemon(*options)
    running[0].finish()
    daemon.stop()
    daemon = start_daemon(*options[2:])
    program.path.unlink()
    running[1].finish()
    os.chown(daemon.socket, 0, NOBODY)
    before = daemon.folded()
    assert unnamed(before) > 100

    assert symbolize(daemon, program.debug_file, user=unprivileged)["unnamed"] == 0
    after = daemon.folded()
    assert (unnamed(after), after.total()) == (0, before.total()) and named(after) > 100
    assert str(program.path) not in problems(daemon, "no-symbol")

    program.debug_file.unlink()
    running[2].finish()
    daemon.kill()
    daemon = start_daemon(*options[6:])
    running[3].finish()
    assert unnamed(daemon.folded()) == 0 and named(daemon.folded("--pid", running[3].pid)) > 50
    daemon.ctl("check")


def test_a_running_daemon_notices_a_new_debug_file(compile_program, folder, spawn, start_daemon):
    program = VendorProgram(compile_program, folder)
    earlier, staying = spawn(program.path, 200, "wait"), spawn(program.path, 1, "wait")
    daemon = start_daemon("--pid", earlier.pid, "--pid", staying.pid, "--frequency", 499)
    earlier.finish()
    assert unnamed(daemon.folded()) > 50
    program.install_debug_file()
    wait_until(lambda: unnamed(daemon.folded()) == 0, "the daemon to notice")
    assert named(daemon.folded()) > 50 and str(program.path) not in problems(daemon, "no-symbol")


def test_an_installed_debug_package_is_found_without_being_named(recording, store, folder):
    require_root("to mount over /usr/lib/debug in a namespace")
    identity = build_id(recording.program.full)
    (folder / f"debug/.build-id/{identity[:2]}").mkdir(parents=True)
    shutil.copy(recording.program.debug_file, folder / f"debug/.build-id/{identity[:2]}/{identity[2:]}.debug")
    assert symbolize(store)["named"] == 0
    run(require("unshare"), "--mount", "sh", "-c", 'mount --bind "$0" /usr/lib/debug && exec "$@"', folder / "debug",
        BUILD / "perfconvctl", "--store", store.path, "symbolize")
    assert store.folded() == recording.reference.folded()


def test_the_file_that_dwz_shares_is_sent_too(compile_program, folder, record):
    def share(debug_file):
        shutil.copy(debug_file, folder / "debug/twin")
        run(require("dwz"), "-m", folder / "debug/shared", "-M", "shared", debug_file, folder / "debug/twin")

    program = VendorProgram(compile_program, folder, prepare=share)
    store = record(program.path, 200, options=["-F", "499"])
    program.path.unlink()
    symbolize(store, program.debug_file)
    assert named(store.folded()) > 50
