"""A file system that does not answer costs its own files' names, and nothing else."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import Stacks, require, require_root, run, unavailable, wait_until
from harness.profiler import problems

pytestmark = pytest.mark.stress

FOREVER = 10**6

# A daemon that waits for the file system takes this long to fail a test.
PATIENCE = 40

# Of a server. It outlasts any one wait, so that its end makes no test pass.
LIFETIME = 150


class FileSystem:
    """programs/stalling_fs.c. `backing` has the files that processes inside see at `path`."""

    def __init__(self, backing, path, server):
        self.backing, self.path, self.server = backing, path, server

    def inside(self, *command):
        return [require("nsenter"), f"--mount=/proc/{self.server.pid}/ns/mnt", *command]

    def add(self, program, name):
        shutil.copy(program, self.backing / name)
        return self.path / name

    def pause(self):
        self.server.send_signal(signal.SIGSTOP)
        os.waitpid(self.server.pid, os.WUNTRACED)

    def resume(self):
        self.server.send_signal(signal.SIGCONT)

    def turn_deaf(self):
        self.server.send_signal(signal.SIGUSR1)

    def drop_cache(self, name):
        run(*self.inside("dd", f"if={self.path / name}", "iflag=nocache", "count=0"))


def end(servers):
    for server in servers:
        server.kill()
        server.wait(PATIENCE)


@pytest.fixture
def servers(cleanup):
    """They are ended before `cleanup` waits for any process that uses them."""
    started = []
    yield started
    end(started)


@pytest.fixture
def mount(folder, spawn, compile_program, servers):
    require_root("to mount a file system")
    if not os.path.exists("/dev/fuse"):
        unavailable("needs /dev/fuse")

    def start(path=folder / "mount", lifetime=LIFETIME):
        backing = folder / f"backing{len(servers)}"
        backing.mkdir()
        path.mkdir(exist_ok=True)
        servers.append(spawn(compile_program("stalling_fs.c"), backing, path, lifetime))
        assert servers[-1].stdout.readline() == b"ready\n"
        return FileSystem(backing, path, servers[-1])

    return start


@pytest.fixture
def start(start_daemon, cgroup, servers):
    return lambda: start_daemon("--cgroup", cgroup, "--frequency", 499, release=lambda: end(servers))


@pytest.fixture
def assert_unharmed(spawn, compile_program, cgroup):
    def check(daemon):
        spawn(compile_program("three_to_one.c"), 200, cgroup=cgroup).finish()
        answer = daemon.ctl("export", "--format", "folded", "--comm", "three_to_one", timeout=PATIENCE)
        assert "still being named" not in answer.stderr
        stacks = daemon.folded("--comm", "three_to_one")
        assert stacks.whole().through("main", "heavy").total() > 40
        assert daemon.status()["samples"]["lost"] == 0
        assert "replaced" not in daemon.log()
    return check


def assert_stops(daemon):
    daemon.process.terminate()
    assert daemon.process.wait(PATIENCE) == 0
    daemon.kill()


def named(daemon, comm, *chain):
    answer = daemon.ctl("export", "--format", "folded", check=False, timeout=PATIENCE)
    return Stacks.parse(answer.stdout).of(comm).through(*chain).total()


@pytest.fixture
def remote_spinner(mount, spawn, compile_program, cgroup):
    """A file system, and a program that runs from it without needing any more of it."""
    files = mount()
    program = spawn(*files.inside(files.add(compile_program("spinner.c"), "remote"), FOREVER, "wait"), cgroup=cgroup)
    return files, program


@pytest.mark.parametrize("when", ["start", "reload"])
def test_the_daemon_starts_samples_and_stops(when, remote_spinner, start, assert_unharmed):
    files, program = remote_spinner
    program.go()
    daemon = start() if when == "reload" else None
    files.turn_deaf()
    if daemon:
        daemon.reload(PATIENCE)
    daemon = daemon or start()

    assert_unharmed(daemon)
    wait_until(lambda: str(files.path / "remote") in problems(daemon, "file-not-answering"), "the problem")
    assert_stops(daemon)


def test_names_come_once_it_answers_again(remote_spinner, start):
    files, program = remote_spinner
    program.go()
    files.pause()
    daemon = start()
    wait_until(lambda: problems(daemon, "file-not-answering"), "the problem")
    assert named(daemon, "remote", "b") == 0

    files.resume()
    wait_until(lambda: named(daemon, "remote", "main", "a", "b") > 20, "names", PATIENCE)


def test_a_file_that_is_open_already_is_never_touched_again(remote_spinner, start, assert_unharmed):
    """Its first sample would take a stat() and page faults, and the daemon's end a close()."""
    files, program = remote_spinner
    daemon = start()
    daemon.status()
    files.drop_cache("remote")
    files.turn_deaf()
    program.go()

    assert_unharmed(daemon)
    assert named(daemon, "remote", "main", "a", "b") > 0
    assert_stops(daemon)


def test_a_remote_file_that_is_rewritten_in_place_gets_its_new_names(mount, start, spawn, compile_program, cgroup):
    files, daemon = mount(), start()
    for source in "spinner.c", "three_to_one.c":
        path = files.add(compile_program(source), "remote")
        files.drop_cache("remote")
        spawn(*files.inside(path, 200, "wait"), cgroup=cgroup).finish()
        daemon.status()

    assert 50 < named(daemon, "remote", "main", "a", "b") < 150
    assert named(daemon, "remote", "main", "heavy") > 40


def test_a_search_for_debug_files_does_not_hold_up_names(mount, start, spawn, compile_program, cgroup, folder,
                                                         assert_unharmed):
    files = mount(folder / ".debug")
    run(require("objcopy"), "--strip-debug", f"--add-gnu-debuglink={os.devnull}", compile_program("spinner.c"),
        folder / "linked")
    files.turn_deaf()
    daemon = start()
    spawn(*files.inside(folder / "linked", FOREVER), cgroup=cgroup)

    wait_until(lambda: named(daemon, "linked", "main", "a", "b") > 20, "the names in its symbol table", PATIENCE)
    assert_unharmed(daemon)
    assert_stops(daemon)


@pytest.mark.parametrize("kind", ["map", "dump"])
def test_files_of_generated_code_are_read_and_may_stall(kind, mount, start, spawn, compile_program, cgroup,
                                                        assert_unharmed):
    jit, files, daemon = compile_program("jit.c"), mount(), start()
    script = f'exec 9<"$0" && mount --bind {files.path} /tmp && cd /tmp && exec /proc/self/fd/9 "$@"'
    spawn(*files.inside("sh", "-c", script, jit, "name:runtime", f"{kind}:0:first", f"run:0:{FOREVER}"), cgroup=cgroup)
    wait_until(lambda: named(daemon, "runtime", "run", "first") > 20, "names", PATIENCE)
    files.turn_deaf()

    assert_unharmed(daemon)
    assert_stops(daemon)


def test_an_opener_that_is_killed_is_replaced(start, spawn, cgroup):
    daemon = start()
    [child] = daemon.children()
    [opener] = Path(f"/proc/{child}/task/{child}/children").read_text().split()
    os.kill(int(opener), signal.SIGKILL)
    wait_until(lambda: spawn("true", cgroup=cgroup).wait() == 0 and daemon.children() not in ([], [child]), "another")

    assert "opens files has ended" in daemon.log()
    assert daemon.status()["backend"]


def test_a_paused_server_ends_by_itself(mount):
    files = mount(lifetime=1)
    files.server.send_signal(signal.SIGSTOP)
    assert files.server.wait(PATIENCE) == -signal.SIGKILL
