"""Large exports, a large host, and what ten times as much costs."""

import os
import sys
import time

from measure import PROGRAMS, MeteredDaemon, least_cpu, metered_daemon, print_table, usage_of

from harness import BUILD, Compiler, Store, public_folder, start_program
from harness.workloads import gxx

REPLAY = BUILD / "tests/tools/replay"
FORMATS = ("folded", "pprof", "heaptrack", "eventlog", "perfetto")
MILLION = 1_000_000
LARGE_HOST_CPUS, LARGE_HOST_PROCESSES = 128, 5000


def export_seconds(store, *arguments):
    """CPU time of the client and its private daemon, start-up included."""
    return least_cpu(BUILD / "perfconvctl", "--store", store, "export", "-o", os.devnull, *arguments)


def record_compiler(folder):
    """A million samples of g++, whose stacks hardly ever repeat: the worst case known."""
    store = Store(folder / "compiler")
    while not store.path.exists() or store.status()["samples"]["stored"] < MILLION:
        store.record("/bin/sh", "-c", '"$@" & "$@"; wait', "sh", *gxx(folder, 3), options=["-F", 20_000])
    return store


def report_exports():
    with public_folder() as folder:
        services = Store(folder / "services")
        usage_of(REPLAY, "--store", services.path, "--samples", MILLION, "--duration", "15m", "--stacks", 12_500,
                 "--sites", 20_000, "--depth", 40)
        print_table(["Seconds for a million samples", *FORMATS], (
            [name, *(f"{export_seconds(store.path, '--all', '--format', each) * MILLION / samples:.2f}"
                     for each in FORMATS)]
            for name, store in (("services, 100,000 stacks", services), ("g++", record_compiler(folder)))
            for samples in [store.status()["samples"]["stored"]]))


def live_large_host(seconds):
    """As many real samples a second as 128 CPUs give at 49 Hz, from 5,000 real processes, on the CPUs here."""
    cpus = len(os.sched_getaffinity(0))
    rate = LARGE_HOST_CPUS * 49
    with public_folder() as folder, metered_daemon("--frequency", rate // cpus) as (daemon, cgroup):
        crowd = Compiler(folder).compile(PROGRAMS / "crowd.c")
        with start_program(crowd, 1000 * seconds, LARGE_HOST_PROCESSES, 2 * cpus, "wait", cgroup=cgroup) as program:
            before, cpu = daemon.status()["samples"], daemon.cpu()
            program.finish()
        after = daemon.status()["samples"]
        return (daemon.cpu() - cpu) / (after["stored"] - before["stored"]) * rate, after["lost"]


def replay_seconds(*options):
    with public_folder() as folder:
        return usage_of(REPLAY, "--store", folder / "store", *options).cpu


def report_large_host():
    replayed = replay_seconds("--cpus", LARGE_HOST_CPUS, "--processes", LARGE_HOST_PROCESSES, "--programs", 100,
                              "--churn", "0.05s", "--duration", "5m", "--depth", 40, "--sites", 20_000) / 300
    live, lost = live_large_host(20)
    print_table(["128 CPUs at 49 Hz, 5,000 processes", "cores", "lost"], [
        ["replayed from call chains, with its own cost", f"{replayed:.3f}", ""],
        ["live at that rate, unwound", f"{live:.3f}", lost],
    ])


def query_seconds(store):
    """Of the last 15 minutes, from a running daemon."""
    with public_folder() as folder, MeteredDaemon(folder, "--no-collect", "--store", store) as daemon:
        def once():
            start = time.monotonic()
            daemon.ctl("export", "--format", "folded", "-o", os.devnull)
            return time.monotonic() - start

        least = min(once() for _ in range(7))
        daemon.log_file.truncate(0)
        return least


def growth(options_at):
    """For a store and one ten times as large: the ratios of writing it, exporting all, and the last 15 minutes."""
    with public_folder() as folder:
        times = [[usage_of(REPLAY, "--store", folder / str(scale), *options_at(scale)).cpu,
                  export_seconds(folder / str(scale), "--all", "--format", "folded"),
                  query_seconds(folder / str(scale))] for scale in (1, 10)]
    return [f"{large / small:.1f}" for small, large in zip(*times)]


def report_growth():
    kinds = {
        "samples, at one rate": lambda scale: ["--duration", f"{20 * scale}m"],
        "processes": lambda scale: ["--duration", "20m", "--processes", 500 * scale],
        "segments": lambda scale: ["--duration", f"{24 * scale}h", "--cpus", 1, "--frequency", 3, "--tick", "1m"],
    }
    print_table(["Ten times the", "writing", "exporting all", "a 15-minute query"],
                ([name, *growth(options_at)] for name, options_at in kinds.items()))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("exports", "host", "growth"):
        {"exports": report_exports, "host": report_large_host, "growth": report_growth}[part]()
