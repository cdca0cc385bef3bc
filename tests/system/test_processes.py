"""Each sample gets the names of the program and libraries that were there at its time."""

import os
import shutil
from pathlib import Path

import pytest

from harness import BUILD, Source, require, require_root, run, wait_until
from harness.profiler import assert_chain

pytestmark = pytest.mark.stress


@pytest.fixture
def relay(compile_program):
    """relay("first") gives a program of that name, which spends its time in main -> in_first."""
    return lambda name, *flags: compile_program("relay.c", f"-DNAME=in_{name}", "-no-pie", *flags, name=name)


@pytest.fixture
def library(compile_program):
    return lambda name: compile_program("relay.c", f"-DNAME=in_{name}", "-DLIBRARY", "-shared", "-fPIC", name=name)


def assert_own_names(stacks, *names, caller="main"):
    for name in names:
        assert_chain(stacks, caller, f"in_{name}")
        assert {stack[0] for stack in stacks.through(f"in_{name}")} == {name}


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_a_binary_that_is_gone_keeps_its_names(fate, profiler, relay, spawn, folder):
    path = Path(shutil.copy(relay("old"), folder))
    program = spawn(path, 100, "wait")
    path.unlink()
    if fate == "replaced":
        shutil.copy(relay("new"), path)
    daemon = profiler.start("--pid", program.pid)
    program.finish()
    assert_chain(daemon.folded(), "main", "in_old")


@pytest.mark.parametrize("padding", [0, 9 << 20], ids=["small", "too-large-to-copy"])
def test_a_binary_that_is_overwritten_in_place_never_gets_the_next_ones_names(padding, profiler, relay, folder):
    path = Path(shutil.copy(relay("old"), folder))
    os.truncate(path, path.stat().st_size + padding)
    stacks = profiler.record("sh", "-c", '"$0" 100 && cp "$1" "$0"', path, relay("new")).folded().of("old")

    assert stacks.total() >= 50 and not stacks.through("in_new")
    if padding == 0:
        assert_chain(stacks, "main", "in_old")


def test_a_containers_binary_is_not_confused_with_the_hosts(profiler, relay, spawn, cgroup, folder):
    inside = folder / "bin"
    inside.mkdir()
    shutil.copy(relay("decoy"), inside / "program")
    daemon = profiler.start("--cgroup", cgroup)
    script = 'mount -t tmpfs none "$0" && cp "$1" "$0/program" && exec "$0/program" 100 wait'
    program = spawn(require("unshare"), "-m", "sh", "-c", script, inside, relay("real"), "wait", cgroup=cgroup)
    daemon.status()
    program.finish()
    assert_chain(daemon.folded(), "main", "in_real")


def test_a_daemon_in_a_pid_namespace_uses_its_pids(profiler, relay, folder):
    require_root("to make namespaces")
    store = folder / "store"
    result = run(require("unshare"), "-pf", "--mount-proc", BUILD / "perfconvctl", "--store", store, "record",
                 *profiler.options, "--", "sh", "-c", 'echo $$ && exec "$0" 100', relay("first"))
    assert_chain(Source("--store", store).folded("--pid", int(result.stdout)), "main", "in_first")


def test_exec_changes_the_names_of_the_same_addresses(profiler, relay):
    assert_own_names(profiler.record(relay("first"), 100, relay("other"), 100).folded(), "first", "other")


def test_programs_that_share_a_pid_keep_their_own_names(profiler, relay, compile_program, folder):
    require_root("to make namespaces")
    store = Source("--store", folder / "store")
    run(require("unshare"), "-pf", "--mount-proc", BUILD / "perfconvctl", *store.address, "record", *profiler.options,
        "--", compile_program("launcher.c"), 777, 3, 40, relay("first"), relay("other"))
    assert_own_names(store.folded("--pid", 777), "first", "other")
    assert sum(row["comm"] in ("first", "other") for row in store.list("processes", "--pid", 777)) == 6


def test_libraries_that_alternate_at_one_address_keep_their_own_names(profiler, library, compile_program):
    store = profiler.record(compile_program("loader.c"), 10, "close", *[library("first"), library("other")] * 10)
    assert len(set(store.result.stdout.split())) == 1
    assert_own_names(store.folded(), "first", "other", caller="enter")


def test_a_thousand_libraries_are_all_named(profiler, library, compile_program, folder):
    code = library("0000").read_bytes()
    paths = [folder / f"{number:04}" for number in range(1000)]
    for path in paths:
        path.write_bytes(code.replace(b"in_0000", f"in_{path.name}".encode()))
    stacks = profiler.record(compile_program("loader.c"), 1, "keep", *paths).folded().through("visit")

    inside = stacks.where(lambda stack: any(frame.startswith("in_") for frame in stack))
    assert len({stack[0] for stack in inside}) > 600 and inside.total() > 0.95 * stacks.total()
    assert inside == inside.where(lambda stack: f"in_{stack[0]}" in stack).through("main", "visit", "enter").whole()


def test_short_processes_have_whole_named_stacks(profiler, relay, compile_program):
    stacks = profiler.record(compile_program("launcher.c"), 0, 200, 5, relay("short")).folded()
    assert_chain(stacks, "main", "in_short", at_least=500)
    assert stacks.whole().total() >= 0.98 * stacks.total(), (stacks - stacks.whole()).most_common(5)


def test_the_process_table_shrinks_after_many_execs(profiler, relay, compile_program, cgroup, spawn):
    daemon = profiler.start("--cgroup", cgroup)
    spawn(compile_program("launcher.c"), 0, 2000, 0, relay("brief", "-static"), cgroup=cgroup).finish()
    assert daemon.status()["tracked_processes"] > 10
    wait_until(lambda: daemon.status()["tracked_processes"] <= 1, "the table to empty", timeout=30)


def test_a_process_has_its_unit_cgroup_and_container(profiler, relay, cgroup, spawn):
    container = "0123456789abcdef" * 4
    scope = cgroup.child("system.slice").child(f"docker-{container}.scope")
    daemon = profiler.start("--cgroup", cgroup)
    program = spawn(relay("first"), 100, "wait", cgroup=scope)
    program.finish()

    [row] = [row for row in daemon.list("processes", "--unit", scope.path.name) if row["comm"] == "first"]
    assert (row["pid"], row["container"]) == (program.pid, container)
    assert row["cgroup"].endswith(f"/{cgroup.path.name}/system.slice/{scope.path.name}")


def test_odd_names_of_threads_code_and_folders_stay_apart(profiler, compile_program, folder, cleanup, spawn):
    (folder / "my dir").mkdir()
    binary = shutil.copy(compile_program("jit.c"), folder / "my dir/a (b) c")
    names = ["DOM Worker 2", "[NET 0]", os.fsdecode("x€".encode()[:-1])]
    steps = [step for name in names for step in (f"name:{name}", "run:0:80")]
    program = spawn(binary, "map:0:a;b\x1b[0m", "wait", *steps)
    cleanup.callback(os.unlink, f"/tmp/perf-{program.pid}.map")
    assert program.stdout.readline() == b"ready\n"
    daemon = profiler.start("--pid", program.pid)
    program.finish()

    stacks = daemon.folded()
    for comm in ("DOM Worker 2", "[NET 0]", "x??"):
        assert_chain(stacks.of(comm), "main", "run", "a_b_[0m", at_least=30)
    assert str(binary) in [row["executable"] for row in daemon.list("processes")]


def test_binaries_that_last_milliseconds_keep_their_names_after_a_storm_of_mappings(profiler, compile_program, folder):
    """A burst of mappings makes the daemon stop waking for each one for a while. The storm is such a burst."""
    loop = '"$1" map 20000 && for i in $(seq 40); do cp "$0" "brief$i" && "./brief$i" 10; rm "brief$i"; done'
    store = profiler.record("sh", "-c", loop, compile_program("spinner.c"), compile_program("restless.c"), cwd=folder)
    stacks = store.folded("--binary", "brief*")
    assert stacks.total() >= 100 and stacks.share("main", "a", "b") >= 0.5
