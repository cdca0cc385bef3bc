"""The share of stacks that reach their thread's entry, for each backend and for each mode of perf."""

import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from measure import PROGRAMS, print_table

from harness import Compiler, Store, public_folder, run
from harness.workloads import WORKLOADS

PERF_MODES = {f"perf {mode}": ["--call-graph", mode] for mode in ("fp", "dwarf", "dwarf,65528")}

# libc's caller of main will do, since a stripped program's _start has no name.
ENTRY = re.compile(r"\b(_start|__libc_start_\w+|start_thread|_*clone3?|_dl_start\w*|"
                   r"runtime\.(goexit|mstart|rt0_go|mcall|morestack))\b")
EXEC_OR_EXIT = re.compile(r"\b(do_exit|load_elf_binary)\b")

Stack = tuple[str, ...]  # the names of functions, outermost first


def is_whole(stack: Stack) -> bool:
    """The one judge of both profilers. It reads only names, and not what a profiler says of its own stacks.
    A thread in exec or exit has only the kernel's frames."""
    return bool(ENTRY.search(" ".join(stack[:3])) or EXEC_OR_EXIT.search(" ".join(stack)))


def percent_whole(stacks: Counter[Stack]) -> str:
    return f"{100 * sum(count for stack, count in stacks.items() if is_whole(stack)) / stacks.total():.1f}"


def commands(folder: Path) -> dict[str, list[object]]:
    compile_program = Compiler(folder).compile
    run("javac", "-d", folder, PROGRAMS / "Busy.java")
    run("go", "build", "-o", folder / "go", PROGRAMS / "busy.go")
    run("rustc", "-O", "-o", folder / "rust", PROGRAMS / "busy.rs")
    return {
        **{name: prepare(folder, 2) for name, prepare in WORKLOADS.items()},
        "node": ["node", "--perf-basic-prof", PROGRAMS / "busy.js"],
        "java": ["java", "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
                 "-cp", folder, "Busy"],
        "Go": [folder / "go"],
        "Rust": [folder / "rust"],
        "500 processes of 5 ms": [compile_program("launcher.c"), 0, 500, 5, compile_program("spinner.c")],
        "300 frames of 1 KB": [compile_program(PROGRAMS / "fat_frames.c"), 1500],
    }


def remove_perf_maps(pids: Iterable[int]) -> None:
    for pid in pids:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def by_perfconv(command: list[object], backend: str) -> Counter[Stack]:
    with public_folder() as folder:
        store = Store(folder / "store").record(*command, options=["--backend", backend], cwd=folder)
        remove_perf_maps(row["pid"] for row in store.list("processes"))
        stacks: Counter[Stack] = Counter()
        for (_comm, *frames), count in store.folded().items():
            stacks[tuple(frame.removesuffix("_[k]") for frame in frames if frame != "[truncated]")] += count
        return stacks


def by_perf(command: list[object], mode: list[str]) -> Counter[Stack]:
    with public_folder() as folder:
        run("perf", "record", "--no-buildid-cache", "-e", "cpu-clock", "-F", 999, *mode, "-o", "data", "--", *command,
            cwd=folder)
        script = run("perf", "script", "-i", "data", "--no-inline", "--max-stack", 4096, "-F", "pid,ip,sym",
                     cwd=folder).stdout
    samples = [lines for lines in map(str.splitlines, script.strip().split("\n\n")) if lines]
    remove_perf_maps({int(lines[0]) for lines in samples})
    return Counter(tuple(line.split(maxsplit=1)[-1] for line in reversed(lines[1:])) for lines in samples)


def measure() -> None:
    with public_folder() as folder:
        print_table(
            ["Whole stacks, %", "perfconv bpf", "perfconv perf", *PERF_MODES],
            ([name, *(percent_whole(by_perfconv(command, backend)) for backend in ("bpf", "perf")),
              *(percent_whole(by_perf(command, mode)) for mode in PERF_MODES.values())]
             for name, command in commands(folder).items()))
