"""`perfconvctl convert` beside perf, on the same recordings."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from measure import MB, Row, least_cpu, usage_of

from harness import BUILD, Compiler, public_folder, run
from harness.workloads import gxx

CONVERT = (BUILD / "perfconvctl", "convert")
REPORT = "report --stdio --no-inline --no-children -g folded,0,caller,count -s comm".split()
PERF_RECORD_SAMPLE, PERF_RECORD_FINISHED_ROUND = 9, 68


def record(path: Path, options: str, *command: object) -> Path:
    run("perf", "record", "--no-buildid-cache", "-e", "cpu-clock", *options.split(), "-o", path, "--", *command)
    return path


def compare(work: str, path: Path, format_name: str, perf_command: list[str], must: float, goal: float) -> Row:
    samples = len(run("perf", "script", "-i", path, "-F", "tid", "-G").stdout.splitlines())
    ours = least_cpu(*CONVERT, path, "--format", format_name)
    perf = least_cpu("perf", *perf_command, "-i", path)
    peers = f"µs a sample: perfconv {1e6 * ours / samples:.1f}; perf {perf_command[0]} {1e6 * perf / samples:.1f}"
    if shutil.which("samply"):
        samply = least_cpu("samply", "import", "--save-only", "-o", path.with_suffix(".json"), path, times=1)
        peers += f"; samply {1e6 * samply / samples:.1f}"
    return Row(f"{work} to {format_name}, times faster than perf", perf / ours, must, goal, peers, more_is_better=True)


def peak_when_repeated(data: bytes, path: Path, size: float) -> int:
    """A recording in pipe mode, with its records repeated, has more samples and the same stacks."""
    records, position = bytearray(), 16
    while position < len(data):
        length = int.from_bytes(data[position + 6:position + 8], "little")
        if data[position] in (PERF_RECORD_SAMPLE, PERF_RECORD_FINISHED_ROUND):
            records += data[position:position + length]
        position += length
    with path.open("wb") as file:
        file.write(data)
        for _ in range(int(size) // len(records)):
            file.write(records)
    return usage_of(*CONVERT, path, "--format", "folded").rss


def measure() -> Iterator[Row]:
    with public_folder() as folder:
        deep = Compiler(folder).compile("deep.c", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls")
        yield compare("frame-pointer perf.data, 30 frames,", record(folder / "deep", "-g -F 20000", deep, 20_000, 30),
                      "folded", REPORT, 4, 5)
        yield compare("frame-pointer perf.data of g++", record(folder / "fp", "-g -F 20000", *gxx(folder, 20)),
                      "folded", REPORT, 4, 5)
        yield compare("DWARF perf.data of g++", record(folder / "dwarf", "--call-graph dwarf -F 999", *gxx(folder, 20)),
                      "heaptrack", ["script", "--no-inline"], 5, 15)

        piped = run("perf", "record", "-e", "cpu-clock", "-g", "-o", "-", "--", deep, 200, 30, text=False).stdout
        small, large = (peak_when_repeated(piped, folder / "repeated", size * MB) for size in (32, 256))
        yield Row("peak RSS of a conversion, 256 MB of input over 32 MB", large / small, 1.25)
