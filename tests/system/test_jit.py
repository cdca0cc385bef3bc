"""Names of generated code. programs/jit.c says by its thread's name which code it is running."""

import os
import re
from pathlib import Path

import pytest

from harness import PROGRAMS, require, require_root, wait_until
from harness.profiler import assert_chain, problems

SLOT_0 = 0x200000000


@pytest.fixture
def jit(compile_program):
    return compile_program("jit.c")


@pytest.fixture
def contained(folder):
    """Makes a command the first process of a container, whose /tmp is empty and ends with it."""
    require_root("to make namespaces")

    def wrap(program, *arguments, setup="true"):
        # The program may itself be under /tmp, so it is run through a descriptor.
        script = f'exec 9<"$0" && mount -t tmpfs none /tmp && cd /tmp && {setup} && exec /proc/self/fd/9 "$@"'
        return [require("unshare"), "-mpf", "--mount-proc", "--kill-child", "sh", "-c", script, program, *arguments]
    return wrap


@pytest.fixture
def run_jit(profiler, jit, contained, cgroup, spawn):
    """Takes the steps in a container, once the daemon has seen it. Gives the daemon."""
    def run(*steps, **settings):
        daemon = profiler.start("--cgroup", cgroup)
        program = spawn(*contained(jit, "wait", *steps, **settings), cgroup=cgroup)
        assert program.stdout.readline() == b"ready\n"
        daemon.status()
        program.finish()
        return daemon
    return run


def map_of(cleanup, pid):
    path = Path(f"/tmp/perf-{pid}.map")
    cleanup.callback(path.unlink, missing_ok=True)
    return path


def generated(stacks, comm=None):
    """{name, or None: samples} of the code that `run` called."""
    counts = {}
    for stack, weight in stacks.through("main", "run").items():
        callee = (stack[stack.index("run") + 1:] or ("_[k]",))[0]
        if comm in (None, stack[0]) and not callee.endswith("_[k]") and not re.search("clock_|thread_", callee):
            name = None if callee.startswith("[jit]") else callee
            counts[name] = counts.get(name, 0) + weight
    return counts


def assert_named(stacks, comm, name, at_least=50):
    """Its samples have that name or none, and enough have it."""
    counts = generated(stacks, comm)
    assert set(counts) <= {name, None} and counts.get(name, 0) >= at_least, counts


def phases(verb, count, milliseconds):
    return [step for n in range(count) for step in (f"{verb}:0:code{n}", f"name:code{n}", f"run:0:{milliseconds}")]


def test_a_containers_perf_map_names_its_code(run_jit, backend):
    daemon = run_jit("map:0:first one", "text:0x200000100 0x00000b second", "run:0:100",
                     "run:1:100")
    stacks = daemon.folded()
    for name in "first one", "second":
        assert_chain(stacks.whole(), "main", "run", name)
    # Only BPF copies the code, without which the odd sample in a prologue or an epilogue is cut and counted.
    cut = sum(stacks.through("[truncated]", name).total() for name in ("first one", "second"))
    assert cut <= (0 if backend == "bpf" else min(5, sum(problems(daemon, "caller-unknown").values())))
    assert not problems(daemon, "no-jit-map")


def test_a_reused_address_never_has_the_name_of_another_time(run_jit):
    stacks = run_jit(*phases("map", 4, 150)).folded()
    for n in range(4):
        assert_named(stacks, f"code{n}", f"code{n}", at_least=30)


def test_code_replaced_faster_than_polling_has_its_own_name_or_none(run_jit):
    daemon = run_jit(*phases("map", 100, 2))
    stacks = daemon.folded()
    for n in range(100):
        assert_named(stacks, f"code{n}", f"code{n}", at_least=0)
    assert problems(daemon, "jit-name-ambiguous")


def test_a_rewritten_map_replaces_the_old_one(run_jit):
    stacks = run_jit("map:0:old", "map:1:gone", "name:old", "run:0:700", "new", "map:0:new",
                     "name:new", "run:0:300", "name:none", "run:1:100").folded()
    assert_named(stacks, "old", "old")
    assert_named(stacks, "new", "new")
    assert generated(stacks, "none").get(None, 0) >= 50


def test_a_map_written_at_exit_names_earlier_samples(profiler, jit, contained, cgroup, spawn):
    daemon = profiler.start("--cgroup", cgroup)
    program = spawn(*contained(jit, "run:0:150", "wait", "map:0:late"), cgroup=cgroup)
    assert program.stdout.readline() == b"ready\n"
    assert set(generated(daemon.folded())) == {None} and problems(daemon, "no-jit-map")
    program.finish()
    assert set(generated(daemon.folded())) == {"late"} and not problems(daemon, "no-jit-map")


def test_a_map_that_was_there_before_the_daemon_is_read(profiler, jit, spawn, cleanup):
    program = spawn(jit, "map:0:replaced", "map:0:current", "sleep:50", "wait", "run:0:100")
    map_of(cleanup, program.pid)
    assert program.stdout.readline() == b"ready\n"
    daemon = profiler.start("--pid", program.pid)
    program.finish()
    assert set(generated(daemon.folded())) == {"current"}


def test_processes_with_code_at_one_address_keep_their_own_names(run_jit):
    stacks = run_jit("map:0:inherited", "map:1:parent's", "sleep:100", "fork", "name:child",
                     "run:0:100", "map:1:child's", "name:own", "run:1:200").folded()
    assert set(generated(stacks, "child")) == {"inherited"}
    assert_named(stacks, "own", "child's")


def test_a_map_left_by_an_earlier_process_is_not_used(run_jit):
    setup = f"echo '{SLOT_0:x} 200 stale' > perf-1.map && touch -d '1 minute ago' perf-1.map"
    stacks = run_jit("run:0:100", "sleep:200", "map:1:appended", "run:1:100",
                     setup=setup).folded()
    assert set(generated(stacks)) == {None, "appended"}


@pytest.mark.parametrize("setup", ["ln -s other perf-1.map", "ln other perf-1.map", "mkfifo perf-1.map",
                                   "mv other perf-1.map && chown nobody perf-1.map"])
def test_a_map_that_is_not_the_processs_own_file_is_refused(run_jit, setup):
    setup = f"echo '{SLOT_0:x} 200 secret' > other && touch -d '1 minute' other && {setup}"
    daemon = run_jit("run:0:100", setup=setup)
    assert set(generated(daemon.folded())) == {None}
    assert list(problems(daemon, "jit-map-refused").values()) == [1]


def test_malformed_entries_cost_only_themselves(run_jit):
    daemon = run_jit("text:nonsense", "text:ffffffffffffffffff 1 wide", "map:0:mapped",
                     "text:10 20", "junk", "dump:1:dumped", "run:0:100", "run:1:100")
    assert set(generated(daemon.folded())) == {"mapped", "dumped"}
    assert sorted(problems(daemon, "jit-map-malformed").values()) == [1, 3]


def test_jitdump_has_exact_times_moves_and_lines(run_jit):
    daemon = run_jit(*phases("dump", 20, 10), "move:0:3", "name:moved", "run:3:100",
                     "name:left", "run:0:100")
    stacks = daemon.folded()
    for n in range(20):
        assert set(generated(stacks, f"code{n}")) == {f"code{n}"}
    assert set(generated(stacks, "moved")) == {"code19"} and set(generated(stacks, "left")) == {None}
    assert b"code19.js" in daemon.export("heaptrack", "--comm", "moved")


def peak_memory(daemon):
    """Of the child, which is the process that reads the maps."""
    [child] = daemon.children()
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{child}/status").read_text())[1]) * 1024


def test_millions_of_lines_stay_within_the_budget(profiler, jit, contained, cgroup, spawn):
    daemon = profiler.start("--cgroup", cgroup)
    before = peak_memory(daemon)
    program = spawn(*contained(jit, "map:0:first", "fill:1000000", "run:0:100", "wait", "fill:1000000", "map:1:last",
                               "run:1:600000"), cgroup=cgroup)
    assert program.stdout.readline() == b"ready\n"
    wait_until(lambda: set(generated(daemon.folded())) == {"first"}, "the first million lines")
    program.go()
    wait_until(lambda: set(generated(daemon.folded())) == {"first", "last"}, "the second million")
    assert problems(daemon, "jit-map-too-large")
    if "sanitize" not in os.environ.get("PERFCONV_BUILD", ""):
        assert peak_memory(daemon) - before < 100 << 20


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_node_in_a_container_has_whole_named_stacks(profiler, contained, flag):
    node = require("node")
    store = profiler.record(*contained(node, flag, "--interpreted-frames-native-stack", "--no-turbo-inlining",
                                       "-e", (PROGRAMS / "runtimes/spinner.js").read_text()))
    inside = store.folded().where(lambda stack: "innerLoop" in stack[-1])
    called = inside.where(lambda stack: "outerLoop" in stack[-2]).whole()
    assert inside.total() >= 100 and called.total() >= 0.9 * inside.total(), inside.most_common(5)


def test_tiny_generated_functions_keep_their_callers(profiler, contained):
    """Half of their samples are in a prologue or an epilogue."""
    script = """function tinyLeaf(x) { return x * 3 + 1 | 0 }
                function tinyCaller(x) { return tinyLeaf(x) + tinyLeaf(x + 1) | 0 }
                for (let sum = 0, i = 0; i < 2e8; i++) sum = sum + tinyCaller(i) | 0"""
    store = profiler.record(*contained(require("node"), "--perf-basic-prof", "--no-turbo-inlining", "-e", script))
    inside = store.folded().where(lambda stack: "tinyLeaf" in stack[-1])
    called = inside.where(lambda stack: "tinyCaller" in stack[-2]).whole()
    assert inside.total() >= 50 and inside.whole() == called, (inside.whole() - called).most_common(5)
    assert profiler.backend == "perf" or called.total() >= 0.9 * inside.total(), inside.most_common(5)
