"""What `explain` finds in random histories, and how often it is wrong. BENCH_SEED chooses other ones.

Its thresholds were chosen on seeds below 1,000 and on other spans than the last three here."""

import os
import sys
from collections import Counter
from collections.abc import Iterator

from measure import Row

from harness import public_folder
from harness.stories import DAY, HOUR, MINUTE, WEEK, draw_story, mark

FIRST_SEED = int(os.environ.get("BENCH_SEED", 100_000))
WEEKS = 60
OTHER_SPANS = [25 * MINUTE, 3 * HOUR, 14 * DAY] * 10


def judge(seed: int, seconds: int, troubled: bool) -> Counter[str]:
    with public_folder() as folder:
        story, planted = draw_story(folder / "store", seed, seconds, troubled)
        missed, false = mark(story, planted)
    for wrong in missed + false:
        print(f"seed {seed}: {'missed' if wrong in missed else 'false'}: {wrong}", file=sys.stderr)

    counts = Counter({"false": len(false)})
    for one in planted:
        kind = "steps" if one["until"] == 1 else "spikes"
        counts[kind] += 1
        counts[f"{kind} found"] += one not in missed
    return counts


def found(counts: Counter[str], where: str) -> Iterator[Row]:
    for kind in "spikes", "steps":
        yield Row(f"{kind} found, of {counts[kind]} in {where}, %", 100 * counts[f"{kind} found"] / counts[kind], 95,
                  more_is_better=True)


def measure() -> Iterator[Row]:
    def total(first: int, spans: list[int], troubled: bool) -> Counter[str]:
        return sum((judge(seed, span, troubled) for seed, span in enumerate(spans, FIRST_SEED + first)), Counter())

    yield from found(total(0, [WEEK] * WEEKS, True), "weeks")
    yield Row(f"false episodes in 10 quiet host-weeks, from {WEEKS}",
              10 * total(1000, [WEEK] * WEEKS, False)["false"] / WEEKS, 1)
    others = total(2000, OTHER_SPANS, True)
    yield from found(others, "spans of 25 minutes, 3 hours and 14 days")
    yield Row(f"other episodes in those {len(OTHER_SPANS)}", others["false"])
