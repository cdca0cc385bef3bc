"""In the fleet, the heap is what was allocated, whether or not it was freed."""

from harness.heap import HEAP, preloaded, tell


def test_freed_blocks_count_and_live_ones_count_once(server, hosts, spawn, compile_program):
    daemon = hosts.start("a", server.url, "--pid", spawn("cat").pid)
    puppet = spawn(compile_program("heap/puppet.c"), env=preloaded(hosts.folder / "a"))
    for orders in ("first 1000", "second 200"), ("free", "first 30"):
        tell(puppet, *orders)
        hosts.wait_until_shipped(daemon)

    assert daemon.folded(*HEAP).through("obey", "second").total() == 0
    assert daemon.folded("--fleet", *HEAP).through("obey", "second").total() == 200
    assert daemon.folded("--fleet", *HEAP).through("obey", "first").total() == 1030
    assert "all that was allocated" in daemon.ctl("export", "--fleet", "--format", "folded", *HEAP).stderr
