"""What a process of --pid has started is still sampled once a reload or a crash has replaced the daemon's child."""

import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from harness import wait_until

pytestmark = pytest.mark.stress


def replace_child(daemon, how):
    if how == "reload":
        return daemon.reload()
    [child] = daemon.children()
    os.kill(child, signal.SIGKILL)
    wait_until(lambda: daemon.children() not in ([], [child]), "another child")
    return daemon.status()


@pytest.fixture
def shell(spawn, cgroup, compile_program, folder):
    """start(NAME) has it start a spinner of that name, which burns 200 ms once finish(NAME) lets it."""
    class Shell:
        process = spawn("sh", cgroup=cgroup)

        def start(self, name, line="{} &"):
            shutil.copy(compile_program("spinner.c"), folder / name)
            os.mkfifo(folder / f"{name}.go")
            command = f"{folder}/{name} 200 wait <> {folder}/{name}.go"
            os.write(self.process.stdin.fileno(), f"{line.format(command)}\n".encode())
            assert self.process.stdout.readline() == b"ready\n"

        def finish(self, *names):
            for name in names:
                (folder / f"{name}.go").write_text("g")
            wait_until(lambda: not set(names) & self.running(), "the programs to end")

        def running(self):
            try:
                members = (cgroup.path / "cgroup.procs").read_text().split()
                return {Path(f"/proc/{pid}/comm").read_text().strip() for pid in members}
            except (FileNotFoundError, ProcessLookupError):
                return self.running()
    return Shell()


def counts(daemon, *names):
    stacks = daemon.folded()
    return [stacks.of(name).through("main", "a", "b").total() for name in names]


@pytest.mark.parametrize("how", ["reload", "crash"])
@pytest.mark.parametrize("root_ends", [False, True], ids=["root-lives", "root-ends"])
def test_the_next_child_samples_the_descendants_of_a_pid(how, root_ends, shell, start_daemon):
    shell.start("earlier")
    daemon = start_daemon("--pid", shell.process.pid, "--frequency", 499)
    shell.start("child")
    shell.start("orphan", "({} &)")
    daemon.status()
    if root_ends:
        shell.process.finish()
    replace_child(daemon, how)
    replace_child(daemon, how)
    shell.finish("earlier", "child", "orphan")

    # 100 each is once: neither missed nor attached to twice.
    assert counts(daemon, "earlier", "child", "orphan") == [0, *[pytest.approx(100, abs=30)] * 2]


def test_a_child_that_was_born_unseen_is_found(shell, start_daemon):
    daemon = start_daemon("--pid", shell.process.pid, "--frequency", 499)
    shell.start("seen")
    daemon.status()
    os.kill(*daemon.children(), signal.SIGSTOP)
    time.sleep(0.02)  # /proc tells start times to a hundredth of a second
    shell.start("unseen")
    replace_child(daemon, "crash")
    shell.finish("seen", "unseen")

    assert counts(daemon, "seen", "unseen") == [pytest.approx(100, abs=30)] * 2


def test_a_pid_that_a_reload_removes_takes_its_children_along(shell, start_daemon, spawn, compile_program, folder):
    config = folder / "perfconvd.conf"
    config.write_text(f"pid = {shell.process.pid}\n")
    staying = spawn(compile_program("spinner.c"), 10**6)
    daemon = start_daemon("--pid", staying.pid, "--frequency", 499, "--config", config)
    shell.start("child")
    config.write_text("")
    daemon.reload()
    shell.finish("child")

    assert counts(daemon, "child") == [0]
