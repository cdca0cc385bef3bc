"""Records what a release must stay compatible with, in tests/releases/VERSION; see docs/compatibility.md.

    sudo /usr/bin/python3 -B tests/releases/record.py BUILD COMMIT

BUILD is the build folder of that commit, after `make test-programs`. Only this script's own processes are sampled.
They run in new mount, UTS and cgroup namespaces, so that the stores name nothing of this machine."""

import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

PLACE = Path("/srv")
HOST = "web1"
CONTAINER = "docker-" + "c0ffee12" * 8 + ".scope"
INSIDE = "--inside"

# The harness reads this when it is imported.
os.environ["PERFCONV_BUILD"] = str(PLACE / "perfconv")
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from harness import BUILD, PROGRAMS, ROOT, Cgroup, Daemon, Store, public_folder, run, start_program  # noqa: E402
from harness import answers, interface  # noqa: E402
from harness.heap import preloaded, tell  # noqa: E402
from harness.programs import DEFAULT_FLAGS  # noqa: E402
from harness.replay import replay, sealed, sql  # noqa: E402

# Every key of the config file. interface.served_names() fills in the braces.
CONFIG = """\
store = {folder}/store
socket = {folder}/socket
backend = auto
frequency = 49
event = cpu-clock
off-cpu = false
pid = {pid}
cgroup = {cgroup}
no-collect = false
max-size = 1G
max-age = 36500d
no-heap = false
heap-rate = 1000
label = region=eu-west
debuginfod = {url}
listen = 127.0.0.1:0
listen-token-file = {folder}/token
clickhouse = {url}
clickhouse-credentials = {folder}/credentials
pyroscope = {url}
pyroscope-credentials = {folder}/credentials
pyroscope-tenant-file = {folder}/tenant
tls-ca = /etc/ssl/certs/ca-certificates.crt
ship-window = 10s""".splitlines()


def furnish(build):
    """Puts the release and the programs to profile under PLACE, and gives the root of the cgroup tree."""
    run("mount", "-t", "tmpfs", "tmpfs", PLACE)
    run("mount", "-t", "cgroup2", "cgroup2", "/sys/fs/cgroup")
    socket.sethostname(HOST)
    os.chdir(PLACE)
    (BUILD / "tests/tools").mkdir(parents=True)
    for name in ("perfconvd", "perfconvctl", "libperfconv-heap.so", "tests/tools/replay"):
        run("strip", "--strip-debug", build / name, "-o", BUILD / name)
    shutil.copytree(PROGRAMS, "source")
    for source in ("three_to_one.c", "spinner.c", "waits.c", "heap/puppet.c"):
        run("gcc", *DEFAULT_FLAGS, "-D_GNU_SOURCE", PLACE / "source" / source, "-o", Path(source).stem)
    return Cgroup(Path("/sys/fs/cgroup"))


def live_a_life(services, version, end):
    """A daemon samples a service, a container, waits and a heap, and is then ended by end(daemon)."""
    with Daemon(PLACE, "--cgroup", services, "--frequency", 499, "--off-cpu", "--label", f"version={version}",
                "--label", "region=eu-west") as daemon:
        shop, container = (Cgroup(services.path / name) for name in ("shop.service", CONTAINER))
        with start_program(PLACE / "puppet", cgroup=shop, env=preloaded(PLACE)) as puppet:
            tell(puppet, "first 4000", "second 300", "churn 5")
            run(*shop.command(PLACE / "three_to_one", 300 * version))
            run(*container.command(PLACE / "spinner", 200))
            run(*shop.command(PLACE / "waits", "switches", 5))
            tell(puppet, "free", f"many {version}")
            daemon.folded()
            end(daemon)


def make_daemon_stores(root, stores):
    services = root.child("system.slice")
    services.child("shop.service")
    services.child(CONTAINER)
    for name, ends in {"daemon": [Daemon.stop, Daemon.stop], "killed": [Daemon.kill]}.items():
        for version, end in enumerate(ends, 1):
            live_a_life(services, version, end)
        shutil.move(PLACE / "store", stores / name)
    [log] = (stores / "killed").glob("*.open-wal")
    assert log.stat().st_size > 0


def make_runs(stores):
    store = Store(PLACE / "runs")
    store.record(PLACE / "three_to_one", 200)
    store.record("/bin/sh", "-c", f"{PLACE}/three_to_one 200; {PLACE}/spinner 150")
    store.record(PLACE / "waits", "switches", 5, options=["--off-cpu"])
    store.record(PLACE / "puppet", options=["--heap-interval", 1], input="first 4000\nsecond 300\nfree\nmany 3\n")
    run("perf", "record", "-N", "-k", "monotonic", "-e", "cpu-clock", "-F", 499, "--call-graph", "dwarf",
        "-o", "perf.data", PLACE / "three_to_one", 200)
    store.ctl("import", "perf.data")
    Path("perf.txt").write_text(run("perf", "script", "-i", "perf.data").stdout)
    store.ctl("import", "perf.txt")
    shutil.move(store.path, stores / "runs")


def make_thinned(stores):
    """Keeps the oldest segment of a store that outgrew its limit."""
    store = replay(PLACE / "thinned", "--start", "2026-01-01T00:00:00Z", "--duration", "50m", "--samples", 30_000,
                   "--processes", 4, "--threads", 2, "--programs", 2, "--stacks", 8, "--depth", 5, "--sites", 20)
    replay(store.path, "--start", "2026-01-01T01:00:00Z", "--duration", "30h", "--samples", 220_000, "--tick", "10m",
           "--stacks", 10**9, "--depth", 28, "--sites", 500, "--max-size", "8M")
    oldest = sealed(store.path)[0]
    assert sql(oldest, "SELECT thinning > 0 FROM segment", mode="ro") == [(1,)]
    (stores / "thinned").mkdir()
    shutil.copy(oldest, stores / "thinned")


def as_parameters(options):
    return "&".join(option.strip().replace("=", "%3D").replace(" ", "=") for option in options.split("--")[1:])


def questions_about(store, selection):
    """Each event of the selection gets the questions that suit it."""
    yield from (f"list {what} --json {selection}" for what in ("events", "processes", "binaries", "units", "hosts"))
    yield from (f"export --format {name} {selection}" for name in ("sqlite", "pprof"))
    for event in store.list("events", *selection.split()):
        one = f"{selection} --event {event['name']}"
        yield from (f"export --format {name} {one}" for name in ("folded", "flamegraph", "heaptrack"))
        yield f"top --json --limit 4 {one}"
        yield f"/v1/timeline?buckets=8&{as_parameters(one)}"


def questions_about_cpu(selection, binary):
    yield from (f"top --json --by {by} --limit 3 {selection}" for by in ("line", "binary", "process", "unit", "host"))
    yield from (f"export --format {name} {selection} --event cpu-clock" for name in ("eventlog", "perfetto"))
    yield from (f"export --format {name} {selection} --binary {binary}" for name in ("bolt", "heatmap") if binary)


def questions(name, store):
    """Those whose answers do not change when a daemon adds its own time to the store."""
    if name == "runs":
        yield "list runs --json"
        yield from questions_about_cpu("--run 1", "three_to_one")
        for number in range(2, 7):
            yield from questions_about(store, f"--run {number}")
        yield from (f"diff --json --limit 4 --per {per} --base '--run 1' --run 2" for per in ("work", "run", "second"))
        return
    times = store.status()["store"]
    span = f"--since {times['oldest']} --until {times['newest']}"
    yield "export --format folded --all"
    yield from questions_about(store, span)
    yield from questions_about_cpu(span, None if name == "thinned" else "spinner")
    if name != "thinned":
        for narrower in ("--unit shop", "--cgroup '*/docker-*'", "--comm 'sp*'", "--label version=1"):
            yield f"export --format folded {span} {narrower}"
    if name == "daemon":
        yield f"diff --json --limit 4 --base '{span} --label version=1' {span} --label version=2"


def record_answers(path):
    with public_folder() as folder:
        store = Store(shutil.copytree(path, folder / "store"))
        alone = {question: answers.ask(store, question) for question in (
            "check", "status --json", "export --format folded", "top --json --limit 4", "top --json --limit 4 --all")}
        with Daemon(folder, "--no-collect") as daemon:
            return {"alone": alone, "always": {each: answers.ask(daemon, each) for each in questions(path.name, store)}}


def record_interface(root, stores):
    names = interface.command_lines()
    assert {f"perfconvd --{line.split()[0]}" for line in [*CONFIG, "config", "help", "version"]} == \
        {name for name in names if name.startswith("perfconvd ")}, "CONFIG must have every key"
    with public_folder() as folder, start_program(PLACE / "spinner", 1, "wait") as idle:
        shutil.copytree(stores / "daemon", folder / "store")
        served = interface.served_names(folder, CONFIG, interface.ROUTES, idle.pid, root.child("empty"))
    return {"command_lines": sorted(names), "config": CONFIG, "routes": interface.ROUTES, "served": sorted(served)}


def save_answers(path, groups):
    """One line for each question."""
    blocks = (f'"{name}": {{\n' + ",\n".join(f"{json.dumps(question)}: {json.dumps(answer)}"
                                             for question, answer in group.items()) + "\n}"
              for name, group in groups.items())
    path.write_text("{\n" + ",\n".join(blocks) + "\n}\n")


def record(build, commit):
    root = furnish(build)
    output = ROOT / "tests/releases" / run(BUILD / "perfconvd", "--version").stdout.split()[-1]
    shutil.rmtree(output, ignore_errors=True)
    stores = output / "stores"
    stores.mkdir(parents=True)
    (output / "answers").mkdir()
    make_daemon_stores(root, stores)
    make_runs(stores)
    make_thinned(stores)
    for store in stores.iterdir():
        save_answers(output / "answers" / f"{store.name}.json", record_answers(store))
    (output / "interface.json").write_text(json.dumps(record_interface(root, stores), indent=1) + "\n")
    (output / "commit").write_text(commit + "\n")


def main():
    if sys.argv[1:2] == [INSIDE]:
        return record(Path(sys.argv[2]), sys.argv[3])
    if len(sys.argv) != 3:
        return __doc__
    commit = run("git", "-C", ROOT, "rev-parse", "--verify", f"{sys.argv[2]}^{{commit}}").stdout.strip()
    with Cgroup.create() as cgroup:
        command = cgroup.command("unshare", "--mount", "--uts", "--cgroup", sys.executable, "-B",
                                 Path(__file__).resolve(), INSIDE, Path(sys.argv[1]).resolve(), commit)
        return subprocess.run(command, env={"PATH": os.defpath + ":/usr/sbin", "HOME": str(PLACE)}).returncode


if __name__ == "__main__":
    sys.exit(main())
