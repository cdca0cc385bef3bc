"""What the heap library costs python3 with PYTHONMALLOC=malloc, as ratios of CPU time."""

import os
import resource
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator

from measure import Row

from harness import BUILD, public_folder, run

RACES = 21
HEAPTRACK_ROUNDS = 5
RECORD = [BUILD / "perfconvctl", "record", "-F", 1]  # so that CPU samples add nothing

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


def seconds_under(*wrapper: object) -> tuple[float, float]:
    """The CPU seconds of the program, and of it with all the profiler's processes."""
    before = children_seconds()
    with public_folder() as folder:
        output = run(*wrapper, *PYTHON, cwd=folder, env=ENVIRONMENT)
    assert "lost" not in output.stderr, output.stderr
    [own] = [float(line.split()[1]) for line in output.stdout.splitlines() if line.startswith("seconds ")]
    return own, children_seconds() - before


def race() -> float:
    """Under `record --heap`: the program with the library over the program without. They take turns on one CPU,
    so whatever else slows the machine slows both alike."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    pair = [subprocess.Popen(PYTHON, stdout=subprocess.PIPE, text=True, env=environment)
            for environment in (ENVIRONMENT, {**ENVIRONMENT, "LD_PRELOAD": ""})]
    ours, plain = (float(program.communicate()[0].split()[1]) for program in pair)
    return ours / plain


def measure() -> Iterator[Row]:
    with public_folder() as folder:
        races = run(*RECORD, "--heap", "--", sys.executable, "-B", __file__, cwd=folder).stdout
    yield Row("python3 with the heap library, over its plain CPU time", statistics.median(map(float, races.split())),
              1.05)
    if shutil.which("heaptrack"):
        rounds = [(seconds_under(*RECORD, "--heap-interval", 1, "--"), seconds_under("heaptrack"))
                  for _ in range(HEAPTRACK_ROUNDS)]
        own, whole = (statistics.median(ours[index] / theirs[index] for ours, theirs in rounds) for index in (0, 1))
        yield Row("the same with every allocation, over heaptrack", own, 1)
        yield Row("the same, counting each profiler's own processes", whole)


if __name__ == "__main__":
    print(*(race() for _ in range(RACES)))
