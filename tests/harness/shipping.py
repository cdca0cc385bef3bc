"""For destinations that are sent a window at a time."""

import json
import time

from .commands import BUILD, run, wait_until


def replay_recent(folder, minutes_ago, *options, seconds=3):
    """Fills the store with 100 samples a second, from a whole minute on. Gives what it holds."""
    start = (int(time.time()) // 60 - minutes_ago) * 60
    return json.loads(run(BUILD / "tests/tools/replay", "--store", folder / "store", "--start", f"@{start}",
                          "--duration", f"{seconds}s", "--cpus", 1, "--frequency", 100, *options).stdout)


def settled_shipping(daemon, samples=0, **expected):
    """Its state, once so many samples have gone, nothing waits, and these keys have these values."""
    def settled():
        [state] = daemon.status()["shipping"]
        return state["samples"] >= samples and not state["lag_seconds"] and expected.items() <= state.items() and state
    return wait_until(settled, "shipping to end")
