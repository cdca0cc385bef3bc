"""JavaScript whose stacks are known, on each version of Node that harness/node.py lists."""

from collections import Counter

import pytest

from harness.interpreters import OPTIONS, assert_waits_have_their_lines, samples_of
from harness.node import NODE, TIERS, agrees, assert_matches, each_node, printed_traces, run_shop
from harness.profiler import problems


@each_node
@pytest.mark.parametrize("scene, tier", [("plain", "default"), ("nested", "default"), ("nested", "interpreted"),
                                         ("nested", "baseline")])
def test_a_hot_chain_matches_the_programs_own_trace(record, node, scene, tier):
    store, [trace] = run_shop(record, node, scene, TIERS[tier])
    hot = assert_matches(samples_of(store), trace)
    lines = Counter(sample.calls[-1].line for sample in hot)
    assert lines[node.line("price")] >= 0.95 * len(hot), lines
    if scene == "nested":
        names = [frame.name for frame in hot[len(hot) // 2].frames]
        assert any("Json" in name for name in names[names.index("each"):names.index("toJSON")]), names


@each_node
def test_code_that_was_dropped_while_it_ran_keeps_its_inlined_calls(record, node):
    for compiler in node.compilers:
        store, [trace] = run_shop(record, node, f"{compiler}-dropped", TIERS[compiler])
        assert_matches(samples_of(store), trace)


@each_node
def test_each_worker_has_its_own_functions(record, node):
    store, traces = run_shop(record, node, "workers")
    hot = [sample for sample in samples_of(store) if sample.has("price") and not sample.has("printTrace")]
    threads = {sample.tid for sample in hot}
    assert len(threads) == len(traces) == 2
    for trace in traces:
        tid = Counter(sample.tid for sample in hot if agrees(sample, trace)).most_common(1)[0][0]
        assert_matches([sample for sample in hot if sample.tid == tid], trace)
        threads.remove(tid)


@each_node
def test_a_program_that_ran_before_the_daemon_is_read(node, spawn, start_daemon):
    program = spawn(*node.command("shop", "plain", 500, "wait"))
    daemon = start_daemon(*OPTIONS, "--pid", program.pid)
    daemon.status()
    program.finish()
    assert_matches(samples_of(daemon), *printed_traces(program.stdout.read().decode()))


@each_node
def test_waits_are_charged_to_the_lines_that_wait(node, spawn, start_daemon):
    assert_waits_have_their_lines(node, spawn, start_daemon)


def test_status_says_that_node_needs_bpf(record):
    store = record(*NODE.command("shop", "plain", 300), options=["--backend", "perf", "--frequency", "999"])
    [(subject, count)] = problems(store, "runtime-needs-bpf").items()
    assert "(js " in subject and count >= 100
