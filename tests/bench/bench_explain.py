"""How long `explain` takes on a replayed week of 10 million samples."""

import json
from collections.abc import Iterator

from measure import REPLAY, REPLAYED_WEEK, Row, elapsed, least_cpu, usage_of

from harness import BUILD, Store, public_folder


def measure() -> Iterator[Row]:
    with public_folder() as folder:
        store = Store(folder / "store")
        usage_of(REPLAY, "--store", store.path, *REPLAYED_WEEK)
        reply = json.loads(store.ctl("explain", "--all", "--json").stdout)
        assert reply["episodes"] == [] and reply["smallest_visible"][0]["percent"] < 5

        command = [BUILD / "perfconvctl", *store.address, "explain", "--all"]
        yield Row("`explain` of a week of 10 million samples, s", min(elapsed(*command) for _ in range(5)), 3)
        yield Row("its CPU time, s", least_cpu(*command))
