"""How long top and the timeline take on replayed stores of 10 million samples."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from measure import REPLAY, MeteredDaemon, Row, elapsed, usage_of

from harness import BUILD, Store, public_folder

STORES = {
    "2 hours": ["--duration", "2h", "--stacks", "10000"],
    "a day": ["--duration", "1d", "--churn", "2s"],
    "30 days": ["--duration", "30d", "--churn", "1m"],
}


def milliseconds(*command: object) -> float:
    """Wall time. Other work on the machine only adds to it, so the least is taken."""
    return 1000 * min(elapsed(*command) for _ in range(5))


def rows_of(name: str, folder: Path) -> Iterator[Row]:
    start = datetime.fromisoformat(Store(folder / "store").status()["store"]["oldest"]).timestamp()
    quarter = ["--since", f"@{start + 3000:.0f}", "--until", f"@{start + 3900:.0f}"]  # across two segments
    timeline = "http://perfconvd/v1/timeline?all&buckets=600"
    with MeteredDaemon(folder, "--no-collect") as daemon:
        curl = ["curl", "--fail", "--unix-socket", daemon.socket]
        yield Row(f"10 million samples in {name}: timeline of all, ms", milliseconds(*curl, timeline), 300)
        yield Row("the same for one process name", milliseconds(*curl, timeline + "&comm=service-1"))
        yield Row("`top` of 15 minutes", milliseconds(BUILD / "perfconvctl", *daemon.address, "top", *quarter), 300)


def measure() -> Iterator[Row]:
    for name, options in STORES.items():
        with public_folder() as folder:
            usage_of(REPLAY, "--store", folder / "store", "--tick", "10m", "--samples", 10_000_000, *options)
            yield from rows_of(name, folder)
