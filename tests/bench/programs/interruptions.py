"""interruptions.py MILLISECONDS: as interruptions.c, under 30 calls of distinct functions from six files."""

import sys
import time
from collections.abc import Callable
from typing import Any

SHORTEST_GAP = 2000


def spin() -> None:
    gaps, last = [], time.monotonic_ns()
    end = last + int(sys.argv[1]) * 1_000_000
    while last < end:
        now = time.monotonic_ns()
        if now - last > SHORTEST_GAP:
            gaps.append((last, now - last))
        last = now
    for gap in gaps:
        print(*gap)


callee: Callable[[], None] = spin
for level in range(28):
    names: dict[str, Any] = {"callee": callee}
    exec(compile(f"def handle_request_{level}():\n" + " x = len(str(1))\n" * 10 + " callee()\n",
                 f"/srv/shop/lib/python3/site-packages/shop/module_{level // 5}.py", "exec"), names)
    callee = names[f"handle_request_{level}"]
callee()
