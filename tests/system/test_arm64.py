"""What is read of arm64 on any machine. tests/vm/arm64 runs perfconv on it, and made the recordings."""

import re
from collections import Counter

import pytest

from harness import ROOT, require, run
from harness.perf import Perf
from harness.programs import FOR_ARM64
from harness.symbols import look_up, names

START = ("on_musl", "libc_start_main_stage2", "main")


@pytest.fixture
def recorded(folder):
    """By perf, of programs/odd_frames.c with signed return addresses and a C library that has no unwind tables.
    Gives a recording's stacks, and perf's own count of their leaves."""
    run("tar", "-xf", ROOT / "tests/recordings/arm64.tar.xz", "-C", folder)
    perf = Perf(folder)
    return lambda name: (perf.folded(folder / f"{name}.data", "--symfs", folder),
                         Counter((folder / f"{name}.leaves").read_text().split()))


def test_copies_of_stacks_unwind_through_signatures_and_a_signal(recorded):
    stacks, leaves = recorded("copies")
    assert stacks.total() == leaves.total() and stacks == stacks.whole()
    assert leaves["burn"] >= 20
    assert stacks.where(lambda stack: stack[-1] == "burn") == {
        (*START, "signalled", "raise", "__restore_sigs", "__restore", "handler", "burn"): leaves["burn"]}


def test_the_link_register_gives_the_caller_of_a_leaf_without_a_frame(recorded):
    stacks, leaves = recorded("links")
    assert stacks.total() == leaves.total()
    assert stacks.through("main", "stub", "labs").total() == leaves["labs"] > 0


@pytest.mark.parametrize("flags", [(), ("-mbranch-protection=standard",), ("-Wl,-z,pac-plt",)])
def test_plt_stubs_have_the_names_of_what_is_called(compile_program, flags):
    library = compile_program("freestanding.c", *FOR_ARM64, *flags, compiler="clang")
    code = run(require("llvm-objdump"), "--disassemble-symbols=call_all", library).stdout
    stubs = [int(address, 16) for address in re.findall(r"\bbl\s+0x(\w+)", code)]
    for offset in 0, 12:
        found = look_up(library, [stub + offset for stub in stubs])
        assert [names(result) for result in found] == [["first@plt"], ["second@plt"], ["third@plt"]]
