"""The fixtures that all tests share, and the closing count. The helpers behind them are in harness/."""

import contextlib
import itertools
import os
import signal

import pytest

pytest.register_assert_rewrite("harness")

from harness import Cgroup, Compiler, Daemon, Store, Unprivileged, public_folder, start_program  # noqa: E402
from harness.clickhouse import Server  # noqa: E402
from harness.hosts import Hosts  # noqa: E402
from harness.incidents import Incidents  # noqa: E402
from harness.profiler import BACKENDS, Profiler  # noqa: E402
from harness.requirements import require_root  # noqa: E402

# The caller's own daemon must never answer for a test.
os.environ.pop("PERFCONV_SOCKET", None)
os.environ.pop("NOTIFY_SOCKET", None)
os.environ.pop("DEBUGINFOD_URLS", None)

# A shell's background job ignores this signal, and the programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def cleanup():
    """An ExitStack that unwinds when the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def folder(cleanup):
    """Like tmp_path, but short enough for a socket's address and open to the unprivileged user."""
    return cleanup.enter_context(public_folder())


@pytest.fixture(scope="session")
def compile_program():
    """compile_program("spinner.c", "-static", compiler="clang") gives the path of the executable."""
    with public_folder() as cache:
        yield Compiler(cache).compile


@pytest.fixture(scope="session")
def record():
    """record(program, 300, options=["-F", "499"]) runs `perfconvctl record` and gives its new Store."""
    with public_folder() as parent:
        numbers = itertools.count()
        yield lambda *command, **settings: Store(parent / f"{next(numbers)}.store").record(*command, **settings)


@pytest.fixture
def start_daemon(folder, cleanup):
    """start_daemon("--pid", pid) gives a sampling Daemon. All of one test's share a store and a socket."""
    return lambda *options, **settings: cleanup.enter_context(Daemon(folder, *options, **settings))


@pytest.fixture
def cgroup(cleanup):
    """An empty child of this process's cgroup."""
    return cleanup.enter_context(Cgroup.create())


@pytest.fixture
def spawn(cleanup):
    """spawn(program, 300, "wait", cgroup=cgroup) gives a Program, which is killed if it outlives the test."""
    return lambda *command, **settings: cleanup.enter_context(start_program(*command, **settings))


@pytest.fixture
def unprivileged(folder):
    """A user without root: pass it as user= to perfconvctl, record, start_daemon or spawn."""
    return Unprivileged(folder / "home")


@pytest.fixture(params=BACKENDS)
def backend(request):
    """The name of each backend in turn."""
    if request.param == "bpf":
        require_root("to load BPF programs")
    return request.param


@pytest.fixture
def profiler(backend, record, start_daemon):
    """Has record() and start(), which sample with that backend."""
    return Profiler(backend, record, start_daemon)


@pytest.fixture
def hosts(folder, cleanup):
    """Starts daemons that ship to ClickHouse."""
    return Hosts(folder, cleanup)


@pytest.fixture
def server(folder, cleanup):
    """One real ClickHouse server, without tables."""
    return cleanup.enter_context(Server(folder / "server")).start()


@pytest.fixture(scope="module")
def incidents():
    """The walk-through's services, in trouble, under a daemon that is still sampling."""
    with public_folder() as folder, Cgroup.create() as cgroup, contextlib.ExitStack() as stack:
        yield Incidents(folder, folder / "srv", cgroup, stack, "--frequency", 999).play()


def pytest_unconfigure(config):
    """Ends the output with one count, in which each case of a cmocka program is a test."""
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if not reporter or hasattr(config, "workerinput") or not reporter.stats:
        return
    stats = reporter.stats
    passed = sum(dict(report.user_properties).get("cases", 1) for report in stats.get("passed", []))
    failed = len(stats.get("failed", [])) + len(stats.get("error", []))
    if skipped := len(stats.get("skipped", [])):
        reporter.write_line(f"{skipped} SKIPPED, for the reasons above", yellow=True, bold=True)
    reporter.write_line(f"{passed} passed, {failed} failed")
