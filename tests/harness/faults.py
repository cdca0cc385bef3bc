"""Daemons whose file operations fail or halt, by programs/io_faults.c, and killing them."""

import contextlib
import ctypes
import os
import signal
from pathlib import Path

from .commands import run, wait_until


def with_faults(compile_program, **variables):
    return with_library(compile_program("io_faults.c", "-shared", "-fPIC"), **variables)


def with_library(library, **variables):
    """An environment that preloads the library, with these variables."""
    return {**os.environ, "LD_PRELOAD": str(library), **{name: str(value) for name, value in variables.items()},
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}


def is_locked(store):
    """Whether some process of a killed daemon has yet to let go."""
    inodes = {f":{path.stat().st_ino} " for path in store.glob("*.lock")}
    return any(inode in line for line in Path("/proc/locks").read_text().splitlines() for inode in inodes)


def kill_group(process, store):
    """For a daemon that was started in a session of its own."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    wait_until(lambda: not is_locked(store), "the whole daemon to end")


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: "\nState:\tT" in Path(f"/proc/{pid}/status").read_text(), "the process to stop")
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@contextlib.contextmanager
def paused(daemon):
    """Stops the process that reads the rings. Afterwards it has caught up."""
    [child] = daemon.children()
    daemon.status()
    with stopped(child):
        yield
    daemon.status()


def lose_samples(daemon, cgroup, spinner, milliseconds):
    """Stops a daemon that has a session of its own, while programs/spinner.c runs in its cgroup and overfills
    its rings."""
    os.killpg(daemon.pid, signal.SIGSTOP)
    try:
        run(*cgroup.command(spinner, milliseconds))
    finally:
        os.killpg(daemon.pid, signal.SIGCONT)
    # perf tells of a loss with the next record on that CPU, once there is room.
    daemon.status()
    for cpu in os.sched_getaffinity(0):
        run(*cgroup.command("taskset", "-c", cpu, spinner, 5))


def fill(path):
    with contextlib.suppress(OSError), open(path, "wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


def mount_private_tmpfs(path, size="2m"):
    """For a child process, which gets a mount namespace of its own."""
    libc = ctypes.CDLL(None)
    new_namespace, recursively_private = 0x20000, 0x4000 | 0x40000
    assert libc.unshare(new_namespace) == 0
    assert libc.mount(None, b"/", None, recursively_private, None) == 0
    assert libc.mount(b"tmpfs", bytes(path), b"tmpfs", 0, f"size={size},mode=700".encode()) == 0
