"""How long top and the timeline take on replayed stores of 10 million samples, and whether the number of segments
matters. With a folder as the argument, the stores are kept there for the next time."""

import contextlib
import sys
import time
from datetime import datetime
from pathlib import Path

from measure import MeteredDaemon, print_table, usage_of

from harness import BUILD, Store, public_folder, run

STORES = {
    "10M in a day": ("1d", 10_000_000, "--churn", "2s"),
    "10M in 30 days": ("30d", 10_000_000, "--churn", "1m"),
    "1M in 3 days": ("3d", 1_000_000, "--churn", "1m"),  # the same rate, in a tenth of the segments
    "10M in 2 hours": ("2h", 10_000_000, "--stacks", 10_000),
}


def milliseconds(daemon, *command):
    """Wall time, and CPU time of both ends. Other work on the machine only adds to them, so the least is taken."""
    walls, cpus = [], []
    for _ in range(5):
        start, spent = time.perf_counter(), daemon.cpu()
        cpus.append(usage_of(*command).cpu + daemon.cpu() - spent)
        walls.append(time.perf_counter() - start)
    return f"{1000 * min(walls):.0f} ({1000 * min(cpus):.0f})"


def measure(path):
    status = Store(path).status()["store"]
    start = datetime.fromisoformat(status["oldest"]).timestamp()
    quarter = ["--since", f"@{start + 3000:.0f}", "--until", f"@{start + 3900:.0f}"]  # across two segments
    with public_folder() as folder, MeteredDaemon(folder, "--no-collect", "--store", path) as daemon:
        curl = ["curl", "--fail", "--unix-socket", daemon.socket]
        return [
            status["segments"],
            milliseconds(daemon, *curl, "http://perfconvd/v1/timeline?all&buckets=600"),
            milliseconds(daemon, *curl, "http://perfconvd/v1/timeline?all&buckets=600&comm=service-1"),
            milliseconds(daemon, BUILD / "perfconvctl", *daemon.address, "top", *quarter),
            milliseconds(daemon, BUILD / "perfconvctl", "--store", path, "top", *quarter),
        ]


def main():
    with contextlib.nullcontext(Path(sys.argv[1])) if sys.argv[1:] else public_folder() as folder:
        rows = []
        for name, (duration, samples, *options) in STORES.items():
            if not (folder / duration).exists():
                run(BUILD / "tests/tools/replay", "--store", folder / duration, "--tick", "10m",
                    "--duration", duration, "--samples", samples, *options, timeout=None)
            rows.append([name, *measure(folder / duration)])
        print_table(["Samples", "Segments", "Timeline of all, ms (CPU ms)", "with `comm`", "`top` of 15 min",
                     "with `--store`"], rows)


if __name__ == "__main__":
    main()
