"""The bolt format, read back by llvm-bolt and compared with what perf2bolt makes."""

import re
from collections import Counter

import pytest

from harness import require, run

BOLT = "/usr/lib/llvm-19/bin"
FUNCTIONS = {"compute", "ordinary/1", "prepare/1", "finish/1", "supposedly_rare/1"}


def rows(path):
    """Samples by (symbol, offset). perf2bolt puts the source file into a local symbol's name."""
    heading, *lines = path.read_text().splitlines()
    assert re.fullmatch(r"no_lbr cpu-clock(:\w+)?:", heading)
    return Counter({(re.sub(r"/.*/", "/", symbol), int(offset, 16)): int(count)
                    for _, symbol, offset, count in map(str.split, lines)})


def by_function(samples):
    totals = Counter()
    for (symbol, _), count in samples.items():
        totals[symbol] += count
    return totals


def profiled_by_bolt(program, profile, folder):
    """The functions to which BOLT attached samples, by address."""
    text = run(require(f"{BOLT}/llvm-bolt"), program, "-o", folder / "bolted", f"-data={profile}",
               "-reorder-blocks=ext-tsp", "-print-cfg").stdout
    return {int(re.search(r"Address +: (\w+)", part)[1], 16): part.split('"')[0]
            for part in text.split('Binary Function "')[1:] if re.search(r"^ +Exec Count ?: [1-9]", part, re.M)}


@pytest.mark.parametrize("kind", ["-pie", "-no-pie"])
def test_bolt_uses_every_function_and_its_result_runs(compile_program, record, folder, kind):
    program = compile_program("temperatures.c", "-Wl,-q", kind)
    store = record(program, 500)
    profile = store.export_to(folder / "fdata", "bolt", "--binary", program.name)
    assert rows(profile).total() == store.folded("--binary", program.name).total()
    assert {name.split("(")[0] for name in profiled_by_bolt(program, profile, folder).values()} >= FUNCTIONS
    run(folder / "bolted", 10)


def test_rows_agree_with_perf2bolt_on_one_run(compile_program, record, folder):
    program, data = compile_program("temperatures.c", "-Wl,-q"), folder / "perf.data"
    store = record(require("perf"), "record", "-N", "-e", "cpu-clock:u", "-F", 997, "-o", data, "--", program, 1000)
    run(require(f"{BOLT}/perf2bolt"), "-nl", "-p", data, "-o", folder / "theirs", program)
    ours, theirs = rows(store.export_to(folder / "ours", "bolt", "--binary", program.name)), rows(folder / "theirs")
    for symbol in FUNCTIONS:
        assert by_function(ours)[symbol] == pytest.approx(by_function(theirs)[symbol], rel=0.25)
    assert (ours & theirs).total() > 0.8 * theirs.total()


def test_the_second_static_function_of_a_name_gets_its_own_samples(compile_program, record, folder):
    source = '#include "workload.h"\nOWN_FRAME static void work(long n) { BURN(n); }\n'
    (folder / "idle.c").write_text(source + "void idle(void) { work(1); }")
    (folder / "busy.c").write_text(source + "int main(void) { work(100000000); }")
    program = compile_program(folder / "idle.c", folder / "busy.c", "-Wl,-q")
    profile = record(program).export_to(folder / "fdata", "bolt", "--binary", program.name)
    idle, busy = sorted(int(line[:16], 16) for line in run("nm", program).stdout.splitlines() if line.endswith(" work"))
    profiled = profiled_by_bolt(program, profile, folder)
    assert busy in profiled and idle not in profiled


def test_a_stripped_binary_is_refused(compile_program, record):
    store = record(compile_program("temperatures.c", "-s"), 100)
    result = store.ctl("export", "--format", "bolt", "--binary", "temperatures", check=False)
    assert result.returncode == 1 and "needs symbols" in result.stderr
