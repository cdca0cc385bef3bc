"""Heap exports, read back by `go tool pprof` and by Perfetto's trace processor."""

import re

import pytest

from harness import Stacks, require, run
from harness.heap import HEAP, assert_shows_the_leak
from test_perfetto import query

PERFETTO_STACKS = """
    WITH RECURSIVE path(id, text) AS (
        SELECT c.id, f.name FROM stack_profile_callsite c JOIN stack_profile_frame f ON f.id = c.frame_id
            WHERE c.parent_id IS NULL
        UNION ALL
        SELECT c.id, text || ';' || f.name FROM path JOIN stack_profile_callsite c ON c.parent_id = path.id
            JOIN stack_profile_frame f ON f.id = c.frame_id)
    SELECT ';' || text || ' ' || sum({}) FROM heap_profile_allocation JOIN path ON path.id = callsite_id GROUP BY text
"""


@pytest.fixture(scope="module")
def leak(compile_program, record):
    return record(compile_program("heap/leak.c"), options=["--heap"])


@pytest.fixture(scope="module")
def puppet(compile_program, record):
    """Leaks one block of 1000 bytes, and frees 50 of 100."""
    return record(compile_program("heap/puppet.c"), options=["--heap-interval", "1"],
                  input="first 1000\nmany 50\nfree\n")


def pprof_stacks(path, value):
    unit = ["-unit=B"] if value.endswith("space") else []
    text = run(require("go"), "tool", "pprof", "-symbolize=none", f"-sample_index={value}", *unit, "-traces",
               path).stdout
    stacks = Stacks()
    for trace in re.split(r"^-+\+-+\n", text, flags=re.MULTILINE)[1:-1]:
        amount, frames = re.search(r"^ *(\d+)B?   (.*)", trace, re.MULTILINE | re.DOTALL).groups()
        names = [frame.strip().removesuffix(" (inline)") for frame in frames.splitlines()]
        stacks[("", *reversed(names))] += int(amount)
    return stacks


def perfetto_stacks(trace, *values):
    return [Stacks.parse("\n".join(rows)) for rows in query(trace, *map(PERFETTO_STACKS.format, values))]


def first_and_second(stacks):
    return stacks.through("obey", "first").total(), stacks.through("obey", "second").total()


def test_pprof_finds_the_leak(leak, folder):
    assert_shows_the_leak(pprof_stacks(leak.export_to(folder / "heap.pprof", "pprof", *HEAP), "inuse_space"))


def test_pprof_has_all_four_values(puppet, folder):
    profile = puppet.export_to(folder / "heap.pprof", "pprof", *HEAP)
    expected = {"alloc_objects": (1, 50), "alloc_space": (1000, 5000),
                "inuse_objects": (1, 0), "inuse_space": (1000, 0)}
    assert {value: first_and_second(pprof_stacks(profile, value)) for value in expected} == expected


def test_perfetto_finds_the_leak_and_its_growth(leak, folder):
    trace = leak.export_to(folder / "trace", "perfetto", *HEAP)
    assert_shows_the_leak(*perfetto_stacks(trace, "size"))
    [[dumps]] = query(trace, "SELECT count(DISTINCT ts) FROM heap_profile_allocation")
    assert int(dumps) > 2


def test_perfetto_has_allocations_and_frees(puppet, folder):
    results = perfetto_stacks(puppet.export_to(folder / "trace", "perfetto", *HEAP),
                              "max(size, 0)", "max(count, 0)", "-min(size, 0)", "-min(count, 0)")
    assert [first_and_second(stacks) for stacks in results] == [(1000, 5000), (1, 50), (0, 5000), (0, 50)]
