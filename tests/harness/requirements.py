"""What a test needs from the machine. Lacking it is a loud skip for users and a failure when CI=true."""

import os
import shutil
from pathlib import Path

import pytest


def unavailable(reason):
    __tracebackhide__ = True
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def require(*programs):
    """Gives the path of the first program, once all are found."""
    for program in programs:
        if not shutil.which(program):
            unavailable(f"needs {program}: run `make deps`")
    return shutil.which(programs[0])


def require_root(purpose):
    if os.geteuid() != 0:
        unavailable(f"needs root {purpose}")


def perf_event_paranoid():
    return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def require_sampling(user=None):
    """Needs `user`, or else the caller, to be allowed to sample its own processes."""
    if (user or os.geteuid() != 0) and perf_event_paranoid() > 2:
        unavailable("needs kernel.perf_event_paranoid of 2 or less to sample without root")
