"""The share of stacks that reach their thread's entry, for each backend and for each mode of perf."""

import re
from pathlib import Path

from measure import PROGRAMS, print_table

from harness import Compiler, Store, public_folder, run
from harness.workloads import WORKLOADS

PERF_MODES = {f"perf {mode}": ["--call-graph", mode] for mode in ("fp", "dwarf", "dwarf,65528")}

# perf marks nothing, so its stacks are judged by name, and generously: libc's caller of main will do.
ENTRY = re.compile(r"\b(_start|__libc_start_\w+|start_thread|_*clone3?|_dl_start\w*|"
                   r"runtime\.(goexit|mstart|rt0_go|mcall|morestack))\b")


def commands(folder):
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


def remove_perf_maps(pids):
    for pid in pids:
        Path(f"/tmp/perf-{pid}.map").unlink(missing_ok=True)


def by_perfconv(command, backend):
    with public_folder() as folder:
        store = Store(folder / "store").record(*command, options=["--backend", backend], cwd=folder)
        remove_perf_maps(row["pid"] for row in store.list("processes"))
        stacks = store.folded()
        return stacks.whole().total() / stacks.total()


def by_perf(command, mode):
    with public_folder() as folder:
        run("perf", "record", "--no-buildid-cache", "-e", "cpu-clock", "-F", 999, *mode, "-o", "data", "--", *command,
            cwd=folder)
        script = run("perf", "script", "-i", "data", "--no-inline", "--max-stack", 4096, "-F", "pid,ip,sym,dso",
                     cwd=folder).stdout
    samples = [lines for lines in map(str.splitlines, script.strip().split("\n\n")) if lines]
    remove_perf_maps({int(lines[0]) for lines in samples})
    # Like perfconv, this counts a thread in exec or exit, with only the kernel's frames, as whole.
    whole = [lines for lines in samples
             if ENTRY.search("\n".join(lines[-3:])) or re.search(r"\b(do_exit|load_elf_binary)\b", "\n".join(lines))]
    return len(whole) / len(samples)


def measure():
    with public_folder() as folder:
        print_table(
            ["Whole stacks, %", "perfconv bpf", "perfconv perf", *PERF_MODES],
            ([name, *(f"{100 * by_perfconv(command, backend):.1f}" for backend in ("bpf", "perf")),
              *(f"{100 * by_perf(command, mode):.1f}" for mode in PERF_MODES.values())]
             for name, command in commands(folder).items()))
