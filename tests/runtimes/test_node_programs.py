"""The tests of Node that are too slow for `make test`, or need the TypeScript compiler."""

import itertools
import json
import os
import re
import signal
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from harness.interpreters import OPTIONS, samples_of
from harness.node import NODE, TIERS, assert_matches, each_node, judge_churn, printed_traces, run_shop, tsc_arguments
from harness.profiler import problems


def test_a_program_in_a_container_is_read(record):
    store = record("unshare", "--pid", "--mount", "--fork", "--mount-proc",
                   *NODE.command("shop", "plain", 500), options=OPTIONS)
    assert_matches(samples_of(store), *printed_traces(store.result.stdout))


@each_node
@pytest.mark.parametrize("flags", [["--perf-prof"], ["--perf-basic-prof", "--interpreted-frames-native-stack"]],
                         ids=["jitdump", "map"])
def test_each_call_shows_once_beside_nodes_own_files(record, node, flags, folder, cleanup):
    store, [trace] = run_shop(record, node, "nested", flags, cwd=folder)
    samples = samples_of(store)
    for tid in {sample.tid for sample in samples}:
        cleanup.callback(Path(f"/tmp/perf-{tid}.map").unlink, missing_ok=True)
    hot = assert_matches(samples, trace)
    assert sum(any("shop.js" in frame.name for frame in sample.frames) for sample in hot) <= 0.01 * len(hot)


def test_a_deep_stack_is_whole_and_a_deeper_one_is_marked(record):
    def depths(scene):
        samples = samples_of(run_shop(record, NODE, scene, TIERS["baseline"])[0])
        return Counter((sample.is_whole, sum(frame.name == "deep" for frame in sample.calls))
                       for sample in samples if sample.has("price"))

    assert depths("deep").most_common(1)[0][0] == (True, 301)
    deeper = depths("bottomless")
    assert not any(is_whole for is_whole, _ in deeper) and deeper.most_common(1)[0][0][1] > 990, deeper


@pytest.mark.parametrize("ending", ["\r\n", "\r", "\u2028"], ids=["crlf", "cr", "separator"])
def test_lines_are_counted_as_v8_does_in_a_long_script(record, folder, ending):
    script = folder / "shop.js"
    script.write_bytes((("\ufeff" + "// a comment of some length, to fill the script\n" * 20000 +
                         NODE.script("shop").read_text()).replace("\n", ending)).encode())
    store = record(NODE.program, script, "plain", 1500, options=OPTIONS)
    assert_matches(samples_of(store)[500:], *printed_traces(store.result.stdout))


def test_runtimes_can_leave_node_out(record):
    store, _ = run_shop(record, NODE, "plain", options=["--runtimes", "python"])
    assert not any(sample.calls for sample in samples_of(store))
    store, [trace] = run_shop(record, NODE, "plain", options=["--runtimes", "js"])
    assert_matches(samples_of(store), trace)


@each_node
def test_functions_that_come_and_go_are_never_misnamed(node, record):
    """SAMPLES sets how many must be in those functions."""
    verdicts = Counter()
    while verdicts.total() < int(os.environ.get("SAMPLES", 5000)):
        before = verdicts.total()
        verdicts += judge_churn(samples_of(record(*node.command("churn", 2000, flags=["--expose-gc"]),
                                                  options=["--backend", "bpf", "--frequency", "9999"])))
        assert verdicts.total() >= before + 500
    print(node, verdicts)
    assert verdicts["wrong"] == 0 and verdicts["unnamed"] <= 0.05 * verdicts.total(), verdicts


@each_node
def test_the_typescript_compilers_stacks_are_whole_and_named(node, record):
    samples = samples_of(record(node.program, *tsc_arguments(), options=OPTIONS))
    whole = sum(sample.is_whole for sample in samples)
    named = sum(not any("+0x" in frame.name for frame in sample.frames) for sample in samples)
    lines = Counter(bool(frame.line) for sample in samples for frame in sample.calls)
    print(node, len(samples), whole / len(samples), named / len(samples), lines[True] / lines.total())
    assert len(samples) >= 500 and whole >= 0.98 * len(samples) and named >= 0.95 * len(samples)
    assert lines[True] >= 0.9 * lines.total()


def stacks_of_profile(path):
    """The script's functions in each sample of `node --cpu-prof`, outermost first.

    That profiler goes by the wall clock, and so also samples a thread that is blocked. A running compiler leaves a
    stack within 10 samples. What comes beyond those is a wait, which a profile of CPU time does not have."""
    profile = json.loads(path.read_bytes())
    nodes = {node["id"]: node for node in profile["nodes"]}
    stacks = {profile["nodes"][0]["id"]: ()}
    for node in profile["nodes"]:
        for child in node.get("children", []):
            frame = nodes[child]["callFrame"]
            stacks[child] = stacks[node["id"]] + (frame["functionName"] or "<anonymous>",) * ("tsc" in frame["url"])
    return [stacks[number] for _, stay in itertools.groupby(profile["samples"])
            for number in itertools.islice(stay, 10)]


def callers_in(stacks):
    """{function: {caller: samples}}"""
    callers = defaultdict(Counter)
    for stack in stacks:
        for caller, callee in set(zip(stack, stack[1:])):
            callers[callee][caller] += 1
    return callers


def names(source, caller, callee):
    """Whether the text of a function of tsc has the name of another."""
    bodies = re.finditer(rf"^( *)function {re.escape(caller)}\(.*?^\1}}", source, re.MULTILINE | re.DOTALL)
    return any(re.search(rf"\b{re.escape(callee)}\b", body[0]) for body in bodies)


@each_node
def test_the_typescript_compilers_hottest_callers_are_those_of_nodes_profiler(node, record, folder):
    """Both sample one run, but at other moments. So callers with about the same share may swap places.
    In inlined code Node's profiler can report a call that the source does not have. There the source decides."""
    source = tsc_arguments()[0].with_name("_tsc.js").read_text()
    store = record(node.program, "--cpu-prof", "--cpu-prof-name=profile", *tsc_arguments(),
                   options=OPTIONS, cwd=folder)
    theirs = callers_in(stacks_of_profile(folder / "profile"))
    ours = callers_in([frame.name for frame in sample.calls if "tsc" in (frame.file or "")]
                      for sample in samples_of(store)
                      if not any("CollectGarbage" in frame.name for frame in sample.frames))
    for function in sorted(theirs, key=lambda name: theirs[name].total())[-50:]:
        [(caller, _)] = theirs[function].most_common(1)
        [(our_caller, most)] = ours[function].most_common(1)
        assert (ours[function][caller] >= 0.5 * most or
                names(source, our_caller, function) and not names(source, caller, function)), (
            function, theirs[function], ours[function])


def test_a_stopped_node_and_a_false_one_leave_the_others_alone(compile_program, spawn, start_daemon, cgroup):
    daemon = start_daemon(*OPTIONS, "--cgroup", cgroup)
    daemon.status()
    stopped, honest = (spawn(*NODE.command("shop", "plain", 500, "wait"), cgroup=cgroup) for _ in range(2))
    os.kill(stopped.pid, signal.SIGSTOP)
    liar = spawn(compile_program("interpreters/false_v8.c", "-rdynamic"), 700, "wait", cgroup=cgroup)
    liar.finish()
    honest.finish()
    os.kill(stopped.pid, signal.SIGCONT)

    assert sum(len(sample.calls) > 500 for sample in samples_of(daemon, "--pid", liar.pid)) >= 50
    assert_matches(samples_of(daemon, "--pid", honest.pid), *printed_traces(honest.stdout.read().decode()))


@each_node
def test_an_inlined_leaf_has_its_callers_lines(record, node):
    for compiler in node.compilers:
        store, [trace] = run_shop(record, node, f"{compiler}-inlined", TIERS[compiler])
        assert_matches(samples_of(store), trace)


@each_node
def test_an_inlined_leaf_shows_or_status_says_why_not(record, node):
    script = """const mix = (x) => (x * 31 + 7) % 65521;
                function spin(x) { for (let i = 0; i < 1e5; i++) x = mix(x); return x; }
                while (process.cpuUsage().user < 5e5) spin(1);"""
    store = record(node.program, *TIERS[node.compilers[-1]], "-e", script, options=OPTIONS)
    inside = [sample for sample in samples_of(store) if sample.has("spin")]
    hidden = sum(problems(store, "node-inlining-unknown").values())
    assert (hidden > 0) == ("maglev" in node.compilers and node.major <= 24)
    assert hidden + sum(sample.has("mix") for sample in inside) >= 0.5 * len(inside) >= 100
