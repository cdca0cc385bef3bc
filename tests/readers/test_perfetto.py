"""Perfetto exports, read back by protoc and by Perfetto's trace processor."""

import json
import re

import pytest

from harness import BUILD, PROGRAMS, ROOT, Stacks, marked_line, require, require_root, run, unavailable
from harness.deployment import deploy
from harness.waits import begin, let_pass, top, wait_until_asleep, window

TRACE_PROCESSOR = BUILD / "perfetto"
COMPLAINTS = "SELECT name FROM stats WHERE value > 0 AND (severity = 'error' OR name LIKE '%skipped%')"
STACKS = """
    WITH RECURSIVE path(id, text) AS (
        SELECT c.id, f.name FROM stack_profile_callsite c JOIN stack_profile_frame f ON f.id = c.frame_id
            WHERE c.parent_id IS NULL
        UNION ALL
        SELECT c.id, text || ';' || f.name FROM path JOIN stack_profile_callsite c ON c.parent_id = path.id
            JOIN stack_profile_frame f ON f.id = c.frame_id)
    SELECT thread.name || ';' || text || ' 1'
        FROM perf_sample JOIN thread USING (utid) JOIN path ON path.id = callsite_id
"""
# The module that the viewer's flame graph uses. It draws one box for each name and mapping.
BOXES = """
    INCLUDE PERFETTO MODULE linux.perf.samples;
    SELECT DISTINCT mapping_name FROM linux_perf_samples_summary_tree WHERE name = 'run (jobs.py)' ORDER BY 1
"""


def query(trace, *statements):
    """The rows of each statement, from a trace that loads without complaint."""
    if not (TRACE_PROCESSOR / "trace_processor.wasm").exists():
        unavailable("needs Perfetto's trace processor: run `make test-readers`")
    output = run(require("node"), ROOT / "tests/readers/perfetto_query.js", TRACE_PROCESSOR, trace, COMPLAINTS,
                 *statements).stdout
    complaints, *results = json.loads(output)
    assert complaints == []
    return [["|".join(row) for row in rows] for rows in results]


def folded_without_kernel_marks(store):
    return Stacks.parse(store.export("folded").decode().replace("_[k]", ""))


def without_comm(stacks):
    return Stacks(("", *stack[1:]) for stack in stacks.elements())


def test_protoc_finds_every_stack_defined_before_its_sample(three_to_one, folder):
    with three_to_one.export_to(folder / "trace", "perfetto").open("rb") as trace:
        text = run(require("protoc"), "--decode=perfetto.Trace", "schema/perfetto.proto", stdin=trace, cwd=ROOT).stdout
    names, frames, callstacks, stacks = {}, {}, {}, Stacks()
    for kind, body in re.findall(r"(function_names|frames|callstacks|perf_sample) {\n([^}]*)}", text):
        fields = dict(re.findall(r'(\w+): "?([^"\n]*)', body))
        if kind == "function_names":
            names[fields["iid"]] = fields["str"]
        elif kind == "frames":
            frames[fields["iid"]] = names[fields["function_name_id"]]
        elif kind == "callstacks":
            callstacks[fields["iid"]] = [frames[iid] for iid in re.findall(r"frame_ids: (\d+)", body)]
        else:
            stacks["", *callstacks[fields["callstack_iid"]]] += 1
    assert stacks == without_comm(folded_without_kernel_marks(three_to_one))
    assert stacks.share("main", "heavy", "inlined") > 0.6


def test_the_trace_processor_sees_stacks_lines_times_and_the_process(three_to_one, folder, compile_program):
    stacks, lines, [process], [span], [build_id] = query(
        three_to_one.export_to(folder / "trace", "perfetto"),
        STACKS,
        "SELECT name, source_file, line_number FROM stack_profile_symbol",
        "SELECT DISTINCT cmdline FROM perf_sample JOIN thread USING (utid) JOIN process USING (upid)",
        "SELECT max(ts) - min(ts) FROM perf_sample",
        "SELECT build_id FROM stack_profile_mapping WHERE name LIKE '%/three_to_one'")
    program = compile_program("three_to_one.c")
    assert Stacks.parse("\n".join(stacks)).through("main") == folded_without_kernel_marks(three_to_one).through("main")
    assert len(stacks) == three_to_one.folded().total()
    for function in ("inlined", "heavy", "light"):
        assert f"{function}|{PROGRAMS}/three_to_one.c|{marked_line('three_to_one.c', function)}" in lines
    assert process == f"{program} 1000"
    assert int(span) > 0.9e9
    assert f"Build ID: {build_id}\n" in run("readelf", "-n", program).stdout


def test_the_trace_processor_sees_hostile_thread_names_as_text(compile_program, record, folder):
    store = record(compile_program("thread_names.c"), 40)
    [names] = query(store.export_to(folder / "trace", "perfetto"),
                    "SELECT 'name ' || coalesce(name, '') FROM perf_sample JOIN thread USING (utid)")
    assert len(names) == store.folded().total()
    assert {"name semi;colon", "name two_lines 7", "name bad??", "name żółw 🐢"} <= set(names)


def test_the_functions_of_scripts_are_named_with_their_files(record, folder):
    store = record(*deploy(folder / "app"))
    rows, boxes = query(store.export_to(folder / "cpu.pftrace", "perfetto"), STACKS, BOXES)

    assert sum(";run (jobs.py)" in row for row in rows) > 300
    assert boxes == [f"{folder}/app/cart/jobs.py", f"{folder}/app/mail/jobs.py"]
    assert without_comm(Stacks.parse("\n".join(rows))) == without_comm(folded_without_kernel_marks(store))


def test_waits_are_slices_beside_the_samples_of_running(compile_program, spawn, start_daemon, folder):
    require_root("to load BPF")
    hangs = compile_program("hangs.c", "-D_GNU_SOURCE")
    stuck, busy = spawn(hangs, "stuck", "wait"), spawn(hangs, "rhythms", "wait")
    daemon = start_daemon("--off-cpu", "--frequency", 999, "--pid", stuck.pid, "--pid", busy.pid)
    begin(stuck)
    begin(busy)
    wait_until_asleep(stuck)
    start = let_pass(0.3)
    daemon.list("events")  # stores a part of each wait
    let_pass(0.3)
    span = window(start, 0.6)

    for event in ((), ("--event", "wall")):
        locked, callers, [waited], [samples] = query(
            daemon.export_to(folder / "trace", "perfetto", *span, *event),
            "SELECT s.name, round(dur / 1e6) FROM slice s JOIN thread_track t ON t.id = track_id "
            "JOIN thread USING (utid) WHERE thread.name = 'take_lock'",
            STACKS.split("SELECT thread.name")[0] + "SELECT text FROM __intrinsic_track_event_callstacks k "
            "JOIN path ON path.id = callsite_id JOIN slice s ON s.id = k.slice_id WHERE s.name = 'lock'",
            "SELECT sum(dur) FROM slice",
            "SELECT count(*) FROM perf_sample")
        assert locked == ["lock|600"]
        assert [";play;take_lock;" in stack for stack in callers] == [True]
        assert int(waited) / 1e9 == pytest.approx(top(daemon, "--event", "off-cpu", *span)["cost"], rel=1e-4)
        assert int(samples) == top(daemon, "--event", "cpu-clock", *span)["samples"] > 0
