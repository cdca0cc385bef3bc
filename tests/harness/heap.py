"""Programs that run with the heap library."""

import os

from .commands import BUILD

LIBRARY = BUILD / "libperfconv-heap.so"
HEAP = ("--event", "heap")
LEAKED_BYTES = 1_000_000_000  # by programs/heap/leak.c


def preloaded(folder, interval=1, library=LIBRARY):
    """An environment that feeds the daemon of this folder, and no other."""
    return {**os.environ, "LD_PRELOAD": str(library), "PERFCONV_HEAP_SOCKET": f"{folder}/socket.heap",
            "PERFCONV_HEAP_INTERVAL": str(interval)}


def preloading(folder):
    """The same as the start of a command line, which leaves the programs before it alone."""
    return "env", *(f"{name}={value}" for name, value in preloaded(folder).items() - os.environ.items())


def tell(puppet, *orders):
    """Has a running programs/heap/puppet.c carry out each order."""
    for order in orders:
        puppet.stdin.write(f"{order}\n".encode())
        puppet.stdin.flush()
        assert puppet.stdout.readline() == b"done\n"


def assert_shows_the_leak(live):
    """For the live bytes of programs/heap/leak.c. The estimate's standard deviation is 2.3%.
    The churn has at most 320 KB live."""
    assert abs(live.through("main", "leak").total() / LEAKED_BYTES - 1) < 0.1
    assert live.total() - live.through("main", "leak").total() < LEAKED_BYTES / 100
