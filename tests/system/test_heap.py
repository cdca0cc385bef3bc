"""`record --heap`: what the library reports, and that programs do not notice it."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

from harness import PROGRAMS, perfconvctl, require, run, unavailable
from harness.heap import HEAP, LEAKED_BYTES, LIBRARY, assert_shows_the_leak, preloaded
from harness.profiler import FIBER_STARTS
from harness.readers import Eventlog, heaptrack_stacks

EXACT = ["--heap-interval", "1"]
JEMALLOC = Path("/usr/lib/x86_64-linux-gnu/libjemalloc.so.2")

# Ten blocks of each, by the program's construction.
LEAKS = {
    "by_malloc": 1000, "by_calloc": 1100, "by_realloc": 1200, "by_posix_memalign": 1300, "by_aligned_alloc": 1920,
    "by_valloc": 1500, "by_memalign": 1600, "by_new": 2000, "by_new_array": 2100, "by_new_nothrow": 2000,
    "by_new_aligned": 5120, "by_failing": 170,
}


@pytest.fixture(scope="module")
def leak(compile_program, record):
    return record(compile_program("heap/leak.c"), options=["--heap"])


def by_form(stacks):
    totals = Counter()
    for stack, weight in stacks.items():
        totals.update({frame: weight for frame in stack if frame in LEAKS})
    return totals


def test_a_childs_leak_is_estimated_and_its_churn_is_not_leaked(leak, folder):
    live = leak.folded(*HEAP)
    assert_shows_the_leak(live)
    assert live.whole() == live
    assert "--event heap" in leak.result.stderr

    profile = leak.export_to(folder / "heap.gz", "heaptrack", *HEAP)
    assert_shows_the_leak(heaptrack_stacks(profile, "leaked"))
    assert_shows_the_leak(heaptrack_stacks(profile, "peak"))
    assert heaptrack_stacks(profile, "allocations").share("main", "churn") > 0.9


def test_other_readers_keep_the_heap_apart(leak, folder):
    events = {row["name"]: row for row in leak.list("events")}
    assert events["heap"]["weight"] > 2 * LEAKED_BYTES
    assert sum(row["samples"] for row in events.values()) == leak.status()["samples"]["stored"]
    assert sum(row["samples"] for row in leak.list("processes", *HEAP)) == events["heap"]["samples"]
    assert leak.folded().total() == events["cpu-clock"]["samples"]

    log = folder / "all.eventlog"
    assert "left out: heap" in leak.ctl("export", "--format", "eventlog", "-o", log).stderr
    assert len(Eventlog(log).counters("cpu-clock")) == events["cpu-clock"]["samples"]
    refusal = leak.ctl("export", "--format", "eventlog", "-o", log, *HEAP, check=False)
    assert refusal.returncode == 1 and "cannot show the heap" in refusal.stderr


def test_every_allocation_matches_heaptracks_own_recording(compile_program, record, folder):
    program = compile_program("heap/forms.cc")
    ours = record(program, options=EXACT).export_to(folder / "ours.gz", "heaptrack", *HEAP)
    run(require("heaptrack"), "-o", folder / "theirs", program)
    [theirs] = folder.glob("theirs.*")
    assert by_form(heaptrack_stacks(ours, "leaked")) == LEAKS

    # heaptrack does not see memalign(), and takes a realloc() that failed for a free.
    def comparable(path, cost):
        return heaptrack_stacks(path, cost).where(
            lambda stack: set(stack) & (set(LEAKS) - {"by_memalign", "by_failing"}))

    for cost in "allocations", "leaked":
        assert by_form(comparable(ours, cost)) == by_form(comparable(theirs, cost))
        assert comparable(ours, cost).through("main") == comparable(theirs, cost).through("main")


def test_it_stands_in_front_of_jemalloc(compile_program, record):
    if not JEMALLOC.exists():
        unavailable("needs libjemalloc2: run `make deps`")
    script = f'LD_PRELOAD="$LD_PRELOAD:{JEMALLOC}" MALLOC_CONF=stats_print:true exec "$0"'
    store = record("sh", "-c", script, compile_program("heap/forms.cc"), options=EXACT)
    assert "jemalloc statistics" in store.result.stderr
    assert by_form(store.folded(*HEAP)) == LEAKS


def test_stacks_are_named_through_unloaded_plugins_signals_and_coroutines(compile_program, record):
    plugins = {name: compile_program("heap/plugin.cc", "-shared", "-fPIC", f"-DNAME={name}") for name in ("one", "two")}
    orders = "".join(f"plugin {plugins[name]} {name}\n" for name in ("one", "two", "one")) + "signal\ncoroutine\n"
    live = record(compile_program("heap/puppet.c"), options=EXACT, input=orders).folded(*HEAP)
    assert live.whole().through("main", "obey", "use_plugin", "one").total() == 2000
    assert live.whole().through("main", "obey", "use_plugin", "two").total() == 1000
    assert live.whole().through("main", "obey").through("handle_signal", "second").total() == 1000
    assert live.whole().through("__start_context", "coroutine", "second").total() == 1000
    assert live.through("__restore_rt", "handle_signal").total() == 1000


@pytest.mark.parametrize("interval", [1, 65536])
def test_threads_forks_and_closed_descriptors_change_nothing(compile_program, record, folder, interval):
    program = compile_program("heap/storm.c")
    expected = run(program).stdout
    assert run(program, env=preloaded(folder, interval)).stdout == expected  # no daemon
    store = record(program, options=["--heap-interval", interval])
    assert store.result.stdout == expected

    live = store.folded(*HEAP)
    assert live.through("main", "leak_in_child").total() == 30 * 20_000_000
    # Allocations may be dropped, but the half of the ring that is kept for frees holds those of every live block.
    assert live.through("work").total() == 0
    assert "false leak" not in store.ctl("export", "--format", "folded", *HEAP).stderr


@pytest.mark.parametrize("kind", ["based_on_rbx", "on_new_stack", *FIBER_STARTS])
def test_stacks_are_whole_through_unusual_frames(compile_program, record, kind):
    live = record(compile_program("odd_stacks.c", PROGRAMS / "odd_stacks.S"), 0, kind, options=EXACT).folded(*HEAP)
    chain = ["fiber"] if kind == "start_with_zero" else [kind, "fiber"] if kind in FIBER_STARTS else ["main", kind]
    assert live.whole().through(*chain, "work").total() == 1000, live


@pytest.mark.parametrize("flags", [("-fno-asynchronous-unwind-tables",), ("-Wl,--no-eh-frame-hdr",)], ids=str)
def test_stacks_are_whole_without_loaded_tables(compile_program, record, flags):
    live = record(compile_program("heap/lookalikes.c", *flags), options=EXACT).folded(*HEAP).whole()
    assert [live.through("main", f"caller_{size}").total() for size in (1, 2, 3, 4)] == [100, 200, 300, 400]


def test_what_go_allocates_through_c_has_the_goroutines_stack(record, folder):
    run(require("go"), "build", "-o", folder / "program", PROGRAMS / "heap/through_c.go")
    live = record(folder / "program", options=EXACT).folded(*HEAP).whole()
    assert live.through("runtime.goexit", "runtime.main", "main.main", "main.hold", "main._Cfunc_hold_in_c",
                        "runtime.cgocall", "runtime.asmcgocall").total() == 1000, live


def test_stacks_that_begin_alike_are_told_apart(compile_program, record):
    live = record(compile_program("heap/lookalikes.c"), options=EXACT).folded(*HEAP).whole()
    assert [live.through("main", f"caller_{size}").total() for size in (1, 2, 3, 4)] == [100, 200, 300, 400]


def test_the_first_new_leaves_a_pending_dlerror(compile_program, record):
    assert record(compile_program("heap/bystander.cc"), "dlerror", options=EXACT).result.returncode == 0


def test_generated_code_without_a_name_can_allocate(compile_program, record):
    store = record(compile_program("heap/bystander.cc"), "generated", options=["--heap"])
    assert store.folded(*HEAP).through("main", "generated_code_allocates").total() == 10_000_000


def test_a_program_on_musl_runs_and_the_lack_of_samples_is_explained(compile_program, record):
    result = record(compile_program("spinner.c", compiler="musl-gcc"), 10, options=["--heap"]).result
    assert "no heap samples arrived" in result.stderr and "--event heap" not in result.stderr


def test_a_user_without_privilege_records_the_heap(compile_program, record, unprivileged):
    unprivileged.product(LIBRARY.name)
    store = record(compile_program("heap/forms.cc"), options=EXACT, user=unprivileged)
    assert by_form(store.folded(*HEAP)) == LEAKS


def test_the_heap_alone_is_recorded_where_sampling_is_forbidden(compile_program, folder):
    store = folder / "store"
    result = run(compile_program("heap/without_perf.c"), LIBRARY.with_name("perfconvctl"), "--store", store,
                 "record", *EXACT, "--", compile_program("heap/puppet.c"), input="first 1234\n")
    assert "recording the heap alone" in result.stderr
    assert ";main;obey;first 1234\n" in perfconvctl("--store", store, "export", "--format", "folded").stdout


def test_the_library_needs_only_libc_and_exports_only_the_allocator():
    assert re.findall(r"NEEDED.*\[(lib.*)\]", run(require("readelf"), "-d", LIBRARY).stdout) == ["libc.so.6"]
    names = run("nm", "-D", "--defined-only", "--just-symbols", LIBRARY).stdout.split()
    assert len(names) == 32
    assert [name for name in names if not re.search(r"alloc|^free|memalign|^_Z(nw|na|dl|da)", name)] == []


@pytest.mark.parametrize("arguments, complaint", [
    (["--heap", "--pid", os.getpid()], "needs a command"),
    (["--heap-interval", "0", "--", "true"], "from 1 to 1G"),
    (["--heap-interval", "often", "--", "true"], "from 1 to 1G"),
], ids=["pid", "zero", "words"])
def test_mistakes_are_explained(folder, arguments, complaint):
    result = perfconvctl("--store", folder / "store", "record", *arguments, check=False)
    assert result.returncode == 2 and complaint in result.stderr
