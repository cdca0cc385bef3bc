"""pprof exports, read back by `go tool pprof`."""

import re

from harness import PROGRAMS, Stacks, marked_line, require, run
from harness.deployment import deploy


def pprof(path, *options):
    return run(require("go"), "tool", "pprof", "-symbolize=none", "-sample_index=samples", *options, path).stdout


def traces(path, *options):
    """Samples by stack, under the label comm."""
    stacks = Stacks()
    for trace in re.split(r"^-+\+-+\n", pprof(path, "-traces", *options), flags=re.MULTILINE)[1:-1]:
        comm = re.search(r"^ *comm:  (.*)", trace, re.MULTILINE)
        samples, frames = re.search(r"^ *(\d+)   (.*)", trace, re.MULTILINE | re.DOTALL).groups()
        names = [frame.strip().removesuffix(" (inline)") for frame in frames.splitlines()]
        stacks[(comm[1] if comm else "", *reversed(names))] += int(samples)
    return stacks


def test_pprof_sees_the_stacks_of_the_folded_export(three_to_one, folder):
    expected = Stacks.parse(three_to_one.export("folded").decode().replace("_[k]", ""))
    assert expected.share("main", "heavy", "inlined") > 0.6
    assert traces(three_to_one.export_to(folder / "cpu.pprof", "pprof")) == expected


def test_pprof_leaves_the_names_of_scripts_alone_and_can_tell_their_files(record, folder):
    profile = record(*deploy(folder / "app")).export_to(folder / "cpu.pprof", "pprof")
    report = run(require("go"), "tool", "pprof", "-top", "-filefunctions", "-nodefraction=0", profile).stdout

    assert set(re.findall(rf"  (\S+) {folder}/app/(\S+)$", report, re.MULTILINE)) >= {
        ("<module>", "main.py"), ("run", "cart/jobs.py"), ("run", "mail/jobs.py")}


def test_pprof_sees_lines_inlines_and_the_program(three_to_one, folder, compile_program):
    profile = three_to_one.export_to(folder / "cpu.pprof", "pprof")
    top = pprof(profile, "-top", "-lines")
    assert f"inlined {PROGRAMS}/three_to_one.c:{marked_line('three_to_one.c', 'inlined')} (inline)\n" in top
    assert f"main {PROGRAMS}/three_to_one.c:{marked_line('three_to_one.c', 'main calls light')}\n" in top
    line = marked_line("three_to_one.c", "light")
    assert re.search(rf"light \S+:{line}(:0)? s={line - 2}\b", pprof(profile, "-raw"))  # s: where it starts
    [build_id] = re.findall(r"Build ID: (\w+)", run("readelf", "-n", compile_program("three_to_one.c")).stdout)
    assert f"File: three_to_one\nBuild ID: {build_id}\n" in top


def test_pprof_finds_the_sampled_instructions_in_the_binary(three_to_one, folder):
    listing = pprof(three_to_one.export_to(folder / "cpu.pprof", "pprof"), "-disasm=light")
    on_instructions = sum(map(int, re.findall(r"^ +(\d+) +\d+ +[0-9a-f]+: ", listing, re.MULTILINE)))
    assert on_instructions == three_to_one.folded().where(lambda stack: stack[-1] == "light").total() > 0


def test_a_name_ending_in_gz_is_not_compressed_twice(three_to_one, folder):
    assert traces(three_to_one.export_to(folder / "cpu.pb.gz", "pprof")).total() == three_to_one.folded().total()


def test_labels_select_threads(compile_program, record, folder):
    store = record(compile_program("thread_names.c"), 40)
    profile = store.export_to(folder / "cpu.pprof", "pprof")
    assert traces(profile).total() == store.folded().total()
    assert traces(profile, "-tagfocus=comm=żółw").total() == store.folded().of("żółw 🐢").total() > 0
    assert set(re.findall(r"^ (\w+): Total", pprof(profile, "-tags"), re.MULTILINE)) >= {"comm", "host", "pid", "tid"}


def test_a_go_profile_has_what_the_compiler_needs_for_an_edge(record, folder):
    """It knows a call by Go's names for both ends, and by its line's distance from the caller's first."""
    run(require("go"), "build", "-o", folder / "hot_call", PROGRAMS / "hot_call.go")
    profile = record(folder / "hot_call").export_to(folder / "default.pgo", "pprof")
    assert traces(profile).share("main.main", "main.outer", "main.inner") > 0.8
    raw = pprof(profile, "-raw")
    assert re.search(r"samples/count\S* cpu/nanoseconds", raw)
    call, start = (marked_line("hot_call.go", mark) for mark in ("call", "outer"))
    if re.search(r"go1\.1\d\b", run("go", "version").stdout):
        start = 0  # before 1.20, and so before PGO, Go did not record where a function starts
    assert re.search(rf"main\.outer \S+/hot_call\.go:{call}(:0)? s={start}\b", raw)
