"""Queries of a store that is full: 1 GiB, over 30 days."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from measure import MB, REPLAY, REPLAYED_HOST, Row, sum_up, usage_of

from harness import BUILD, Store, public_folder
from harness.replay import sealed, sql

DAYS = 30
QUERIES = ["top --by process", "top --by line", "top --through hot_loop", "calls hot_loop",
           "diff --since 15d --base --since=30d", "export --format flamegraph", "export --format folded",
           "export --format pprof"]


def fill(store: Path, day: Path) -> None:
    """Replaying it all would take a quarter of an hour, so one day is copied to each of the others."""
    usage_of(REPLAY, "--store", day, "--duration", "1d", "--samples", 4_800_000, *REPLAYED_HOST)
    store.mkdir()
    copies = [(segment, back * 86400 * 10 ** 9) for back in range(DAYS)[::-1] for segment in sealed(day)]
    for sequence, (segment, back) in enumerate(copies, 1):
        copy = Path(shutil.copy(segment, store / f"{sequence:08}-{segment.name.partition('-')[2]}"))
        sql(copy, f"UPDATE segment SET sequence = {sequence}, wall_offset = wall_offset - {back}, "
                  f"steady_offset = steady_offset - {back}")
        sql(copy, "DELETE FROM summary")


def measure() -> Iterator[Row]:
    with public_folder() as folder:
        store = folder / "store"
        fill(store, folder / "day")
        sum_up(store, "--max-size", "1G", "--max-age", "31d")
        status = Store(store).status()
        command = [BUILD / "perfconvctl", "--store", store]
        facts = f"{status['store']['bytes'] / 2 ** 20:.0f} MiB, {status['samples']['stored']:,} samples"

        start = time.perf_counter()
        top = usage_of(*command, "top", "--since", "30d")
        yield Row("`top` of a full store of 30 days, s", time.perf_counter() - start, 2, 0.5, facts)
        yield Row("its peak memory, MB", top.rss / MB, 256)
        for query in QUERIES:  # a refusal is a failure
            usage = usage_of(*command, *query.split(), *["--all"] * ("since" not in query))
            yield Row(f"`{query}` of it, CPU s", usage.cpu, peers=f"{usage.rss / MB:.0f} MB")
