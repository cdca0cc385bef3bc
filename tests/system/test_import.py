"""import and convert on perf.data, against perf's own account of the same file."""

import contextlib
import csv
import gzip
import json
import os
import pty
import random
import re
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

from harness import BUILD, Stacks, public_folder, require, require_root, run, wait_until
from harness import perf as made
from harness.perf import Perf
from harness.symbols import symbol_addresses

# Optional: a folder of other people's recordings. Its expected.tsv gives the samples "by event" of each "file".
CORPUS = os.environ.get("PERFCONV_CORPUS")
FRAME_POINTERS = "-fno-omit-frame-pointer"
PROGRAM = made.start() + made.comm("app") + made.mmap("/nowhere/app", 0x400000)


@pytest.fixture
def perf(folder):
    yield (perf := Perf(folder))
    assert not list(perf.scratch.iterdir()), "something was left in TMPDIR"


@pytest.fixture(scope="module")
def recording(compile_program):
    with public_folder() as parent:
        program = compile_program("three_to_one.c", FRAME_POINTERS)
        yield Perf(parent).record("perf.data", "-e cpu-clock -g", program, 100)


def contents(store):
    return {path.name: path.read_bytes() for path in store.iterdir()}


def self_counts(stacks):
    """A kernel frame or an inlined one is a leaf of its own here, and `inlined` is part of heavy for perf."""
    return {"heavy": stacks.where(lambda stack: stack[-1] in ("heavy", "inlined")).total(),
            "light": stacks.where(lambda stack: stack[-1] == "light").total()}


if CORPUS:
    ROWS = list(csv.DictReader(Path(CORPUS, "expected.tsv").read_text().splitlines(), delimiter="\t"))

    @pytest.mark.parametrize("row", ROWS, ids=lambda row: row["file"])
    def test_other_peoples_recordings_give_their_counts(perf, row):
        events = perf.imported_events(Path(CORPUS, row["file"]))
        assert {f"{event['name']}={event['samples']}" for event in events} == set(row["by event"].split())


@pytest.mark.parametrize("options, pipe", [
    ("", False), ("-g", True), ("-g -z", False), ("--call-graph dwarf", False), ("--call-graph dwarf -z", True),
    ("-g --buildid-mmap --sample-cpu -d -m 2", False),
])
def test_counts_periods_and_functions_are_perfs(perf, compile_program, options, pipe):
    program = compile_program("three_to_one.c", FRAME_POINTERS)
    path = perf.record("perf.data", f"-e cpu-clock {options}", program, 100, pipe=pipe)
    assert perf.imported_totals(path) == perf.totals(path)
    stacks = perf.folded(path)
    assert self_counts(stacks) == perf.leaves(path, ["heavy", "light"])
    assert self_counts(stacks)["light"] > 0
    if "dwarf" in options:
        assert stacks.whole().through("main", "heavy", "inlined") == stacks.through("inlined")


@pytest.mark.parametrize("options", [
    "-e cpu-clock,page-faults -g", "-e {cpu-clock,page-faults}", "-e {cpu-clock,page-faults,task-clock}:S",
    "-F 997 -e page-faults", "-c 3 -e page-faults -e task-clock/period=500000,call-graph=fp/",
])
def test_events_stay_apart_and_counts_are_not_weights(perf, compile_program, options):
    path = perf.record("perf.data", options, compile_program("system_calls.c"), 30)
    totals = perf.totals(path)
    assert perf.imported_totals(path) == totals
    assert perf.folded(path, "--event", "page-faults").total() == totals["page-faults"][0]


@pytest.mark.parametrize("pipe", [False, True])
def test_tracepoints_have_their_names(perf, pipe):
    require_root("to record tracepoints")
    path = perf.record("perf.data", "-e sched:sched_switch -e sched:sched_process_exit -g", "sleep", 0.01, pipe=pipe)
    assert perf.imported_totals(path) == perf.totals(path)
    assert "sched:sched_process_exit" in perf.totals(path)


def test_kernel_frames_are_named_by_build_id_and_stored_as_offsets(perf, compile_program):
    require_root("to sample the kernel")
    path = perf.record("perf.data", "-N -e cpu-clock -g", compile_program("system_calls.c"), 50)
    assert perf.folded(path).through("do_syscall_64_[k]").total() == perf.script(path).count(" do_syscall_64+") > 0

    build_id = bytes.fromhex(perf.run("buildid-list", "-k", "-i", path).stdout)
    path.write_bytes(path.read_bytes().replace(build_id, build_id[::-1]))
    frames = {frame for stack in perf.folded(path) for frame in stack if frame.startswith("[kernel]")}
    assert not perf.folded(path).through("do_syscall_64_[k]")
    assert frames and all(re.fullmatch(r"\[kernel\](\+0x[0-9a-f]{1,8})?_\[k\]", frame) for frame in frames)


def test_a_clock_without_periods_or_times_still_gives_its_cpu_time(perf, compile_program):
    options = "--no-period -F 1000 -e cpu-clock -e task-clock/time=0/"
    path = perf.record("perf.data", options, compile_program("spinner.c"), 200)
    perf.ctl("--store", perf.folder / "store", "import", path)
    top = json.loads(perf.ctl("--store", perf.folder / "store", "top", "--json").stdout)

    assert top["cost"] == pytest.approx(top["samples"] / 1000)
    assert top["cost"] / 2 < top["duration"] < 60


def test_without_a_build_id_only_this_very_kernel_gives_names(perf, compile_program):
    require_root("to sample the kernel")
    path = perf.record("perf.data", "-e cpu-clock -g", compile_program("system_calls.c"), 50, pipe=True)
    assert perf.folded(path).through("do_syscall_64_[k]").total() == perf.script(path).count(" do_syscall_64+") > 0

    release = os.uname().release.encode()
    path.write_bytes(path.read_bytes().replace(release, release[::-1]))
    assert not perf.folded(path).through("do_syscall_64_[k]")


def test_a_binary_is_found_by_build_id_and_never_mistaken(perf, compile_program):
    original = compile_program("three_to_one.c", FRAME_POINTERS)
    program = Path(shutil.copy(original, perf.folder / "my app"))
    path = perf.record("perf.data", "-e cpu-clock", program, 50)
    piped = perf.record("piped.data", "-e cpu-clock", program, 50, pipe=True)
    expected = self_counts(perf.folded(path))
    build_id = re.search(r"(\w+) .*/my app", perf.run("buildid-list", "-i", path).stdout)[1]

    program.unlink()
    shutil.copy(compile_program("three_to_one.c", "-O1"), program)
    assert self_counts(perf.folded(path)) == expected != {"heavy": 0, "light": 0}
    assert self_counts(perf.folded(piped)) == {"heavy": 0, "light": 0}

    shutil.rmtree(perf.folder / ".debug")
    assert perf.folded(path).where(lambda stack: stack[-1].startswith("my app+0x")).total() >= sum(expected.values())
    store = perf.folder / "store"
    assert "my app" in perf.ctl("--store", store, "import", path).stderr
    assert build_id in perf.ctl("--store", store, "list", "binaries", "--json").stdout

    symfs = perf.folder / "symfs"
    copy, debug = symfs / program.relative_to("/"), symfs / f"usr/lib/debug/.build-id/{build_id[:2]}"
    copy.parent.mkdir(parents=True)
    debug.mkdir(parents=True)
    run("objcopy", "--strip-all", original, copy)
    run("objcopy", "--only-keep-debug", original, debug / f"{build_id[2:]}.debug")
    assert self_counts(perf.folded(path, "--symfs", symfs)) == expected


def test_a_chain_is_marked_only_when_it_is_known_to_be_cut(perf, compile_program):
    path = perf.record("perf.data", "-e cpu-clock -g", compile_program("deep.c", FRAME_POINTERS), 30, 200)
    deep = perf.folded(path).through("descend", "descend")
    assert deep and not deep.whole()
    assert not perf.folded("-", input=perf.script(path)).through(*["descend"] * 100).whole()

    path = perf.record("perf.data", "-e cpu-clock -g", compile_program("three_to_one.c"), 30)
    light = perf.folded(path).through("light")
    assert light and not light.whole()

    data = PROGRAM + made.sample(1, 0x400010, 0x400021) + made.sample(2, 0x400030, 0x400041, 0x1234)
    assert perf.ctl("convert", "-", "--format", "folded", input=data, text=False).stdout.splitlines() == [
        b"app;[truncated];app+0x40;app+0x30 1", b"app;app+0x20;app+0x10 1"]


def calls_of(program):
    """Its mapping, an address in b, and those of the calls from a, main and _start."""
    listing = run("objdump", "-d", "--no-show-raw-insn", program).stdout

    def call(function, target):
        return int(re.search(rf"<{function}>:\n(?:.+\n)*? +(\w+):\tcall.*<{target}", listing)[1], 16)

    head = made.comm("app") + made.mmap(str(program), 0x401000, offset=0x1000)
    return head, symbol_addresses(program)["b"], [call("a", "b>"), call("main", "a>"), call("_start", "__libc")]


def test_the_branches_of_lbr_are_the_callers(perf, compile_program):
    head, leaf, calls = calls_of(compile_program("spinner.c", "-no-pie"))
    attributes = bytearray(struct.pack("<IIQQQQQ", 0, 112, 0, 1000, 0b1000_0010_0111, 0, 1 << 18).ljust(112, b"\0"))
    attributes[72:80] = struct.pack("<Q", 1 | 1 << 11 | 1 << 17)  # user, call stack, with an index

    def sample(time, callers):
        branches = b"".join(struct.pack("<3Q", call, 0, 0) for call in callers)
        return made.record(9, struct.pack("<QIIQ3Q2Q", leaf, 7, 7, time, 2, made.USER_CONTEXT, leaf, len(callers), 0)
                           + branches)

    path = perf.folder / "lbr.data"
    path.write_bytes(made.start()[:16] + made.record(64, attributes) + head + sample(1, calls) + sample(2, calls[:1]))
    assert perf.folded(path, "--symfs", "/") == {("app", "_start", "main", "a", "b"): 1,
                                                 ("app", "[truncated]", "a", "b"): 1}


def test_a_deferred_chain_joins_its_samples_or_they_are_marked(perf):
    def sample(time, cookie, pid=7):
        return made.sample(time, 0xffffffff81000010, 2**64 - 640, cookie, pid=pid, misc=made.KERNEL)

    def chain(time, cookie, *addresses):
        return made.record(22, struct.pack(f"<QQ{len(addresses)}QIIQ", cookie, len(addresses), *addresses, 7, 7, time))

    data = (PROGRAM + made.comm("gone", pid=8) + sample(1, 5) + sample(2, 6, pid=8) + made.ROUND + sample(3, 5) +
            made.ROUND * 3 + chain(4, 5, 0x400010, 0x400021) + sample(5, 9) + chain(6, 9, 0x400030) +
            made.mmap("/nowhere/later", 0x400000, time=7))
    (perf.folder / "deferred.data").write_bytes(data)
    assert {stack[:-1]: count for stack, count in perf.folded(perf.folder / "deferred.data").items()} == {
        ("app", "app+0x20", "app+0x10"): 2, ("app", "app+0x30"): 1, ("gone", "[truncated]"): 1}


def test_a_chain_that_may_pass_over_a_caller_is_marked(perf, compile_program):
    program = compile_program("spinner.c", "-no-pie", FRAME_POINTERS)
    head, start_of_b, (in_a, in_main, in_start) = calls_of(program)
    path = perf.folder / "chains.data"
    path.write_bytes(made.start() + head + made.mmap("//anon", 0x200000000) + b"".join(
        made.sample(1, leaf, in_main + 1, in_start + 1) for leaf in (in_a, start_of_b, 0x200000000)))
    stacks = perf.folded(path, "--symfs", "/")
    assert stacks.total() == 3 and stacks.whole() == {("app", "_start", "main", "a"): 1}


@pytest.mark.parametrize("runtime, is_whole", [("libnode.so.108", True), ("libjvm.so", False), ("other", False)])
def test_a_chain_through_generated_code_is_whole_if_its_runtime_keeps_frame_pointers(perf, runtime, is_whole):
    data = (PROGRAM + made.mmap(f"/nowhere/{runtime}", 0x800000) + made.mmap("//anon", 0x200000000) +
            made.sample(1, 0x400010, 0x200000011, 0x400021))
    (perf.folder / "through.data").write_bytes(data)
    stacks = perf.folded(perf.folder / "through.data")
    assert stacks.through("app+0x20", "[jit]+0x200000010", "app+0x10").total() == 1
    assert stacks.whole().total() == is_whole


def test_records_are_ordered_across_rounds_and_aux_data_is_skipped(perf):
    decoy = made.sample(5, 0x400001)
    aux = made.record(71, struct.pack("<QQQIIII", len(decoy), 0, 0, 0, 0, 0, 0)) + decoy
    path = perf.folder / "perf.data"
    path.write_bytes(PROGRAM + made.sample(30, 0x400010) + aux + made.sample(10, 0x400010) + made.ROUND +
                     made.mmap("/nowhere/later", 0x400000, time=20) + made.ROUND + made.sample(40, 0x400010))
    assert perf.folded(path) == {("app", "app+0x10"): 1, ("app", "later+0x10"): 2}


def test_a_32_bit_kernel_and_its_modules_give_offsets(perf):
    kernel = {"pid": 0xffffffff, "misc": made.KERNEL}
    path = perf.folder / "perf.data"
    path.write_bytes(PROGRAM + made.mmap("[kernel.kallsyms]_stext", 0x80008000, 1 << 24, 0x80008000, **kernel) +
                     made.mmap("/lib/modules/joydev.ko", 0x7f000000, **kernel) +
                     made.sample(1, 0x7f000020, 0x80008101, misc=made.KERNEL))
    assert perf.folded(path) == {("app", "[kernel]+0x100_[k]", "joydev.ko+0x20_[k]"): 1}


def test_lost_samples_are_counted_once(perf):
    path = perf.folder / "perf.data"
    path.write_bytes(PROGRAM + made.sample(1, 0x400010) + made.record(2, struct.pack("<QQIIQ", 0, 41, 7, 7, 2)))
    assert "lost 41 samples" in perf.ctl("--store", perf.folder / "store", "import", path).stderr
    assert json.loads(perf.ctl("--store", perf.folder / "store", "status", "--json").stdout)["samples"]["lost"] == 41


def test_clock_data_gives_wall_times(perf, compile_program):
    before = time.time()
    path = perf.record("perf.data", "-e cpu-clock -k monotonic", compile_program("spinner.c"), 30)
    span = ("--since", f"@{before:.6f}", "--until", f"@{time.time():.6f}")
    total = perf.totals(path)["cpu-clock"][0]
    assert perf.folded(path, *span).total() == total
    assert perf.folded("-", *span, input=perf.script(path, "--header")).total() == total


def test_a_recording_cut_off_by_kill_gives_what_it_holds(perf, compile_program, spawn):
    program, path = spawn(compile_program("spinner.c"), 60000, "wait").go(), perf.folder / "perf.data"
    command = [require("perf"), "record", "-q", "-e", "cpu-clock", "-g", "-m", "2", "-o", path, "-p", str(program.pid)]
    with subprocess.Popen(command, env=perf.environment) as recorder:
        try:
            wait_until(lambda: path.exists() and path.stat().st_size > 60000, "perf to write")
        finally:
            recorder.kill()
    result = perf.ctl("convert", path, "--format", "folded")
    assert "cut off" in result.stderr
    assert Stacks.parse(result.stdout).of("spinner").through("b").total() > 100


def test_compressed_and_piped_input_gives_the_same(perf, recording):
    expected, data = perf.ctl("convert", recording, "--format", "folded", text=False).stdout, recording.read_bytes()
    zstd = run(require("zstd"), input=data, text=False).stdout
    for form in (data, gzip.compress(data[:999]) + gzip.compress(data[999:]), zstd):
        assert perf.ctl("convert", "-", "--format", "folded", input=form, text=False).stdout == expected
    for form in (gzip.compress(data)[:-3], zstd[:-3]):
        result = perf.ctl("convert", "-", "--format", "folded", input=form, text=False, check=False)
        assert result.returncode == 1 and b"cut off at offset" in result.stderr


@pytest.mark.parametrize("piped", [False, True])
def test_compressed_input_is_never_unpacked_into_tmpdir(perf, recording, piped):
    whole = recording.read_bytes()
    start, size = struct.unpack_from("<QQ", whole, 40)
    zeroes = run("zstd", "-c", input=bytes(1 << 24), text=False).stdout * 16

    def convert(head):
        path = perf.folder / "large.zst"
        path.write_bytes(run("zstd", "-c", input=head, text=False).stdout + zeroes)
        return run("prlimit", f"--fsize={1 << 24}", BUILD / "perfconvctl", "convert", "-" if piped else path,
                   "--format", "folded", input=path.read_bytes() if piped else b"", text=False, check=False,
                   env=perf.environment)

    assert Stacks.parse(convert(whole).stdout.decode()) == perf.folded(recording)
    refused = convert(whole[:48] + struct.pack("<Q", 1 << 27) + whole[56:start + size])
    assert refused.returncode != 0 and re.search(rb"offset \d+ is damaged", refused.stderr), refused.stderr


def test_truncated_or_damaged_input_names_the_offset_and_leaves_the_store(perf, recording):
    store, path, data = perf.folder / "store", perf.folder / "bad.data", recording.read_bytes()
    assert "as run 1" in perf.ctl("--store", store, "import", recording).stderr
    before, [records] = contents(store), struct.unpack_from("<Q", data, 40)
    cuts = [data[:size] for size in (0, 5, 12, 60, 200, len(data) // 2, len(data) - 100)]
    for bad in cuts + [data[:records] + bytes(8) + data[records + 8:], PROGRAM + made.sample(1, 2)[:-3]]:
        path.write_bytes(bad)
        for target in (store, perf.folder / "new/store"):
            result = perf.ctl("--store", target, "import", path, check=False)
            assert result.returncode == 1 and re.search(r"(offset|line) \d+", result.stderr), result.stderr
    assert contents(store) == before
    assert not (perf.folder / "new").exists()
    assert "as run 2" in perf.ctl("--store", store, "import", recording).stderr


def test_random_damage_never_crashes(perf, recording):
    generator, data = random.Random(4), recording.read_bytes()
    for _ in range(25):
        bad = bytearray(data)
        for _ in range(4):
            bad[generator.randrange(8, generator.choice([2000, len(bad)]))] = generator.randrange(256)
        result = perf.ctl("convert", "-", "--format", "folded", input=bytes(bad), text=False, check=False)
        assert result.returncode in (0, 1) and b"signal" not in result.stderr, result.stderr


def test_an_import_of_several_segments_is_all_or_nothing(perf):
    path, store = perf.folder / "perf.data", perf.folder / "store"
    data = PROGRAM + b"".join(made.sample(1 + number, *range(0x400001, 0x400064), 0x401000 + number) + made.ROUND
                              for number in range(24000))
    path.write_bytes(data + bytes(8))
    assert perf.ctl("--store", store, "import", path, check=False).returncode == 1
    assert not store.exists()
    path.write_bytes(data)
    assert "imported 24000 samples as run 1" in perf.ctl("--store", store, "import", path).stderr
    assert len(list(store.glob("*.db"))) == len(list(store.iterdir())) > 1
    assert json.loads(perf.ctl("--store", store, "list", "runs", "--json").stdout)[0]["samples"] == 24000


@pytest.mark.parametrize("command", [["import", "-"], ["convert", "-", "--format", "folded", "-o", "out"]])
def test_ctrl_c_leaves_nothing_behind(perf, command):
    with subprocess.Popen([BUILD / "perfconvctl", *command], stdin=subprocess.PIPE, cwd=perf.scratch,
                          env=perf.environment,
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as client:
        client.stdin.write(PROGRAM + made.sample(1, 0x400010) * 10000)
        client.stdin.flush()
        wait_until(lambda: list(perf.scratch.glob("*/*.open")), "the import to begin")
        client.send_signal(signal.SIGINT)
        assert client.wait() == -signal.SIGINT
        assert not list(perf.scratch.iterdir())


def test_progress_shows_only_on_a_terminal(perf, recording):
    assert "%" not in perf.ctl("convert", recording, "--format", "folded").stderr
    ours, theirs = pty.openpty()
    perf.environment["TERM"] = "xterm"
    perf.ctl("convert", recording, "--format", "folded", stderr=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, contextlib.suppress(OSError):
        while piece := terminal.read(4096):
            shown += piece
    assert re.search(rb"\[#* *\] +\d+%", shown)


def test_it_needs_neither_perf_nor_privilege(perf, recording, unprivileged):
    expected = perf.totals(recording)["cpu-clock"][0]
    with recording.open("rb") as file:
        result = run(unprivileged.product("perfconvctl"), "convert", "-", "--format", "folded", stdin=file,
                     user=unprivileged)
    assert Stacks.parse(result.stdout).total() == expected


def test_a_wrong_format_is_refused_before_the_input_is_read(perf):
    result = perf.ctl("convert", "/dev/zero", "--format", "nonsense", check=False)
    assert result.returncode == 2 and "folded" in result.stderr
