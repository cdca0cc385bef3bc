"""import and convert on the text of perf script."""

import json
import re
import shutil

import pytest

from harness import Stacks, public_folder
from harness.perf import Perf
from harness.replay import sql

TEXT = """\
# hostname : far away
DOM Worker 2  4021/4022  [001]   100.000001:     250000 cpu-clock:
\tffffffff8103d0ca write_msr+0xa ([kernel.kallsyms])
\t            1314 add+0x14 (inlined)
\t            1314 ns::f(int, void (*)(int))+0x14 (/opt/my dir (2)/app)
\t            116a [unknown] (/opt/my dir (2)/app (deleted))

[NET 0]  4021/4023  [000]   100.000002:     250000 cpu-clock:
\t            2000 face+0x1 (/opt/lib.so)

dd 77/77 [000] 100.000003: sched:sched_switch: prev_comm=dd prev_pid=77 ==> next_comm=a: next_pid=12
\t            2000 add (/opt/lib.so)
"""
STACKS = {("DOM Worker 2", "app (deleted)+0x116a", "ns::f(int, void (*)(int))", "add", "write_msr_[k]"): 1,
          ("[NET 0]", "face"): 1}


@pytest.fixture(scope="module")
def perf():
    with public_folder() as parent:
        yield Perf(parent)


@pytest.fixture(scope="module")
def recording(perf, compile_program):
    program = perf.folder / "my dir/dd 2 x"
    program.parent.mkdir()
    shutil.copy(compile_program("three_to_one.c", "-fno-omit-frame-pointer"), program)
    return perf.record("perf.data", "-e cpu-clock -e page-faults -g --sample-cpu -d -k monotonic", program, 40)


@pytest.mark.parametrize("chains", [[], ["-G"]], ids=["chains", "flat"])
@pytest.mark.parametrize("fields", [
    "+pid,+symoff,+misc,+tod,+addr", "+srcline", "comm,tid,pid,time,cpu,event", "time,ip,dso", "ip", "ip,sym",
    "ip,sym,dso,srcline", "comm,ip,sym", "comm,tid,ip,sym,dso", "tid,ip,sym", "pid,tid,period,ip,sym", "cpu,ip,sym",
    "comm,period,event,ip,sym", "comm,tid,period,event", "event,ip,sym", "time,period,ip,sym", "comm,tid",
    "comm", "event", "comm,tid,event,period,ip,sym,dso,misc", "pid,misc", "tod,period,event", "misc,tod,period",
    "pid,tid,misc,tod,period,event",
])
def test_any_choice_of_fields_gives_perfs_counts(perf, recording, fields, chains):
    path, totals = perf.folder / "script.txt", perf.totals(recording)
    path.write_text(perf.script(recording, "-F", fields, "--no-inline", *chains))
    has = (lambda field: True) if fields[0] == "+" else fields.split(",").__contains__
    result = perf.ctl("convert", path, "--format", "folded")
    stacks = Stacks.parse(result.stdout)

    assert "not understood" not in result.stderr
    assert stacks.total() == (totals["cpu-clock"][0] if has("event") else sum(count for count, _ in totals.values()))
    assert {stack[0] for stack in stacks} - {"perf-exec"} == {"dd 2 x" if has("comm") else "[unknown]"}
    if has("sym") and has("event"):
        text = perf.script(recording, "-G", "-F", "event,ip,sym")
        assert stacks.where(lambda stack: stack[-1] == "light").total() == len(re.findall(r"cpu-clock.* light\n", text))
    elif has("sym"):
        assert stacks.where(lambda stack: stack[-1] == "light").total() == perf.leaves(recording, ["light"])["light"]
    if has("event") and has("period"):
        assert perf.imported_totals(path) == totals


def test_other_records_and_the_header_are_passed_over(perf, recording):
    rounds = "--show-round-events"  # on both sides, because it stops perf from sorting, which changes its names
    text = perf.script(recording, "--header", "-I", "--show-task-events", "--show-mmap-events", rounds)
    plain = perf.script(recording, rounds).replace("PERF_RECORD_FINISHED_ROUND\n", "")
    result = perf.ctl("convert", "-", "--format", "folded", input=text)

    assert "PERF_RECORD" not in plain and "not understood" not in result.stderr
    assert Stacks.parse(result.stdout) == perf.folded("-", input=plain)


def test_source_lines_and_inlined_frames_are_kept(perf, compile_program):
    path = perf.record("dwarf.data", "-e cpu-clock --call-graph dwarf", compile_program("three_to_one.c"), 10)
    text = perf.script(path, "-F", "+srcline")
    assert perf.folded("-", input=text).through("main", "heavy", "inlined").total() == text.count(" inlined+") > 0
    assert "three_to_one.c" in perf.ctl("convert", "-", "--format", "heaptrack", input=text).stdout


@pytest.mark.parametrize("data", [
    TEXT.encode(), TEXT.rstrip().encode(), TEXT.replace("\n", "\r\n").encode("utf-8-sig"), TEXT.encode("utf-16"),
    TEXT.replace("\n", "\r").encode(), re.sub(r"(?m)^[ \t]+", "", TEXT).encode(), re.sub(r"[ \t]+", " ", TEXT).encode(),
    TEXT.replace("\n", "\n\n").encode(), TEXT.replace("\n\n", "\n").encode(), re.sub(r"(?m)^", "    ", TEXT).encode(),
    TEXT.replace(" ", "\xa0").encode(), TEXT.replace("face", "\x1b[1;31mface\x1b[0m").encode(),
], ids="plain unended windows utf-16 cr unindented collapsed double-spaced unspaced indented web coloured".split())
def test_text_reads_the_same_however_it_was_saved(perf, data):
    path = perf.folder / "saved.txt"
    path.write_bytes(data)
    assert perf.folded(path) == STACKS
    selection = ("--event", "sched:sched_switch", "--pid", 77, "--label", "host=far away")
    assert perf.folded(path, *selection) == {("dd", "add"): 1}


def test_lines_not_understood_are_counted_and_the_first_is_shown(perf):
    result = perf.ctl("convert", "-", "--format", "folded", input=f"$ perf script\a\n{TEXT}what now?\n")
    assert "2 lines were not understood; the first is line 1: $ perf script_" in result.stderr
    assert Stacks.parse(result.stdout) == STACKS


@pytest.mark.parametrize("text, message", [
    (TEXT[:-9], "cut off within line 12"), (TEXT.replace("face", "f\0ce"), "line 9"),
    ("Dear reader,\n\nNote: this is no profile.\nIt has 3 lines\n", "line 1"), ("x" * (2 << 20), "line 1"),
], ids=["cut", "nul", "prose", "long"])
def test_bad_text_names_the_line_and_makes_no_store(perf, tmp_path, text, message):
    result = perf.ctl("--store", tmp_path / "store", "import", "-", input=text, check=False)
    assert result.returncode == 1 and message in result.stderr
    assert not (tmp_path / "store").exists()


def test_a_format_that_needs_times_says_so(perf):
    result = perf.ctl("convert", "-", "--format", "eventlog", input=re.sub(r"100\.\d+:", "", TEXT), check=False)
    assert result.returncode == 1 and "needs the time" in result.stderr


def test_threads_keep_their_process(perf, tmp_path):
    perf.ctl("--store", tmp_path, "import", "-", input=TEXT)
    processes = json.loads(perf.ctl("--store", tmp_path, "list", "processes", "--json", "--event", "cpu-clock").stdout)
    assert [(process["pid"], process["samples"]) for process in processes] == [(4021, 2)]


def times_of(perf, text, store):
    """Nanoseconds from the first sample to the last, and what the import said."""
    said = perf.ctl("--store", store, "import", "-", input=text).stderr
    perf.ctl("--store", store, "export", "--format", "sqlite", "-o", store / "export")
    return sql(store / "export", "SELECT max(time) - min(time) FROM samples")[0][0], said


@pytest.mark.parametrize("option", ["--deltatime", "--reltime"])
def test_relative_times_give_the_same_duration(perf, recording, tmp_path, option):
    expected, _ = times_of(perf, perf.script(recording, "--ns"), tmp_path / "plain")
    duration, said = times_of(perf, perf.script(recording, "--ns", option), tmp_path / "relative")
    assert duration == pytest.approx(expected, rel=0.01) and ("added up" in said) == (option == "--deltatime")


@pytest.mark.parametrize("milliseconds, duration", [
    ([0, 4, 4, 4, 4], 16), ([5, 3, 4, 2, 6], 15), ([0, 0, 4, 4, 8, 8], 8), ([9003, 9001, 9002, 9000], 3)])
def test_only_times_that_are_small_and_do_not_rise_are_added_up(perf, tmp_path, milliseconds, duration):
    text = "".join(f"app 7 {time / 1000:.6f}: 1000 cpu-clock: 1000 f (/app)\n" for time in milliseconds)
    assert times_of(perf, text, tmp_path / "store")[0] == duration * 10**6


@pytest.mark.parametrize("printed, name", [
    ("_ZN4shop5countEi", "shop::count(int)"), ("_ZN4shop5countEi.isra.0", "shop::count(int)"),
    ("_Znwm@plt", "operator new(unsigned long)@plt"), ("_RNvNtCs1234_4shop4cart5weigh", "shop::cart::weigh"),
    ("_ZN4shop5weigh17h0123456789abcdefE", "shop::weigh"),
    ("core::ptr::drop_in_place$LT$shop..Cart$GT$::h0123456789abcdef", "core::ptr::drop_in_place<shop::Cart>"),
    ("_Zebra", "_Zebra"), ("labs@plt", "labs@plt"), ("Lazy:*f app.js.1", "Lazy:*f app.js.1")])
def test_names_that_perf_left_mangled_are_demangled(perf, printed, name):
    text = f"app 7 1.000001: 1000 cpu-clock:\n\t            1000 {printed}+0x4 (/app)\n"
    assert perf.folded("-", input=text) == {("app", name): 1}


def test_chains_that_lack_their_deferred_part_or_a_generated_caller_are_marked(perf):
    text = """\
app 7 1.000001: 1000 cpu-clock:
\tffffffff8103d0ca write_msr+0xa ([kernel.kallsyms])
\t       b00000006 (cookie) ([unknown])

app 7 1.000002: DEFERRED CALLCHAIN [cookie: b00000006]
\t            2000 main+0x1 (/app)

app 7 1.000003: 1000 cpu-clock:
\t       200000001 entering+0x1 (/tmp/perf-7.map)

app 7 1.000004: 1000 cpu-clock:
\t       200000180 leaving+0x80 (/tmp/perf-7.map)

app 7 1.000005: 1000 cpu-clock:
\t            3000 native+0x9 (/app)
\t       200000280 script+0x80 (/tmp/perf-7.map)

app 7 1.000006: 1000 cpu-clock:
\t            3000 JVM_NanoTime+0x9 (/jdk/libjvm.so)
\t       200000380 method+0x80 (/tmp/perf-7.map)
"""
    assert perf.folded("-", input=text) == {
        ("app", "[truncated]", "write_msr_[k]"): 1, ("app", "[truncated]", "entering"): 1,
        ("app", "[truncated]", "leaving"): 1, ("app", "script", "native"): 1,
        ("app", "[truncated]", "method", "JVM_NanoTime"): 1}
