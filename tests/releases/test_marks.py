"""Today's daemon ships on from where a release's daemon stopped, by the file of marks that it left."""

import pytest

from harness import Store, wait_until
from harness.hosts import Hosts
from harness.pyroscope import Pyroscope
from harness.releases import RELEASES, current_format, format_of
from harness.replay import sealed
from harness.web_server import web_server

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=str)

PERIOD = 10**9 // 499


def test_no_window_is_sent_twice_or_skipped(release, folder, cleanup, start_daemon, spawn, compile_program):
    """The mock of Pyroscope refuses a window that it has had, and takes them one by one, so the release can be
    stopped in the middle of a segment."""
    limit = 2
    mock = Pyroscope(lambda number: 503 if len(mock.profiles) >= limit else None)
    url = cleanup.enter_context(web_server(mock)).url
    options = "--frequency", 499, "--pyroscope", url, "--ship-window", "1s"
    for milliseconds in (3500, 200):
        program = spawn(compile_program("spinner.c"), milliseconds, "wait")
        old = start_daemon("--pid", program.pid, *options, build=release.build())
        program.finish()
        wait_until(lambda: Hosts.shipping(old)["failing"], "the mock to refuse")
        old.stop()
    store = Store(old.store)
    segments, total = sealed(store.path), store.folded("--all").total() * PERIOD
    assert 0 < mock.stacks().total() < total * 0.7

    # The marks must hold for the upgraded segments, so nothing gets through before that.
    idle = "--pid", spawn(compile_program("spinner.c"), 1, "wait").pid
    new = start_daemon(*idle, *options)
    wait_until(lambda: set(map(format_of, segments)) == {current_format()}, "the upgrade")
    new.stop()
    limit = 1000
    new = start_daemon(*idle, *options)
    wait_until(lambda: mock.stacks().total() >= total or mock.violations, "the rest to arrive")
    new.stop()
    assert (mock.stacks().total(), mock.violations) == (total, [])
