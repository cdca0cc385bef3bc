"""A service keeps the heap library that it started with, long after the package was upgraded."""

import pytest

from harness import wait_until
from harness.heap import HEAP, assert_shows_the_leak, preloaded, tell
from harness.releases import RELEASES

pytestmark = pytest.mark.parametrize("release", RELEASES, ids=str)


def test_a_running_service_goes_on_reporting_after_the_upgrade(release, folder, start_daemon, spawn, compile_program):
    def live():
        stacks = daemon.folded(*HEAP, "--all")
        return {name: stacks.through("main", "obey", name).total() for name in ("first", "second")}

    def has_found_the_new_daemon():
        tell(service, "churn 1")
        return daemon.ctl("list", "events", "--label", "version=new", check=False).returncode == 0

    scope = "--pid", spawn("cat").pid
    daemon = start_daemon(*scope, build=release.build())
    service = spawn(compile_program("heap/puppet.c"),
                    env=preloaded(folder, library=release.build() / "libperfconv-heap.so"))
    tell(service, "first 1000", "second 200")
    assert live() == {"first": 1000, "second": 200}
    daemon.stop()

    daemon = start_daemon(*scope, "--label", "version=new")
    wait_until(has_found_the_new_daemon, "the library to connect again")
    assert live() == {"first": 1000, "second": 200}
    tell(service, "free", "first 30", "second 4")
    assert live() == {"first": 1030, "second": 4}


def test_its_sampled_estimates_are_scaled_rightly(release, folder, start_daemon, spawn, compile_program):
    daemon = start_daemon("--pid", spawn("cat").pid, "--heap-rate", 100_000)
    library = release.build() / "libperfconv-heap.so"
    spawn(compile_program("heap/leak.c"), env=preloaded(folder, 512 * 1024, library)).finish()
    assert_shows_the_leak(daemon.folded(*HEAP, "--all"))
