"""folded, heaptrack and eventlog, read back by heaptrack_print and ghc-events."""

import re
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from harness import PROGRAMS, Daemon, marked_line, public_folder, require_root, start_program
from harness.readers import Eventlog, heaptrack_backtraces, heaptrack_calls, heaptrack_stacks, heaptrack_summary

PERIOD = 10**9 // 999


@pytest.fixture(scope="module")
def live(compile_program):
    """A daemon that is still running, and has sampled the 3:1 program from start to end."""
    with public_folder() as folder, start_program(compile_program("three_to_one.c"), 1500, "wait") as program:
        with Daemon(folder, "--pid", program.pid, "--frequency", 999) as daemon:
            started = time.time_ns()
            program.finish()
            yield SimpleNamespace(daemon=daemon, pid=program.pid, started=started, ended=time.time_ns(),
                                  folded=daemon.folded(),
                                  heaptrack=daemon.export_to(folder / "heaptrack", "heaptrack"),
                                  eventlog=Eventlog(daemon.export_to(folder / "eventlog", "eventlog", "--stacks")))


def from_main(stacks):
    """Samples by their frames from main on, which is all that heaptrack shows."""
    result = Counter()
    for stack, samples in stacks.through("main").items():
        result[tuple(frame.removesuffix("_[k]") for frame in stack[stack.index("main"):])] += samples
    return result


def test_every_format_holds_the_same_number_of_samples(live):
    stored = live.daemon.status()["samples"]["stored"]
    assert stored > 1000
    assert live.folded.total() == stored
    assert heaptrack_calls(live.heaptrack) == stored
    assert len(live.eventlog.counters("cpu-clock")) == stored


def test_every_format_shows_three_to_one_with_the_inlined_frame(live):
    assert live.folded.share("main", "heavy", "inlined") == pytest.approx(0.75, abs=0.07)
    assert live.folded.share("main", "light") == pytest.approx(0.25, abs=0.07)
    expected = from_main(live.folded)
    assert from_main(live.eventlog.stacks()) == expected
    in_heaptrack = heaptrack_stacks(live.heaptrack)
    for chain in [("main", "heavy", "inlined"), ("main", "light")]:
        assert in_heaptrack.through(*chain).total() == live.folded.through(*chain).total()


def test_heaptrack_has_the_source_line_of_every_frame(live):
    def frame(function, mark):
        return function, str(PROGRAMS / "three_to_one.c"), marked_line("three_to_one.c", mark)

    backtraces = heaptrack_backtraces(live.heaptrack)
    heavy = backtraces[frame("inlined", "inlined"), frame("heavy", "heavy"), frame("main", "main calls heavy")]
    light = backtraces[frame("light", "light"), frame("main", "main calls light")]
    assert heavy >= 0.99 * from_main(live.folded)["main", "heavy", "inlined"] > 0
    assert light >= 0.99 * from_main(live.folded)["main", "light"] > 0


def test_heaptrack_kinds_get_their_first_allocation_in_order(live):
    """heaptrack_gui crashes otherwise, and heaptrack_print does not notice."""
    defined = used = 0
    for line in live.heaptrack.read_text().splitlines():
        defined += line.startswith("a ")
        if line.startswith("+ "):
            kind = int(line[2:], 16)
            assert kind <= used and kind < defined
            used += kind == used
    assert used == defined > 1


def test_heaptrack_releases_each_window_so_that_its_chart_shows_load(live):
    summary = heaptrack_summary(live.heaptrack)
    assert summary["total memory leaked"] == "0B"
    milliseconds = live.folded.total() * PERIOD / 1e6
    assert 0 < float(summary["peak heap memory consumption"].removesuffix("M")) < milliseconds / 2
    last_sample = live.eventlog.counters("cpu-clock")[-1][0] / 1e9
    assert last_sample - 0.01 < float(summary["total runtime"].removesuffix("s.")) < 1.3 * last_sample


def test_eventlog_has_periods_threads_and_the_wall_clock(live):
    counters = live.eventlog.counters("cpu-clock")
    assert {(period, tid) for _, period, tid in counters} == {(PERIOD, live.pid)}
    [(_, seconds, nanoseconds)] = live.eventlog.matching(r"capset 1: wall clock time (\d+)s (\d+)ns.*")
    zero = int(seconds) * 10**9 + int(nanoseconds)
    assert live.started - 10**7 < zero + counters[1][0] < zero + counters[-1][0] < live.ended + 10**7


def test_eventlog_shows_threadscope_when_the_thread_ran(live):
    assert len(live.eventlog.matching(rf"task \S+ created on cap 0 with OS kernel thread {live.pid}")) == 1
    starts = live.eventlog.matching(rf"cap 0: running thread {live.pid}")
    stops = live.eventlog.matching(rf"cap 0: stopping thread {live.pid} .*")
    [(created,)] = live.eventlog.matching(rf"cap 0: creating thread {live.pid}")
    assert len(starts) == len(stops) and created <= starts[0][0]
    running = sum(stop - start for (start,), (stop,) in zip(starts, stops))
    assert 0.8 < running / (live.folded.total() * PERIOD) < 1.5


@pytest.mark.parametrize("format_name", ["folded", "heaptrack", "eventlog", "perfetto", "pprof"])
def test_a_selection_always_exports_to_the_same_bytes(live, format_name):
    assert live.daemon.export(format_name) == live.daemon.export(format_name) != b""


def test_folded_has_one_line_for_each_stack_in_order(live):
    stacks = [line.rsplit(" ", 1)[0].split(";") for line in live.daemon.export("folded").decode().splitlines()]
    assert len(stacks) == len(live.folded)
    assert stacks == sorted(stacks)


def test_eventlog_holds_every_event_and_other_formats_hold_one(compile_program, record, folder):
    require_root("to sample a tracepoint")
    tracepoint = "syscalls:sys_enter_madvise"
    store = record(compile_program("system_calls.c"), 100,
                   options=["-e", "cpu-clock", "-e", "page-faults", "-e", tracepoint])
    log = Eventlog(store.export_to(folder / "eventlog", "eventlog"))
    assert log.numbers.keys() == {"cpu-clock", "page-faults", tracepoint}
    for event, records in [("cpu-clock", log.counters), ("page-faults", log.counters), (tracepoint, log.tracepoints)]:
        samples = store.folded("--event", event).total()
        assert len(records(event)) == samples > 0
        assert heaptrack_calls(store.export_to(folder / "heaptrack", "heaptrack", "--event", event)) == samples

    result = store.ctl("export", "--format", "heaptrack", "-o", folder / "heaptrack")
    assert heaptrack_calls(folder / "heaptrack") == len(log.counters("cpu-clock"))
    assert "page-faults" in result.stderr and tracepoint in result.stderr


def test_hostile_thread_names_stay_text(compile_program, record, folder):
    store = record(compile_program("thread_names.c"), 40)
    lines = store.export("folded").decode().splitlines()
    stacks = store.folded()
    assert len(lines) == len(stacks), "names that are spelled alike share their lines"
    assert all(re.fullmatch(r"[^\x00-\x1f]+ \d+", line) for line in lines)
    names = {"semi_colon", "two_lines 7", "bad??", '_[2J"q\\', "żółw 🐢", "cut at 15 byte?"}
    comms = {stack[0] for stack in stacks.through("named_work")}
    assert names < comms and len(comms) == len(names) + 1 and "" not in comms

    log = Eventlog(store.export_to(folder / "eventlog", "eventlog"))
    assert len(log.counters("cpu-clock")) == stacks.total()
    assert names | {"semi;colon"} <= {name for _, name in log.matching(r"HEC \d+ shows OS thread .*?: (.*)")}


def test_a_hostile_command_line_stays_on_heaptracks_title_line(compile_program, record, folder):
    store = record(compile_program("three_to_one.c"), 50, "\nX again\n+ 0\n\udcff")
    samples = store.folded().total()
    assert heaptrack_calls(store.export_to(folder / "heaptrack", "heaptrack")) == samples
    assert len(Eventlog(store.export_to(folder / "eventlog", "eventlog")).counters("cpu-clock")) == samples


@pytest.mark.parametrize("contents, message", [
    (b"not a log", "no eventlog header at offset 0"),
    (b"hdrbhetbetb\0\0\1", "offset 8"),
    (b"hdrbhetbhetehdredatb", "cut short at offset 20"),
    (b"hdrbhetbhetehdredatb\0\7", "offset 20 has the undeclared type 7"),
])
def test_merging_into_a_damaged_eventlog_names_the_offset_and_writes_nothing(live, folder, contents, message):
    (folder / "program.eventlog").write_bytes(contents)
    result = live.daemon.ctl("export", "--format", "eventlog", "--merge", folder / "program.eventlog",
                             "-o", folder / "merged", check=False)
    assert result.returncode == 1 and message in result.stderr
    assert not (folder / "merged").exists()
