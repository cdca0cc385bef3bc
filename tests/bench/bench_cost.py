"""What sampling costs: the daemon's CPU, memory and disk, the kernel's share, and the peers beside it."""

import os
import shutil
import statistics
import sys
import time

from measure import MB, PROGRAMS, least_cpu, metered_daemon, print_table, usage_of

from harness import Compiler, Store, public_folder, run
from harness.workloads import gxx, python3

# Of each long recording. Stored bytes a sample fall as a segment grows, so this is part of the method.
SECONDS = int(os.environ.get("BENCH_SECONDS", 60))
BACKENDS = ("bpf", "perf")


def microseconds(seconds, samples):
    return 1e6 * seconds / samples


def stored(daemon):
    samples = daemon.status()["samples"]
    return samples["stored"], samples["lost"]


def run_on_every_cpu(cgroup, prepare, seconds):
    """Repeats a workload on all CPUs at once, until they have used about so much CPU time together."""
    cpus = len(os.sched_getaffinity(0))
    loop = 'for cpu in $(seq "$0"); do "$@" & done; wait'
    with public_folder() as folder:
        command = cgroup.command("/bin/sh", "-c", loop, cpus, *prepare(folder, 2))
        used = 0
        while used < seconds:
            used += usage_of(*command).cpu
    return used


def loop_under(backend, prepare, seconds):
    with metered_daemon("--backend", backend, "--frequency", 999) as (daemon, cgroup):
        run_on_every_cpu(cgroup, prepare, 3)
        (warm_samples, _), warm_cpu = stored(daemon), daemon.cpu()
        run_on_every_cpu(cgroup, prepare, seconds)
        (samples, lost), cpu = stored(daemon), daemon.cpu()
        usage = daemon.finish()
        return {
            "warm": microseconds(cpu - warm_cpu, samples - warm_samples),
            "whole": microseconds(usage.cpu, samples),
            "rss": usage.rss / MB,
            "bytes": Store(daemon.store).status()["store"]["bytes"] / samples,
            "samples": samples,
            "lost": lost,
        }


def kernel_cost(probe, backend, frequency, milliseconds):
    """Microseconds a sample by which a spinning program is interrupted more than without sampling."""
    def once():
        with metered_daemon("--backend", backend, "--frequency", frequency) as (_, cgroup):
            for _ in range(7):
                yield int(run(*cgroup.command(probe, milliseconds)).stdout) - int(run(probe, milliseconds).stdout)

    return statistics.median(once()) / 1000 / (frequency * milliseconds / 1000)


def daemon_share_of_busy_cores(seconds):
    with metered_daemon() as (daemon, cgroup):
        run_on_every_cpu(cgroup, gxx, 10)
        before = daemon.cpu()
        used = run_on_every_cpu(cgroup, gxx, seconds)
        return (daemon.cpu() - before) / used


def idle(seconds):
    """The daemon's share of a core while its scope is empty, and whether the store changed."""
    def files(daemon):
        return {(path, path.stat().st_mtime_ns, path.stat().st_size) for path in daemon.store.iterdir()}

    with metered_daemon() as (daemon, _):
        time.sleep(1)
        before, cpu = files(daemon), daemon.cpu()
        time.sleep(seconds)
        return (daemon.cpu() - cpu) / seconds, files(daemon) != before


def peers(prepare):
    """Rows for perf, which records and then reads, and for samply reading perf's file."""
    with public_folder() as folder:
        command, data = prepare(folder, 8), folder / "perf.data"
        record = ["perf", "record", "--no-buildid-cache", "-e", "cpu-clock", "-F", 999, "--call-graph", "dwarf,65528"]

        # perf's own CPU time is its total less the workload's, which the shell's `times` prints.
        timed = ["/bin/bash", "-c", '"$@"; times >"$0"', folder / "times", *command]
        recording = usage_of(*record, "-o", data, "--", *timed)
        workload = sum(60 * int(minutes) + float(rest[:-1])
                       for minutes, rest in (word.split("m") for word in (folder / "times").read_text().split()))
        samples = len(run("perf", "script", "-i", data, "-F", "tid", "-G").stdout.splitlines())
        script = usage_of("perf", "script", "--no-inline", "-i", data)
        usage_of(*record, "-z", "-o", folder / "packed.data", "--", *command)
        cost = microseconds(recording.cpu - workload + script.cpu, samples)
        packed = (folder / "packed.data").stat().st_size / samples
        yield ["perf record + script", f"{cost:.1f}", "", f"{script.rss / MB:.0f}", f"{packed:.0f} (-z)", samples, ""]
        if shutil.which("samply"):
            cpu = least_cpu("samply", "import", "--save-only", "-o", folder / "profile.json", data, times=1)
            yield ["samply import, without names", f"{microseconds(cpu, samples):.1f}", "", "", "", samples, ""]


def rows_of_loop(prepare, with_peers):
    for backend in BACKENDS:
        result = loop_under(backend, prepare, SECONDS)
        yield [f"perfconvd, {backend}", f"{result['warm']:.1f}", f"{result['whole']:.1f}", f"{result['rss']:.0f}",
               f"{result['bytes']:.1f}", result["samples"], result["lost"]]
    if with_peers:
        yield from peers(prepare)


def report_loops():
    for name, prepare in (("g++", gxx), ("python3", python3)):
        print_table([f"{name} on every CPU at 999 Hz", "µs a sample, warm", "with start and sealing", "peak RSS, MB",
                     "stored bytes a sample", "samples", "lost"], rows_of_loop(prepare, name == "g++"))


def report_shares():
    with public_folder() as folder:
        probe = Compiler(folder).compile(PROGRAMS / "interruptions.c")
        print_table(["In the kernel at 999 Hz", "µs a sample"],
                    ([backend, f"{kernel_cost(probe, backend, 999, 300):.1f}"] for backend in BACKENDS))
        kernel = kernel_cost(probe, "auto", 49, 2000) * 49 / 1e6
    daemon = daemon_share_of_busy_cores(SECONDS)
    idle_share, wrote = idle(20)
    print_table(["With default options", "% of a core"], [
        ["each busy core: kernel", f"{100 * kernel:.3f}"],
        ["each busy core: daemon, g++ loop", f"{100 * daemon:.3f}"],
        ["each busy core: in all", f"{100 * (kernel + daemon):.3f}"],
        [f"idle; the store is {'written' if wrote else 'not written'}", f"{100 * idle_share:.3f}"],
    ])


if __name__ == "__main__":
    for part in sys.argv[1:] or ("loops", "shares"):
        {"loops": report_loops, "shares": report_shares}[part]()
