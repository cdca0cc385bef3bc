"""A daemon in a cgroup namespace, as in a container, beside a service that is outside it."""

import pytest

from harness import require
from harness.heap import preloading, tell

# Leaves one mount of cgroup2: the namespace's own, or that and then the host's.
MOUNTS = """
host=$(findmnt -nrt cgroup2 -o TARGET | head -n 1)
mkdir "$0/own" "$0/host"
mount -t cgroup2 none "$0/own"
if [ "$1" = with-host ]; then mount --bind "$host" "$0/host"; fi
umount --lazy "$host"
shift
exec "$@"
"""


@pytest.mark.parametrize("mounts", ["with-host", "own-only"])
def test_units_are_right_or_status_says_why_not(mounts, cgroup, folder, spawn, start_daemon, compile_program):
    service, container = cgroup.child("shop.service"), cgroup.child("pod").child("container.scope")
    program = spawn(compile_program("spinner.c"), 100, "wait", cgroup=service)
    unshare = require("unshare", "findmnt"), "--cgroup", "--mount", "--propagation", "private"
    daemon = start_daemon("--pid", program.pid, "--frequency", 199,
                          prefix=container.command(*unshare, "sh", "-ec", MOUNTS, folder, mounts))
    puppet = spawn(*preloading(folder), compile_program("heap/puppet.c"), cgroup=service)
    tell(puppet, "first 5000")
    program.finish()

    places = {row["event"]: (row["unit"], row["cgroup"]) for row in daemon.list("processes")}
    if mounts == "with-host":
        assert places["heap"] == places["cpu-clock"] and places["heap"][0] == "shop.service"
        assert str(service).endswith(places["heap"][1]) and daemon.status()["cgroup_warning"] is None
    else:
        assert places == {"heap": ("", ""), "cpu-clock": ("", "")}
        assert "Warning:   the daemon is in a cgroup namespace" in daemon.ctl("status").stdout
