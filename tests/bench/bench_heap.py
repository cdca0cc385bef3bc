#!/usr/bin/python3
"""What the heap library costs python3 with PYTHONMALLOC=malloc, as ratios of CPU time within one run.

Usage: bench_heap.py [ROUNDS]. Exits with 1 if a ratio misses its target.
"""

import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / os.environ.get("PERFCONV_BUILD", "build")

# Ordinary work that allocates all the time. It ends by printing its own CPU time.
WORKLOAD = """
import json, re, time
for _ in range(2):
    rows = [{"id": i, "name": f"user{i}", "tags": [str(i % 7), str(i % 11)], "score": i / 3} for i in range(15000)]
    rows = json.loads(json.dumps(rows))
    words = {}
    for row in sorted(rows, key=lambda row: row["name"]):
        for word in re.split(r"[0-3]", row["name"]) + row["tags"]:
            words[word] = words.get(word, 0) + 1
print("seconds", time.process_time())
"""
PYTHON = ["/usr/bin/python3", "-c", WORKLOAD]
ENVIRONMENT = {**os.environ, "PYTHONMALLOC": "malloc", "PYTHONHASHSEED": "0"}


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(*wrapper: object) -> tuple[float, float]:
    """The CPU seconds of the program, and of it with all the profiler's processes."""
    before = children_seconds()
    with tempfile.TemporaryDirectory() as folder:
        output = subprocess.run([*map(str, wrapper), *PYTHON], cwd=folder, check=True, capture_output=True, text=True,
                                env=ENVIRONMENT)
    assert "lost" not in output.stderr, output.stderr
    [own] = [float(line.split()[1]) for line in output.stdout.splitlines() if line.startswith("seconds ")]
    return own, children_seconds() - before


def race() -> float:
    """Under `record --heap`: the program with the library over the program without. They take turns on one CPU,
    so whatever else slows the machine slows both alike."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    pair = [subprocess.Popen(PYTHON, stdout=subprocess.PIPE, text=True, env={**ENVIRONMENT, **change})
            for change in ({}, {"LD_PRELOAD": ""})]
    ours, plain = (float(program.communicate()[0].split()[1]) for program in pair)
    return ours / plain


def report(name: str, ratios: list[float], target: float | None) -> bool:
    low, median, high = statistics.quantiles(ratios, n=4)
    print(f"{name:52} {median:5.3f}  (quartiles {low:.3f} to {high:.3f}; target {target or 'none'})", flush=True)
    return target is None or median <= target


def main() -> int:
    if sys.argv[1:2] == ["--race"]:
        print(*(race() for _ in range(int(sys.argv[2]))))
        return 0
    rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 21
    record = [BUILD / "perfconvctl", "record", "-F", "1"]  # so that CPU samples add nothing
    with tempfile.TemporaryDirectory() as folder:
        races = subprocess.check_output([*record, "--heap", "--", Path(__file__).resolve(), "--race", str(rounds)],
                                        cwd=folder, stderr=subprocess.DEVNULL)
    sampled = [float(ratio) for ratio in races.split()]
    exact = [(measure(*record, "--heap-interval", "1", "--"), measure("heaptrack")) for _ in range(max(rounds // 4, 3))]
    return not all([
        report("heap: default interval / plain, the program", sampled, 1.05),
        report("heap: interval 1 / heaptrack, the program", [ours[0] / theirs[0] for ours, theirs in exact], 1),
        report("heap: interval 1 / heaptrack, all processes", [ours[1] / theirs[1] for ours, theirs in exact], None),
    ])


if __name__ == "__main__":
    sys.exit(main())
