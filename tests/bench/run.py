"""Usage: run.py [PART]... Runs bench_PART.py for each, and prints their figures beside the targets.
It fails if a figure misses its limit."""

import importlib
import sys
from pathlib import Path

from measure import Row, print_table

PARTS = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
DEFAULT_PARTS = ("cost", "daemon", "week", "month", "import", "scale", "heap", "runtimes", "jvm", "node", "explain")


def number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def verdict(row: Row) -> str:
    def reaches(target: float | None) -> bool:
        return target is not None and (row.figure >= target if row.more_is_better else row.figure <= target)

    return "goal" if reaches(row.goal) else "" if row.must is None else "met" if reaches(row.must) else "MISSED"


def main() -> None:
    parts = sys.argv[1:] or DEFAULT_PARTS
    if not set(parts) <= set(PARTS):
        sys.exit(f"bench: the parts are {', '.join(PARTS)}")
    rows = []
    for part in parts:
        # A part that has no targets prints a table of its own.
        for row in importlib.import_module(f"bench_{part}").measure() or ():
            print(f"{row.work}: {number(row.figure)}", file=sys.stderr)
            rows.append(row)
    if rows:
        print()
        print_table(["Work", "Peers", "perfconv", "Must reach", "Goal", "Result"],
                    ([row.work, row.peers, *map(number, (row.figure, row.must, row.goal)), verdict(row)]
                     for row in rows))
    if missed := [row.work for row in rows if verdict(row) == "MISSED"]:
        sys.exit("\n    ".join(["bench: these miss their limits:", *missed]))


if __name__ == "__main__":
    main()
