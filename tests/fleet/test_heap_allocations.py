"""In the fleet, the heap is what was allocated, whether or not it was freed."""

from harness.heap import HEAP, preloaded


def test_freed_blocks_count_and_live_ones_count_once(server, hosts, spawn, compile_program):
    daemon = hosts.start("a", server.url, "--pid", spawn("cat").pid)
    puppet = spawn(compile_program("heap/puppet.c"), env=preloaded(hosts.folder / "a"), bufsize=0)

    def tell_and_wait(*orders):
        for order in orders:
            puppet.stdin.write(f"{order}\n".encode())
            assert puppet.stdout.readline() == b"done\n"
        hosts.wait_until_shipped(daemon)

    tell_and_wait("first 1000", "second 200")
    tell_and_wait("free", "first 30")

    assert daemon.folded(*HEAP).through("obey", "second").total() == 0
    assert daemon.folded("--fleet", *HEAP).through("obey", "second").total() == 200
    assert daemon.folded("--fleet", *HEAP).through("obey", "first").total() == 1030
    assert "all that was allocated" in daemon.ctl("export", "--fleet", "--format", "folded", *HEAP).stderr
