"""The heat map, against programs whose layout and times are known, and the map files of real linkers."""

import re
import shutil
import sqlite3
from collections import Counter

import pytest

from harness import PROGRAMS, require, run
from harness.heatmap import SVG, Heatmap

BANDS = {"compute": "hot", "ordinary": "normal", "prepare": "startup", "finish": "exit",
         "supposedly_rare": "unlikely"}


@pytest.fixture(scope="session")
def link(compile_program):
    """link("gold", "-no-pie") gives the program and its map file."""
    def link(linker, *flags, **settings):
        require(f"ld.{linker}")
        program = compile_program("temperatures.c", f"-fuse-ld={linker}", "-Wl,-Map=map", *flags, **settings)
        return program, program.with_name("map")
    return link


@pytest.fixture(scope="session")
def store(link, record):
    return record(link("bfd")[0], 300)


def symbols(program):
    """(address, size) by name."""
    rows = (line.split() for line in run("nm", "-S", program).stdout.splitlines())
    return {row[3]: (int(row[0], 16), int(row[1], 16)) for row in rows if len(row) == 4}


def leaves(store, binary):
    totals = Counter()
    for stack, samples in store.folded("--binary", binary).items():
        totals[next((frame for frame in reversed(stack) if frame != "thread_milliseconds"))] += samples
    return totals


def assert_bands_are_right(heatmap, store, program):
    expected, bands = leaves(store, program.name), heatmap.bands()
    others = expected.total() - sum(expected[function] for function in BANDS)
    assert sum(samples for _, samples in bands.values()) == sum(heatmap.bars().values()) == expected.total()
    for function, band in BANDS.items():
        assert 0 < expected[function] <= bands[band][1] <= expected[function] + others
        assert f"{band} text: {bands[band][0]}, {bands[band][1]} samples" in heatmap.notes
    for function in ("prepare", "finish", "supposedly_rare"):
        assert heatmap.cold_functions()[function] == (BANDS[function], expected[function])
        assert f"runs in {BANDS[function]} text: {function}, {expected[function]} samples" in heatmap.notes
    assert not {"compute", "ordinary"} & set(heatmap.cold_functions())
    assert bands["hot"][0] == f"{symbols(program)['compute'][1]} B"


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld"])
@pytest.mark.parametrize("flags", ["-pie", "-no-pie -ffunction-sections -Wl,--gc-sections,--cref"])
def test_bands_come_from_each_linkers_map(link, record, linker, flags):
    program, map_file = link(linker, *flags.split())
    store = record(program, 200)
    assert_bands_are_right(Heatmap(store, "--binary", program.name, "--mapfile", map_file), store, program)

    padded = map_file.with_name("padded")
    padded.write_text(map_file.read_text().replace("\n", "  \t \r\n"))
    assert_bands_are_right(Heatmap(store, "--binary", program.name, "--mapfile", padded), store, program)


@pytest.mark.parametrize("linker", ["gold", "lld"])
def test_bands_come_from_the_sections_of_a_binary_that_is_gone(link, record, folder, linker):
    program, _ = link(linker, "-Wl,-z,keep-text-section-prefix")
    store = record(shutil.copy(program, folder), 200)
    (folder / program.name).unlink()
    assert_bands_are_right(Heatmap(store), store, program)


def test_a_shared_object_has_its_link_time_addresses(link, compile_program, record, folder):
    library, map_file = link("lld", "-shared", "-fPIC", name="libtemperatures.so")
    (folder / "host.c").write_text("/* main is in the library. */")
    store = record(compile_program(folder / "host.c", library), 200)
    heatmap = Heatmap(store, "--binary", "libtemp*", "--mapfile", map_file)
    assert_bands_are_right(heatmap, store, library)
    start, size = symbols(library)["compute"]
    assert start - 32 < max(heatmap.bars(), key=heatmap.bars().get) < start + size


def test_cells_follow_the_program_through_time(store):
    cells = sorted(Heatmap(store).cells())
    first, last = (Counter(row for _, row in end).most_common(1)[0][0] for end in (cells[:5], cells[-5:]))
    # From the top, bfd puts normal, hot, startup, exit and unlikely text. Startup runs first, and exit last.
    assert min(row for _, row in cells) < first < last < max(row for _, row in cells)


def test_pages_are_the_fewest_that_hold_each_share(record, folder):
    """With so many samples that some shares are "<0.1%", which the XML must bear."""
    store = record(require("/usr/bin/python3"), "-c", "import json\nfor i in range(60000): json.loads(json.dumps([i]))",
                   options=["-F", "20000"])
    with sqlite3.connect(store.export_to(folder / "db", "sqlite", "--binary", "python3*")) as database:
        pages = [row[0] for row in database.execute(
            "SELECT sum(count) FROM sample_details GROUP BY address / 4096 ORDER BY 1 DESC")]
    heatmap = Heatmap(store, "--binary", "python3*")
    table = heatmap.table("The fewest 4 KiB pages that hold the samples", 5)
    for percent, row in zip((50, 90, 99), table, strict=True):
        count = next(n for n in range(len(pages) + 1) if 100 * sum(pages[:n]) >= percent * sum(pages))
        assert row[:2] == [f"{percent}%", str(count)]
        assert f"{percent}% of the samples lie in {count} page" in heatmap.notes


def refusal(store, *options):
    result = store.ctl("export", "--format", "heatmap", *options, check=False)
    assert result.returncode != 0 and result.stdout == ""
    return result.stderr


def test_the_map_of_another_build_is_refused(store, link):
    assert "does not belong" in refusal(store, "--mapfile", link("gold", "-pie")[1])
    assert "does not belong" in refusal(store, "--mapfile", link("bfd", "-O1")[1])


def test_a_map_with_the_same_sections_in_another_order_is_refused(store, link, folder):
    program, map_file = link("bfd")
    address = symbols(program)["compute"][0]
    (folder / "map").write_text(map_file.read_text().replace(f"{address:016x}", f"{address + 16:016x}"))
    assert f"it has compute at {address + 16:#x}" in refusal(store, "--mapfile", folder / "map")


def test_what_is_no_whole_map_is_refused(store, link, folder):
    text = link("bfd")[1].read_text()
    (folder / "cut").write_text(text[:text.index(".text.hot")])
    (folder / "empty").touch()
    assert "cut short" in refusal(store, "--mapfile", folder / "cut")
    assert "empty" in refusal(store, "--mapfile", folder / "empty")
    assert "bfd, gold or lld" in refusal(store, "--mapfile", PROGRAMS / "workload.h")


def test_of_several_binaries_it_says_which(link, record):
    first, second = link("bfd", name="app-one")[0], link("bfd", name="app-two")[0]
    heatmap = Heatmap(record("sh", "-c", f"{first} 50; {second} 200"), "--binary", "app-*")
    assert f"2 binaries match; using {second} " in heatmap.notes and f"left out: {first} " in heatmap.notes
    assert "Heat map of app-two" in heatmap.texts


def test_axes_end_where_they_are_told(store, link):
    whole = Heatmap(store)
    end = symbols(link("bfd")[0])["compute"][0]
    low = Heatmap(store, "--max-y", hex(end))
    hidden = sum(whole.bars().values()) - sum(low.bars().values())
    assert max(low.bars()) < end and f"{hidden} samples lie beyond" in low.notes
    assert low.bands() == whole.bands()
    assert 0 < sum(Heatmap(store, "--max-x", "0.1s").bars().values()) <= 110
    wide = Heatmap(store, "--max-x", "10m", "--max-y", "1M")
    assert sum(wide.bars().values()) == sum(whole.bars().values()) and len(wide.cells()) <= 4
    for option, value in [("--max-x", "soon"), ("--max-x", "0"), ("--max-y", "0xg"), ("--max-y", "0x1")]:
        assert option in refusal(store, option, value)


def test_hostile_names_stay_text(link, record):
    name = "<script>&]]>\uffff\udcff\x1b'\""
    heatmap = Heatmap(record(link("bfd", name=name)[0], 100), "--title", name + "é" * 500)
    assert re.fullmatch(r"""<script>&]]>\?+_'"é+…""", heatmap.texts[0])
    assert re.search(r"""/<script>&]]>\?+_'"$""", heatmap.texts[1])
    assert not list(heatmap.root.iter(f"{SVG}script"))
