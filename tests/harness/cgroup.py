"""Private cgroups, so that a test samples nothing but its own processes."""

import atexit
import contextlib
import os
import signal
import tempfile
from pathlib import Path

from .commands import wait_until
from .requirements import require_root, unavailable


def own_cgroup():
    """This process's cgroup v2 folder. On hybrid systems the tree is not at /sys/fs/cgroup."""
    memberships = Path("/proc/self/cgroup").read_text().splitlines()
    member = next((Path(line[3:]) for line in memberships if line.startswith("0::")), None)
    for line in Path("/proc/self/mountinfo").read_text().splitlines():
        root, mount_point = line.split()[3:5]
        if member and " - cgroup2 " in line and member.is_relative_to(root):
            return mount_point / member.relative_to(root)
    return unavailable("needs a mounted cgroup v2 tree")


class Cgroup:
    """Stands for its folder on a command line. Leaving its `with` block kills what is left inside.

    It is removed only when the tests end, so that no daemon can still be sampling it, in whatever order they stop."""

    def __init__(self, path):
        self.path = path

    @classmethod
    def create(cls):
        require_root("to sample a cgroup")
        try:
            path = Path(tempfile.mkdtemp(prefix="perfconv-test-", dir=own_cgroup()))
        except OSError as error:
            unavailable(f"needs to create a cgroup: {error}")
        path.chmod(0o755)
        return cls(path)

    def child(self, name):
        (self.path / name).mkdir()
        return Cgroup(self.path / name)

    def command(self, *command):
        """A command line that joins this cgroup and then becomes `command`."""
        return ["/bin/sh", "-c", 'echo $$ > "$0/cgroup.procs" && exec "$@"', self.path, *command]

    def _kill_members(self):
        for members in self.path.rglob("cgroup.threads"):
            for pid in filter(None, map(int, members.read_text().split())):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        return "populated 0" in (self.path / "cgroup.events").read_text()

    def __str__(self):
        return str(self.path)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        wait_until(self._kill_members, "the cgroup to empty")
        atexit.register(self._remove)

    def _remove(self):
        for path, _, _ in os.walk(self.path, topdown=False):
            os.rmdir(path)
