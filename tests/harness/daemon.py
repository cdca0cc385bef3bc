"""A live perfconvd on a private store and socket."""

import contextlib
import os
import select
import signal
import socket
import struct
import subprocess
import tempfile
from pathlib import Path

from .commands import BUILD, TIMEOUT_SECONDS, product, wait_until
from .requirements import require_sampling
from .store import Source

SCOPES = {"--pid", "--cgroup", "--no-collect"}


def daemon_command(folder, *options, user=None, build=BUILD):
    """The command line of a daemon that keeps to `folder` and ignores the system's config."""
    words = [str(option) for option in options]
    names = {word.split("=")[0] for word in words}
    if not names & SCOPES:
        raise ValueError("a test's daemon needs --pid, --cgroup or --no-collect; "
                         "sampling the whole host belongs in tests/vm")
    defaults = {"--config": os.devnull, "--store": folder / "store", "--socket": folder / "socket"}
    private = [f"{name}={value}" for name, value in defaults.items() if name not in names]
    return [str(product("perfconvd", user, build)), *private, *words]


class Daemon(Source):
    """Sampling once constructed. Leaving its `with` block stops it, and expects a clean exit.

    release() ends whatever may hold the daemon in the kernel, where no signal reaches it."""

    def __init__(self, folder, *options, user=None, build=BUILD, prefix=(), release=lambda: None, **settings):
        self.release = release
        self.store = folder / "store"
        self.socket = folder / "socket"
        super().__init__("--socket", self.socket, user)
        command = [*prefix, *daemon_command(folder, *options, user=user, build=build)]
        if "--no-collect" not in options:
            require_sampling(user)
        self.stopped = False
        self.log_file = tempfile.TemporaryFile("a+b")
        self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=self.log_file,
                                        **{**(user.settings() if user else {}), **settings})
        self.pid = self.process.pid
        try:
            wait_until(self._accepts, "the daemon's socket")
        except BaseException:
            self.kill()
            raise

    def _accepts(self):
        assert self.process.poll() is None, f"perfconvd exited with {self.process.returncode}:\n{self.log()}"
        with socket.socket(socket.AF_UNIX) as probe:
            if probe.connect_ex(str(self.socket)) != 0:
                return False
            # The child of a daemon that was just killed may still hold the old socket.
            owner, _, _ = struct.unpack("iII", probe.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
            return owner == self.pid

    def log(self):
        self.log_file.seek(0)
        return self.log_file.read().decode(errors="replace")

    def reload(self, timeout=TIMEOUT_SECONDS):
        """Returns once the new child is sampling."""
        done = self.log().count("new settings are in effect")
        self.process.send_signal(signal.SIGHUP)
        wait_until(lambda: self.log().count("new settings are in effect") > done, "the reload", timeout)

    def stop(self, signal_number=signal.SIGTERM):
        self.process.send_signal(signal_number)
        try:
            status = self.process.wait(TIMEOUT_SECONDS)
        finally:
            self.kill()
        assert status == 0, f"perfconvd exited with {status}:\n{self.log()}"

    def kill(self):
        """Returns once its child, which the kernel kills in turn, has gone too."""
        self.stopped = True
        children = []
        if self.process.poll() is None:
            with contextlib.suppress(OSError):
                children = [os.pidfd_open(child) for child in self.children()]
        self.process.kill()
        self.release()
        self.process.wait(TIMEOUT_SECONDS)
        for child in children:
            select.select([child], [], [], TIMEOUT_SECONDS)
            os.close(child)

    def children(self):
        return [int(pid) for pid in Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with self.log_file:
            if not self.stopped:
                self.stop()
            print(self.log(), end="")  # pytest shows it if the test failed
