"""What the kernel does not report: mappings whose records were lost, unmapping, and command lines."""

import contextlib
import os
import re
import shutil
import time
from pathlib import Path

import pytest

from harness import require_root, wait_until
from harness.faults import paused, stopped
from harness.profiler import assert_chain, problems

pytestmark = pytest.mark.stress

OVERFLOW = "toggle 60000"  # more records than the largest ring holds


class Mapper:
    """programs/mapper.c, running."""

    def __init__(self, program):
        self.program = program
        self.pid = program.pid
        assert program.stdout.readline()

    def do(self, *lines):
        """Gives the last answer."""
        for line in lines:
            self.program.stdin.write(f"{line}\n".encode())
            self.program.stdin.flush()
            answer = self.program.stdout.readline()
            assert answer, line
        return answer


@pytest.fixture
def mapper(compile_program, spawn):
    return Mapper(spawn(compile_program("mapper.c", "-no-pie")))


@pytest.fixture
def load(compile_program):
    """load("first") is the line that loads a library with the function in_first."""
    flags = ("-DLIBRARY", "-shared", "-fPIC")
    return lambda name: f"load {compile_program('relay.c', f'-DNAME=in_{name}', *flags, name=name)}"


def count(daemon, cause):
    return sum(problems(daemon, cause).values())


@pytest.mark.parametrize("afterwards", [[], ["toggle 1"]], ids=["silence", "another-record"])
def test_a_library_that_was_replaced_unseen_lends_no_names(afterwards, profiler, mapper, load):
    daemon = profiler.start("--pid", mapper.pid)
    address = mapper.do(load("first"))
    with paused(daemon):
        assert mapper.do(OVERFLOW, load("other")) == address
    mapper.do(*afterwards, "call 150")

    stacks = daemon.folded()
    assert not stacks.through("in_first")
    assert_chain(stacks, "main", "visit", "enter", "in_other")
    assert count(daemon, "process-records-lost") >= (1000 if afterwards else 1)


def test_a_library_that_came_and_went_unseen_gets_no_names(start_daemon, backend, mapper, load):
    """/proc shows the same before and after. The rate is low, so that the samples fit into their ring."""
    daemon = start_daemon("--pid", mapper.pid, "--backend", backend, "--frequency", 49)
    address = mapper.do(load("first"))
    with paused(daemon):
        assert mapper.do(OVERFLOW, load("other"), "call 300", load("first"), "burn 300") == address

    stacks = daemon.folded()
    assert not stacks.through("in_first")
    assert_chain(stacks, "main", "at_home", at_least=8)
    assert count(daemon, "mappings-in-doubt") == (stacks - stacks.whole()).total() >= 8


def place_in_maps(reader, pid):
    """How far a process has read another's /proc/PID/maps; 0 if it does not have the file open."""
    for link in Path(f"/proc/{reader}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(link) == f"/proc/{pid}/maps":
                return int(Path(f"/proc/{reader}/fdinfo/{link.name}").read_text().split()[1])
    return 0


def test_a_library_that_is_replaced_during_a_rescan_lends_no_names(start_daemon, backend, mapper, load):
    """The library comes early in a long list of mappings, and changes once the daemon has read past it."""
    require_root("to see the daemon's descriptors")
    first, other = load("first"), load("other")
    address = mapper.do("map 50000", first)
    daemon = start_daemon("--pid", mapper.pid, "--backend", backend, "--frequency", 49)
    [child] = daemon.children()

    def replace_during_a_rescan():
        daemon.status()
        with stopped(child):
            mapper.do(OVERFLOW, "burn 100")
        deadline = time.monotonic() + 2
        while place_in_maps(child, mapper.pid) < 16384 and time.monotonic() < deadline:
            pass
        with stopped(child):
            return place_in_maps(child, mapper.pid) >= 16384 and mapper.do(other)

    assert wait_until(replace_during_a_rescan, "a rescan to be caught halfway") == address
    wait_until(lambda: mapper.do("call 200") and daemon.folded().through("enter"), "the library to have names")
    stacks = daemon.folded()
    assert not stacks.through("in_first")
    assert stacks.through("main", "visit", "enter", "in_other")


def test_an_unseen_exec_changes_the_names(profiler, mapper, compile_program):
    successor = compile_program("mapper.c", "-no-pie", "-DHOME=elsewhere", name="successor")
    daemon = profiler.start("--pid", mapper.pid)
    with paused(daemon):
        mapper.do(OVERFLOW, f"exec {successor}", "burn 20")
    mapper.do("burn 150")

    stacks = daemon.folded()
    assert not stacks.through("at_home")
    assert_chain(stacks.of("successor"), "main", "elsewhere")
    assert (str(successor),) * 2 in [(row["executable"], row["command_line"]) for row in daemon.list("processes")]


def test_a_process_that_ends_before_it_can_be_read_gets_no_names(start_daemon, backend, mapper, load):
    daemon = start_daemon("--pid", mapper.pid, "--backend", backend, "--frequency", 49)
    mapper.do(load("first"))
    with paused(daemon):
        mapper.do(OVERFLOW, load("other"), "call 300")
        mapper.program.finish()

    assert not daemon.folded().through("in_first")
    assert count(daemon, "mappings-in-doubt") >= 8


def test_50000_quick_mappings_lose_no_records(profiler, mapper, load):
    require_root("to lock large rings")
    daemon = profiler.start("--pid", mapper.pid)
    mapper.do("map 50000", load("first"), "call 150")

    assert_chain(daemon.folded(), "main", "visit", "enter", "in_first")
    assert count(daemon, "process-records-lost") == 0


def memory_in_kib(pid):
    return int(re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1])


def test_forks_share_their_mappings(start_daemon, mapper):
    daemon = start_daemon("--pid", mapper.pid)
    for _ in range(15):
        mapper.do("map 2000")
        daemon.status()
    before = memory_in_kib(*daemon.children())
    mapper.do("fork 100")

    assert daemon.status()["tracked_processes"] > 100
    assert memory_in_kib(*daemon.children()) - before < 30_000  # copies would take 94,000


def open_files(pid):
    found = set()
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found.add(os.readlink(link))
    return found


def test_an_unloaded_library_is_closed_and_the_rest_keep_their_names(start_daemon, mapper, load, folder):
    require_root("to see the daemon's descriptors")
    plugin = shutil.copy(load("first").split()[1], folder / "plugin")
    daemon = start_daemon("--pid", mapper.pid, "--frequency", 999)

    def is_held():
        return any(str(plugin) in path for pid in daemon.children() for path in open_files(pid))

    mapper.do(f"load {plugin}", "call 100")
    assert_chain(daemon.folded(), "main", "visit", "enter", "in_first")
    assert is_held()
    os.unlink(plugin)
    mapper.do("scatter 1000", "unload")
    wait_until(lambda: not is_held(), "the library to be closed", timeout=60)
    mapper.do("burn 100")
    assert_chain(daemon.folded(), "main", "at_home")


def command_lines(daemon, comm):
    return [row["command_line"] for row in daemon.list("processes") if row["comm"] == comm]


@pytest.mark.parametrize("steps", [["burn 20", "name other"], ["move", "burn 20"]],
                         ids=["renamed", "first-thread-gone"])
def test_a_process_has_its_command_line(steps, profiler, mapper):
    daemon = profiler.start("--pid", mapper.pid)
    with paused(daemon):
        mapper.do(*steps)
    assert command_lines(daemon, "mapper") == mapper.program.args


def test_a_process_that_is_sampled_during_exec_has_its_command_line(compile_program, cgroup, spawn, start_daemon):
    """So many arguments make the last step of exec take milliseconds. The programs then only wait."""
    program = compile_program("spinner.c")
    daemon = start_daemon("--cgroup", cgroup, "--frequency", 10000)
    for _ in range(10):
        spawn(program, *["0"] * 50000, "wait", cgroup=cgroup)

    lines = command_lines(daemon, "spinner")
    assert len(lines) == 10 and all(line.startswith(f"{program} 0 0 0") for line in lines)
