#!/usr/bin/python3
"""Compares `perfconvctl convert` with perf on recordings of a compiler: CPU time, as ratios within one run."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CLIENT = str(ROOT / os.environ.get("PERFCONV_BUILD", "build") / "perfconvctl")
SOURCE = "#include <regex>\nbool f(const char *text) { return std::regex_match(text, std::regex(text)); }\n"
REPORT = "report --stdio --no-inline --no-children -g folded,0,caller,count -s comm"


def cost(*command: str, runs: int = 3) -> tuple[float, int]:
    """The CPU seconds and the peak KiB of a command and its children: the least of some runs."""
    costs = []
    for _ in range(runs):
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode != 0:
            sys.exit(f"{' '.join(command)} failed")
        costs.append((usage.ru_utime + usage.ru_stime, usage.ru_maxrss))
    return min(costs)


def record(name: str, options: str, command: list[str]) -> str:
    subprocess.run(["perf", "record", "-q", "-e", "cpu-clock", *options.split(), "-o", name, "--", *command],
                   check=True)
    return name


def compare(path: str, format_name: str, perf_command: str, least: float) -> bool:
    ours, _ = cost(CLIENT, "convert", path, "--format", format_name)
    theirs, _ = cost("perf", *perf_command.split(), "-i", path, runs=1 if perf_command.startswith("script") else 3)
    print(f"{path} ({os.path.getsize(path) >> 20} MiB) to {format_name}: {ours:.2f} s, perf {perf_command.split()[0]} "
          f"{theirs:.2f} s: {theirs / ours:.1f} times as fast (at least {least})")
    return theirs / ours >= least


def check_memory(command: list[str]) -> bool:
    """A recording in pipe mode, with its records repeated, has more samples and the same stacks."""
    data = subprocess.run(["perf", "record", "-q", "-e", "cpu-clock", "-g", "-o", "-", "--", *command],
                          stdout=subprocess.PIPE, check=True).stdout
    records, position = bytearray(), 16
    while position < len(data):
        size = int.from_bytes(data[position + 6:position + 8], "little")
        if data[position] in (9, 68):  # samples, and the ends of rounds
            records += data[position:position + size]
        position += size
    peaks = []
    for megabytes in (32, 256):
        with open("repeated.data", "wb") as file:
            file.write(data)
            for _ in range((megabytes << 20) // len(records)):
                file.write(records)
        peaks.append(cost(CLIENT, "convert", "repeated.data", "--format", "folded")[1])
    print(f"peak memory for 32 and 256 MiB: {peaks[0] >> 10} and {peaks[1] >> 10} MiB, "
          f"a ratio of {peaks[1] / peaks[0]:.2f} (at most 1.25)")
    return peaks[1] / peaks[0] <= 1.25


def main() -> int:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory(prefix="perfconv-") as folder:
        os.chdir(folder)
        os.environ["HOME"] = folder
        Path("work.cc").write_text(SOURCE)
        compiler = ["g++", "-O2", "-c", "work.cc"]
        subprocess.run(["gcc", "-O2", "-g", "-fno-omit-frame-pointer", "-fno-optimize-sibling-calls",
                        ROOT / "tests/programs/deep.c", "-o", "deep"], check=True)
        results = [
            check_memory(["./deep", "200", "30"]),
            compare(record("deep.data", "-g -F 20000", ["./deep", "5000", "30"]), "folded", REPORT, 2),
            compare(record("compiler.data", "-g -F 20000", compiler), "folded", REPORT, 2),
            compare(record("dwarf.data", "--call-graph dwarf -F 1000", compiler), "heaptrack", "script --no-inline", 5),
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
