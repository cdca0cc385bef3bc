"""Java programs without any profiling flag, on each JDK that harness/java.py lists."""

import os
import re
import shutil
import signal
from collections import Counter

import pytest

from harness import public_folder, run
from harness.interpreters import OPTIONS, samples_of
from harness.java import (DEBIANS, JDKS, SOURCES, build_programs, is_named, marked_line, methods, read_trace, shop,
                          write_sources)
from harness.profiler import problems
from harness.requirements import require, require_root

each_jdk = pytest.mark.parametrize("jdk", JDKS, ids=str)

SPIN = "com.shop.Shop.spin"
FLIGHT_SETTINGS = """<?xml version="1.0"?><configuration version="2.0"><event name="jdk.ExecutionSample">
<setting name="enabled">true</setting><setting name="period">2 ms</setting></event></configuration>"""


@pytest.fixture(scope="module")
def programs():
    require_root("to load BPF programs")
    with public_folder() as folder:
        build_programs(folder)
        yield folder


def names(sample):
    return [name for name, _, _ in methods(sample)]


def hot_samples(source, function):
    """Those of a thread from its first in a function to its last, whatever they show."""
    samples = samples_of(source)
    inside = [index for index, sample in enumerate(samples) if function in names(sample)]
    assert inside, source.status()["problems"]
    return [sample for sample in samples[inside[0]:inside[-1] + 1] if sample.tid == samples[inside[-1]].tid]


def commonest(samples):
    texts = Counter(";".join(f"{frame.name}:{frame.line}" for frame in sample.frames if frame.binary.startswith("["))
                    for sample in samples)
    return "\n".join(f"{count} {text}" for text, count in texts.most_common(5))


def assert_matches_trace(source, trace):
    """Of the samples in the chain, and any that could hide there, 99% are whole and equal the JVM's account."""
    expected = read_trace(trace)
    samples = hot_samples(source, SPIN)
    there = [sample for sample in samples if SPIN in names(sample) or not sample.is_whole or not is_named(sample)]
    others = [sample for sample in there if not sample.is_whole or methods(sample)[:len(expected)] != expected
              or names(sample)[len(expected):][:1] != [SPIN]]
    count, wrong = len(there), len(others)
    assert count >= 300 and wrong <= 0.01 * count, f"expected {expected}, but:\n{commonest(others)}"
    return there


@each_jdk
@pytest.mark.parametrize("scene, flags", [
    ("library", []), ("library", ["-Xint"]), ("reflection", []),
    ("deoptimised", ["-Xbatch", "-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,*::loadAndSpin"])],
    ids=["compiled", "interpreted", "reflection", "deoptimised"])
def test_stacks_equal_the_programs_own_trace(record, programs, folder, jdk, scene, flags):
    store = record(*shop(jdk, programs, scene, 800, folder / "trace", flags=flags), options=OPTIONS)
    assert_matches_trace(store, folder / "trace")


@each_jdk
def test_native_frames_stand_between_a_native_method_and_what_it_calls(record, programs, folder, jdk):
    store = record(*shop(jdk, programs, "jni", 800, folder / "trace"), options=OPTIONS)
    for sample in assert_matches_trace(store, folder / "trace"):
        if sample.is_whole and SPIN in names(sample):
            assert re.search(r"\.throughC;Java_com_shop_Shop_throughC;call_back;.+;call_stub;com.shop.Shop.checkout",
                             ";".join(frame.name for frame in sample.frames))


@each_jdk
def test_a_jvm_that_ran_before_the_daemon_is_read(profiler, programs, folder, spawn, jdk):
    program = spawn(*shop(jdk, programs, "plain", 800, folder / "trace", "wait"))
    daemon = profiler.start("--pid", program.pid)
    program.finish()
    assert_matches_trace(daemon, folder / "trace")
    assert problems(daemon, "jvm-leaf-approximate")


def test_source_finds_a_class_in_the_folders_of_its_package(record, programs, folder):
    store = record(*shop(DEBIANS, programs, "plain", 300, folder / "trace"), options=OPTIONS)
    (folder / "com/shop").mkdir(parents=True)
    shutil.copy2(SOURCES / "Shop.java", folder / "com/shop")
    result = store.ctl("source", "com.shop.Shop.price", "--source-dir", folder)
    assert re.search(r"100\.0% +\d+ +spin\(turns\);", result.stdout) and "warning" not in result.stderr


def test_a_jvm_in_a_container_without_counters_is_read(record, programs, folder):
    """Its files are where only its own mount namespace has them."""
    root = folder / "jdk"
    root.mkdir()
    command = shop(DEBIANS, programs, "plain", 800, folder / "trace", flags=["-XX:-UsePerfData"])
    store = record(require("unshare"), "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c",
                   'mount --bind "$0" "$1" && shift && exec "$@"', DEBIANS.home, root, root / "bin/java", *command[1:],
                   options=OPTIONS)
    assert_matches_trace(store, folder / "trace")


def test_with_a_perf_map_each_call_shows_once(record, programs, folder, cleanup):
    flags = ["-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
             "-XX:+DebugNonSafepoints"]
    store = record(*shop(DEBIANS, programs, "plain", 800, folder / "trace", flags=flags), options=OPTIONS)
    for process in store.list("processes"):
        cleanup.callback(os.unlink, f"/tmp/perf-{process['pid']}.map")
    for sample in assert_matches_trace(store, folder / "trace"):
        assert not any(frame.binary == "[jit]" for frame in sample.frames)
    assert not problems(store, "jvm-leaf-approximate")


def test_a_jvm_that_is_not_read_has_no_stack_that_passes_as_whole(record, programs, folder):
    store = record(*shop(DEBIANS, programs, "plain", 300, folder / "trace"), options=[*OPTIONS, "--runtimes", "none"])
    generated = [sample for sample in samples_of(store) if any(frame.binary == "[jit]" for frame in sample.frames)]
    assert len(generated) >= 200 and not any(sample.is_whole or methods(sample) for sample in generated)


@each_jdk
@pytest.mark.parametrize("flags", [
    ["-XX:-Inline"], ["-XX:-Inline", "-XX:TieredStopAtLevel=1"], ["-XX:-Inline", "-XX:+PreserveFramePointer"],
    ["-Xint"], ["-XX:-Inline", "-XX:CompileCommand=quiet", "-XX:CompileCommand=exclude,*::callOften",
                "-XX:CompileCommand=exclude,*::third"]], ids=["c2", "c1", "frame-pointers", "interpreted", "mixed"])
def test_no_caller_is_skipped_at_any_instruction_of_a_call(record, programs, folder, jdk, flags):
    chain = [f"com.shop.Shop.{name}" for name in "main play callOften first second third fourth".split()]
    store = record(*shop(jdk, programs, "calls", 500, folder / "trace", flags=flags),
                   options=["--backend", "bpf", "--frequency", "4999"])
    samples = hot_samples(store, chain[3])
    whole = [names(sample) for sample in samples if sample.is_whole and is_named(sample)]
    count, least = len(whole), max(0.98 * len(samples), 1000)
    assert count >= least, commonest(sample for sample in samples if not sample.is_whole or not is_named(sample))
    assert not Counter(tuple(calls) for calls in whole
                       if calls != chain[:len(calls)] and calls[:3] != [*chain[:2], "com.shop.Shop.used"])
    assert sum(len(calls) >= 4 for calls in whole) >= 0.3 * len(whole)


@pytest.mark.parametrize("jdk", [jdk for jdk in JDKS if jdk.version >= 21], ids=str)
def test_a_virtual_threads_parked_frames_are_marked(record, programs, folder, jdk):
    store = record(*shop(jdk, programs, "virtual", 500, folder / "trace"), options=OPTIONS)
    expected = read_trace(folder / "trace")
    samples = [sample for sample in hot_samples(store, SPIN) if names(sample)[-1:] == [SPIN] or not sample.is_whole]
    good = 0
    for sample in filter(lambda sample: sample.is_whole, samples):
        gap = [frame.name for frame in sample.frames].index("[parked frames]")
        inner = methods(sample._replace(frames=sample.frames[gap:]))[:-1]
        assert sample.frames[gap - 1].name == "jdk.internal.vm.Continuation.run"
        good += len(inner) >= 4 and inner == expected[-len(inner):]
    assert good >= max(0.99 * len(samples), 200) and problems(store, "jvm-frames-parked")


@each_jdk
def test_a_wait_for_a_lock_shows_under_the_method_that_waits(programs, folder, spawn, start_daemon, jdk):
    program = spawn(*shop(jdk, programs, "locks", 200, folder / "trace", "wait"))
    daemon = start_daemon(*OPTIONS, "--off-cpu", "--pid", program.pid)
    daemon.status()
    program.finish()

    waited = Counter()
    for sample in samples_of(daemon, "--event", "off-cpu"):
        for name, _, line in methods(sample):
            waited[name, line] += sample.weight * sample.is_whole
    assert waited["com.shop.Shop.takeLock", marked_line("lock")] >= 150e6, waited

    # The interpreter has moved on to the next bytecode by the time that it waits.
    line = marked_line("monitor")
    assert sum(waited["com.shop.Shop.enterMonitor", each] for each in (line, line + 1)) >= 150e6, waited


def test_a_stopped_jvm_holds_up_nothing(programs, folder, spawn, start_daemon, cgroup, compile_program):
    daemon = start_daemon(*OPTIONS, "--cgroup", cgroup)
    program = spawn(*shop(DEBIANS, programs, "plain", 800, folder / "trace", "wait"), cgroup=cgroup)
    os.kill(program.pid, signal.SIGSTOP)
    spinner = spawn(compile_program("spinner.c"), 300, "wait", cgroup=cgroup)
    spinner.finish()
    assert daemon.folded("--pid", spinner.pid).whole().total() >= 200
    os.kill(program.pid, signal.SIGCONT)
    program.finish()
    assert_matches_trace(daemon, folder / "trace")


def test_jvms_with_false_tables_harm_nobody_else(programs, folder, spawn, start_daemon, cgroup, compile_program):
    daemon = start_daemon(*OPTIONS, "--cgroup", cgroup)
    liars = [spawn(*shop(DEBIANS, programs, "plain", 100, folder / "lies", flags=[
        "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", f"-agentpath:{programs}/libshop.so={type_name}"]), cgroup=cgroup)
        for type_name in ("CodeBlob", "nmethod", "PcDesc", "ConstMethod", "Symbol", "CodeHeap", "InterpreterCodelet")]
    honest = spawn(compile_program("spinner.c"), 500, cgroup=cgroup)
    for program in *liars, honest:
        assert program.wait() == 0
    assert daemon.folded("--pid", honest.pid).whole().total() >= 400
    assert all(daemon.folded("--pid", liar.pid).total() >= 100 for liar in liars)
    assert daemon.status()["samples"]["lost"] == 0


def flight_stacks(jdk, recording):
    text = run(jdk.tool("jfr"), "print", "--events", "jdk.ExecutionSample", "--stack-depth", "1024", recording).stdout
    return [set(re.findall(r"^ +([\w.$<>]+)\(", event, re.MULTILINE)) for event in text.split("jdk.ExecutionSample")]


def shares(stacks):
    inside = [stack for stack in stacks if "com.sun.tools.javac.main.JavaCompiler.compile" in stack]
    assert len(inside) >= 300
    # The recorder leaves out the classes of lambdas, or has their addresses in their names.
    return Counter({name: count / len(inside) for name, count in Counter(
        name for stack in inside for name in stack if "$$Lambda" not in name).items()})


@each_jdk
def test_javac_is_whole_and_named_and_agrees_with_the_flight_recorder(record, folder, jdk):
    (folder / "settings.jfc").write_text(FLIGHT_SETTINGS)
    store = record(jdk.tool("javac"), "-J-XX:FlightRecorderOptions=stackdepth=1024",
                   f"-J-XX:StartFlightRecording=filename={folder}/flight.jfr,settings={folder}/settings.jfc",
                   "-d", folder, write_sources(folder / "sources", 30), options=OPTIONS, timeout=300)
    samples = samples_of(store)
    whole, named = (sum(map(test, samples)) / len(samples) for test in (lambda sample: sample.is_whole, is_named))
    print(f"{jdk}: {len(samples)} samples, {whole:.2%} whole, {named:.2%} named")
    assert whole >= 0.98 and named >= 0.95, store.status()["problems"]

    # The recorder samples a thread only while it runs Java code.
    ours = shares([set(names(sample)) for sample in samples if sample.frames[-1].binary.startswith("[jvm")])
    theirs = shares(flight_stacks(jdk, folder / "flight.jfr"))
    differences = {name: abs(ours[name] - share) for name, share in theirs.most_common(60)}
    print(f"{jdk}: the 60 hottest differ by at most {max(differences.values()):.1%}")
    assert max(differences.values()) <= 0.15, differences


@each_jdk
@pytest.mark.parametrize("what, turns, flags, least_named", [
    ("classes", 1, [], 0), ("classes", 40, [], 0.2),
    ("code", 1000, ["-XX:ReservedCodeCacheSize=3m", "-XX:-TieredCompilation", "-XX:CompileThreshold=100"], 0.2)],
    ids=["storm", "classes", "code"])
def test_no_name_is_wrong_while_addresses_are_reused(record, programs, jdk, what, turns, flags, least_named):
    store = record(jdk.tool("java"), "-XX:+UseSerialGC", "-Xmx32m", "-Xbatch", *flags, "-cp", programs, "Churn", what,
                   os.environ.get("PERFCONV_CHURN_MILLISECONDS", 1000), turns,
                   options=["--backend", "bpf", "--frequency", "9999"], timeout=600)
    right, wrong, total = 0, Counter(), 0
    for stack, count in store.folded("--comm", "look-*").items():
        found = {frame.split(".")[0] for frame in stack if frame.startswith("Look")}
        total += count
        if found - {f"Look{stack[0][-1]}"}:
            wrong[stack] += count
        elif found and not any(frame.startswith(("[jvm]", "[truncated]")) for frame in stack):
            right += count
    print(f"{jdk} {what} {turns}: {total} samples, {right / total:.1%} fully named, {wrong.total()} wrong")
    assert total >= 5000 and not wrong and right >= least_named * total
    assert what == "code" or int(store.result.stdout.split()[-1]) >= 100
