"""Programs that run with the heap library, and heap exports as heaptrack reads them."""

import os
import re

from .commands import BUILD, run
from .folded import Stacks
from .requirements import require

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


def heaptrack_costs(path, cost):
    """A cost (allocations, leaked or peak) by stack, with an empty comm."""
    folded = path.with_suffix(".stacks")
    run(require("heaptrack_print"), "-f", path, "-F", folded, "--flamegraph-cost-type", cost)
    lines = re.sub(r"( \([^();]*\))?;", ";", folded.read_text()).replace("; ", " ").splitlines()
    return Stacks.parse("\n".join(f";{line}" for line in lines if not line.endswith(" 0")))


def assert_shows_the_leak(live):
    """The estimate's standard deviation is 2.3%. The churn has at most 320 KB live."""
    assert abs(live.through("main", "leak").total() / LEAKED_BYTES - 1) < 0.1
    assert live.total() - live.through("main", "leak").total() < LEAKED_BYTES / 100
