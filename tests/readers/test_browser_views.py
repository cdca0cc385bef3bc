"""What the page makes of real runs: a compile's many small functions, comparisons, the heap, and changes of run."""

import json
import re

import pytest

from harness import Stacks, require, wait_until
from harness.browser import Keys
from harness.deployment import deploy
from harness.replay import replay
from harness.ui import Ui, drag_over_the_spike, number

# How many pixels of the flame graph have a colour of the theme.
COUNT_PIXELS = """
    const canvas = document.querySelector(".flame canvas");
    const hex = getComputedStyle(canvas).getPropertyValue(arguments[0]).trim();
    const [red, green, blue] = [1, 3, 5].map(at => parseInt(hex.slice(at, at + 2), 16));
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((_, i) => i % 4 === 0 && data[i] === red
        && data[i + 1] === green && data[i + 2] === blue).length;
"""

# Keeps the page's queries of the timeline from starting until release() is called.
HOLD_THE_TIMELINE = """
    const fetchNow = fetch, released = new Promise(resolve => window.release = resolve);
    window.fetch = async (address, settings) => {
        if (address.includes("/timeline")) await released;
        return fetchNow(address, settings);
    };
"""


@pytest.fixture(scope="module")
def compile_run(record, tmp_path_factory):
    source = tmp_path_factory.mktemp("compile") / "words.cc"
    source.write_text("#include <map>\n#include <string>\ntemplate class std::map<std::string, long>;\n")
    return record(require("g++"), "-S", source, "-o", "/dev/null")


@pytest.fixture(scope="module")
def two_programs(compile_program, record):
    """Run 1 is of three_to_one; run 2 is of spinner, and also has task-clock."""
    store = record(compile_program("three_to_one.c"), 200)
    store.record(compile_program("spinner.c"), 200, options=["-e", "cpu-clock", "-e", "task-clock"])
    with Ui(store) as ui:
        yield store, ui


def test_matches_that_are_too_narrow_to_draw_still_show(browser, compile_run, folder):
    browser.open(compile_run.export_to(folder / "page.html", "flamegraph").as_uri())
    assert browser.run(COUNT_PIXELS, "--trail") == 0
    for name in browser.functions()[:5]:
        browser.press(name)
        assert browser.run(COUNT_PIXELS, "--trail") >= 30, name

    browser.type("/", "malloc")
    assert browser.run(COUNT_PIXELS, "--trail") >= 30
    matched = browser.text(".matched").split(" · ")[1]
    browser.press("Merge matches")
    assert "malloc" in browser.point(1)[0].lower() and matched in browser.point(0)[1]


def test_merged_matches_have_the_callers_that_the_stacks_have(browser, three_to_one, folder):
    browser.open(three_to_one.export_to(folder / "page.html", "flamegraph").as_uri())
    browser.type("/", "/^(heavy|light)$/")
    browser.press("Merge matches")
    assert [browser.point(row)[0] for row in (1, 2)] == ["heavy", "inlined"]
    assert browser.point(1, across=0.9)[0] == "light"
    browser.press("Inverted")
    assert [browser.point(row)[0] for row in (1, 2)] == ["heavy", "main"]
    stacks = three_to_one.folded()
    heavy = sum(count for stack, count in stacks.items() if "heavy" in stack)
    assert number(browser.point(2)[-1].split("\t")[-1]) == pytest.approx(100 * heavy / stacks.total(), abs=0.06)


def test_the_inverted_view_of_many_small_functions_has_room_for_their_names(browser, compile_run, folder):
    browser.open(compile_run.export_to(folder / "page.html", "flamegraph").as_uri())
    browser.press("Inverted")
    browser.type("g")
    first = browser.point(1)[0]
    assert browser.find(".outline").rect["width"] >= 95 and first in browser.functions()[:5]

    browser.find(".flame").send_keys(*[Keys.RIGHT] * 60)
    outline, graph = browser.find(".outline").rect, browser.find(".flame").rect
    assert graph["x"] <= outline["x"] < graph["x"] + graph["width"], "the keys left the window"
    assert browser.point(1)[0] != first


def test_a_comparison_shows_both_totals_and_its_scaling_can_be_chosen(browser, compile_program, record):
    program = compile_program("three_to_one.c")
    store = record(program, 500).record(program, 750)
    reply = json.loads(store.ctl("diff", "--base", "--run 1", "--json").stdout)
    with Ui(store) as ui:
        browser.open(ui.address("base.run=1"))
        growth, current, base = re.match(r"(\S+) · (\d+) ms against (\d+) ms", browser.text(".headline")).groups()
        assert (int(current), int(base)) == pytest.approx((1000 * reply["cost"], 1000 * reply["base"]["cost"]), abs=0.6)
        assert number(growth) == pytest.approx(100 * (reply["cost"] / reply["base"]["cost"] - 1), abs=0.06)
        assert "to equal work" in browser.text(".headline") and browser.find("#per").get_attribute("value") == "work"
        assert "No function changed significantly" in browser.text(".headline")

        browser.choose("#per", "run")
        assert "scaled" not in browser.text(".headline") and browser.state()["per"] == "run"
        assert number(browser.texts(".functions tr:has([title^=main]) td")[2]) == pytest.approx(
            1000 * (reply["cost"] - reply["base"]["cost"]), abs=15)


def test_a_comparison_leads_with_what_diff_leads_with(browser, record, folder):
    store = record(*deploy(folder / "old", cart=9, mail=3)).record(*deploy(folder / "new", cart=9, mail=12))
    rows = json.loads(store.ctl("diff", "--base", "--run 1", "--json", "--limit", 8).stdout)["rows"]
    names = [f"run ({row['file'].split('/')[-2]}/jobs.py)" if row["name"] == "run" else row["full_name"]
             for row in rows]
    with Ui(store) as ui:
        browser.open(ui.address("base.run=1"))
        assert browser.functions()[:8] == names
        assert browser.text(".leader").endswith(" in run (mail/jobs.py)")


def test_all_is_new_against_a_base_without_samples(browser, day):
    browser.open(day.url)
    drag_over_the_spike(browser)
    browser.press("Compare")
    browser.press("spiker")
    assert browser.functions()[0] == "planted_spike" and browser.text(".headline > span > b").startswith("new")
    assert "new" in browser.text(".functions tr:has([title^=planted_spike])")
    assert "No samples of the base match" in browser.text("#notes")


def test_the_heap_of_a_finished_run_opens_at_its_peak(browser, compile_program, record):
    program, options = compile_program("heap/peak.c"), ["--heap-interval", 1]
    with Ui(record(program, 20, options=options).record(program, 50, options=options), "--event", "heap") as ui:
        browser.open(ui.url)
        assert browser.functions()[0] == "hoard" and browser.text(".summary b") == "50.0 MiB"
        assert browser.texts(".band.peak") == ["Peak"]
        browser.press("Download")
        assert Stacks.parse(browser.download("folded", "folded").decode()).total() == 50 << 20
        browser.press("Close")

        browser.press("Compare")
        assert "50.0 MiB against 20.0 MiB" in browser.text(".headline")
        browser.press("Compare")
        browser.press("At the end")
        assert "had been freed" in browser.text("#viewer")
        browser.press("Download")
        browser.press("folded")
        wait_until(lambda: "Nothing was saved" in browser.text("#download-status.worse"), "the refusal")
        assert not list(browser.downloads.glob("*.folded"))


def test_warnings_reach_downloads_and_the_heat_map_in_the_browsers_zone(browser, folder, monkeypatch, cleanup):
    for start in "00:00:00", "00:50:00":
        store = replay(folder / "store", "--start", f"2026-01-01T{start}Z", "--duration", "10m", "--cpus", 1,
                       "--tick", "1m", "--stacks", 50)
    monkeypatch.setenv("TZ", "EST5")
    browser.driver.execute_cdp_cmd("Emulation.setTimezoneOverride", {"timezoneId": "Asia/Tokyo"})
    cleanup.callback(browser.driver.execute_cdp_cmd, "Emulation.setTimezoneOverride", {"timezoneId": ""})
    gap = r"a gap from 2026-01-01 09:(09|10):\d\d to 2026-01-01 09:(49|50):\d\d\)"
    browser.driver.execute_cdp_cmd("Page.setBypassCSP", {"enabled": True})  # for this test to read the picture
    cleanup.callback(browser.driver.execute_cdp_cmd, "Page.setBypassCSP", {"enabled": False})

    with Ui(store, "--all") as ui:
        browser.open(ui.address("all&tab=heatmap"))
        assert re.search(gap, browser.text("#notes")) and "of the samples lie in" not in browser.text("#notes")
        picture = browser.run("return fetch(document.querySelector('#heatmap img').src).then(got => got.text())")
        assert re.search(r" from 2026-01-01 09:00:0\d ·", picture)

        browser.press("Download")
        browser.download("pprof", "pb.gz")
        assert re.search(gap, browser.text("#download-notes"))

        browser.open(ui.address("all&comm=absent"))
        assert "samples from 2026-01-01 09:00:0" in browser.text("#trouble")
        browser.open(ui.address("since=@3600&until=@0"))
        assert "(1970-01-01 10:00:00) is not before" in browser.text("#trouble")


def test_a_download_during_a_load_is_of_the_new_selection(browser, two_programs):
    store, ui = two_programs
    browser.open(ui.url)
    browser.run(HOLD_THE_TIMELINE)
    for selector in '#window [value="run=1"]', "#download", "#formats [value=folded]":
        browser.find(selector).click()
    browser.run("release()")
    assert Stacks.parse(browser.downloaded("folded").decode()) == store.folded("--run", 1)


def test_another_run_leaves_no_title_event_or_binary_behind(browser, two_programs):
    browser.open(two_programs[1].url)
    browser.choose("#event", "task-clock")
    browser.press("Heat map")
    browser.choose("#heatmap-binary", browser.find("#heatmap-binary").get_attribute("value"))
    browser.run("document.getElementById('heatmap-binary').dispatchEvent(new Event('change'))")
    browser.settle()
    assert "spinner" in browser.text("#title") and browser.state()["heatmap"].endswith("spinner")

    browser.choose("#window", "run=1")
    assert "three_to_one" in browser.text("#title") and "three_to_one" in browser.driver.title
    assert "event" not in browser.state() and "There is no task-clock here" in browser.text("#notes")
    assert browser.find("#heatmap-binary").get_attribute("value").endswith("three_to_one")
    assert browser.texts("#heatmap img") and "spinner, so this shows" in browser.text("#notes")


def test_a_base_is_neither_the_run_itself_nor_one_without_the_event(browser, two_programs):
    ui = two_programs[1]
    browser.open(ui.address("base.run=1"))
    assert len(browser.find("#base-run").text.splitlines()) == 1
    browser.choose("#event", "task-clock")
    assert "Not compared: the base has no task-clock" in browser.text("#notes")
    assert browser.functions() and not browser.text(".headline")

    browser.choose("#window", "run=1")
    assert browser.state() == {"run": "1", "base.run": "2"}
    assert "new" in browser.text(".functions tr:has([title^=inlined])")
    browser.open(ui.address("run=1&base.run=1"))
    assert browser.state() == {"run": "1"} and "not compared with itself" in browser.text("#notes")


def test_the_legend_keeps_the_process_that_spiked(browser, day, cleanup):
    browser.driver.set_window_size(950, 960)
    cleanup.callback(browser.driver.set_window_size, 1400, 960)
    browser.open(day.url)
    drag_over_the_spike(browser)
    browser.press("Compare")
    assert browser.run("""
        return [...document.querySelectorAll("#legend button")].filter(entry => {
            const { x, y, width, height } = entry.getBoundingClientRect();
            return document.elementFromPoint(x + width / 2, y + height / 2)?.closest("button") === entry;
        }).map(entry => entry.textContent)""") == browser.texts("#legend button")
    assert "spiker" in browser.texts("#legend button")

    assert "brief" in browser.run("""
        const steady = Array.from({ length: 20 }, (_, i) => ({ name: `steady-${i}`, values: Array(9).fill(40 - i) }));
        const series = [...steady, { name: "brief", values: [0, 0, 0, 0, 15, 0, 0, 0, 0] }];
        return import("./timeline_chart.js").then(({ Chart }) => new Chart(
            { series, start: "2026-01-01T00:00:00Z", buckets: 9, bucket_seconds: 1 }).series.map(one => one.name));""")


def test_shortcuts_work_while_a_list_has_the_focus(browser, day):
    browser.open(day.url)
    browser.run("document.getElementById('window').focus()")
    browser.type("c")
    assert "base.since" in browser.state() and browser.find("#window").get_attribute("value") == "all=true"
    browser.type("/", "cd")
    assert browser.state()["search"] == "cd" and not browser.texts("dialog")


def test_filters_are_trimmed(browser, day):
    browser.open(day.url)
    browser.add_filter("comm", "  spiker ")
    assert browser.state()["comm"] == "spiker" and browser.texts("#legend button") == ["spiker"]


def test_a_column_has_one_unit(browser, day, compile_run, folder):
    for address in day.url, day.address("all&base.until=@1798100000&base.all"), \
            compile_run.export_to(folder / "page.html", "flamegraph").as_uri():
        browser.open(address)
        for column in 2, 3:
            cells = browser.run("return [...document.querySelectorAll(arguments[0])].map(td => td.firstChild.data)",
                                f".functions td:nth-child({column})")
            assert len(cells) > 10 and len({cell.split()[1] for cell in cells if cell != "0"}) == 1, cells
