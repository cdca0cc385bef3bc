"""The page of `perfconvctl ui` and the flamegraph format's, in Chromium."""

import colorsys
import gzip
import re
from itertools import groupby
from pathlib import Path

import pytest

from harness import Stacks, marked_line, require_root, wait_until
from harness.browser import Keys
from harness.deployment import deploy
from harness.replay import replay
from harness.ui import MARKUP_FUNCTION, MARKUP_THREAD, MIDNIGHT, SPIKE, FlameGraph, Ui, drag_over_the_spike


@pytest.fixture
def exported(browser, three_to_one, folder):
    browser.open(three_to_one.export_to(folder / "page.html", "flamegraph").as_uri())
    return three_to_one.folded()


def minutes_of(browser, *keys):
    return tuple((float(browser.state()[key][1:]) - MIDNIGHT) / 60 for key in keys)


def share_of(stacks, function):
    return 100 * sum(count for stack, count in stacks.items() if function in stack) / sum(stacks.values())


def row_of(stacks, function):
    """In the flame graph, which has a row for the root."""
    return 1 + next(stack for stack, _ in stacks.most_common() if function in stack).index(function)


def test_dragging_over_a_spike_finds_the_guilty_function(browser, day):
    browser.open(day.url)
    assert browser.functions()[0] == "hot_loop" and "spiker" in browser.texts("#legend button")

    drag_over_the_spike(browser)
    assert minutes_of(browser, "from", "to") == pytest.approx(SPIKE, abs=6)
    assert browser.functions()[0] == "planted_spike"
    assert browser.point(1)[0] == "spiker"
    browser.press("Inverted")
    assert browser.point(1)[0] == "planted_spike"


def test_the_keyboard_alone_finds_it_too(browser, day):
    browser.open(day.url)
    browser.type("t", Keys.RIGHT)
    browser.type(Keys.RIGHT, holding=Keys.SHIFT)
    browser.type(Keys.ENTER)
    assert browser.functions()[0] == "planted_spike"

    browser.type("g", Keys.DOWN, Keys.DOWN)
    assert browser.text("#tooltip strong") == "main"
    browser.type(Keys.UP, Keys.ENTER)
    wait_until(lambda: browser.point(1, across=0.98)[0] == "spiker", "the zoom, which is animated")


def test_the_address_holds_the_state_but_not_the_token(browser, day):
    browser.open(day.url)
    drag_over_the_spike(browser)
    browser.type("/", "planted")
    address, matched = browser.driver.current_url, browser.text(".matched")
    assert day.token not in address and 35 < float(matched.split("%")[0]) < 51

    browser.driver.back()
    browser.driver.back()
    browser.settle()
    assert browser.functions()[0] == "hot_loop" and browser.text(".matched") == ""
    browser.open(address)
    assert browser.functions() == ["planted_spike"] and browser.text(".matched") == matched


def test_two_ranges_are_compared_per_second(browser, day):
    browser.open(day.url)
    drag_over_the_spike(browser)
    browser.press("Compare")
    assert minutes_of(browser, "base.until") == minutes_of(browser, "from")

    browser.drag(0.5, 0.75, holding=Keys.SHIFT)
    spike, steady = (browser.text(f".functions tr:has([title^={name}])") for name in ("planted_spike", "hot_loop"))
    assert minutes_of(browser, "base.since", "base.until") == pytest.approx((720, 1080), abs=6)
    assert browser.functions()[0] == "planted_spike" and "new" in spike and "noise" in steady
    assert "scaled ×0.07" in browser.text(".headline")


def test_a_filter_that_matches_nothing_offers_a_way_out(browser, day):
    browser.open(day.url)
    browser.press("spiker")
    assert browser.texts("#legend button") == ["spiker"]

    browser.type("f")
    wait_until(lambda: browser.run("return document.querySelector('datalist [value=service-0]')"), "suggestions")
    browser.type("absent", Keys.ENTER)
    wait_until(lambda: "No samples match" in browser.text("#trouble"), "the empty state")
    assert browser.texts(".chip") == ["comm: absent"]
    browser.press("Remove the filters")
    assert browser.functions()[0] == "hot_loop"


def test_zooming_the_timeline_and_choosing_its_span(browser, day):
    browser.open(day.url)
    drag_over_the_spike(browser)
    selected = minutes_of(browser, "from", "to")
    browser.press("Zoom in")
    assert minutes_of(browser, "since", "until") == selected

    browser.choose("#window", "last=3600")
    assert re.search(r"2026-12-24 2[23]:\d\d:\d\d – 23:59", browser.text(".summary"))


def test_a_gap_is_drawn_as_one_and_no_bar_is_a_false_dip(browser, folder):
    for start, duration in ("00:00:05", "10m"), ("00:50:01", "10m"):
        store = replay(folder / "store", "--start", f"2026-01-01T{start}Z", "--duration", duration, "--cpus", 2,
                       "--tick", "1m", "--stacks", 50)
    with Ui(store, "--all") as ui:
        browser.open(ui.url)
        browser.type("t", Keys.RIGHT, Keys.HOME)
        spoken = browser.run("""
            const timeline = document.getElementById("timeline"), said = new Set();
            for (let bar = 0; bar < 480; bar++) {
                said.add(timeline.querySelector("[aria-live]").textContent);
                timeline.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
            }
            return [...said].map(text => text.split(": ")[1]);""")
        shades = browser.run("""
            const canvas = document.querySelector("#timeline canvas");
            const { data } = canvas.getContext("2d").getImageData(canvas.width / 3, canvas.height / 3, 30, 1);
            return new Set(new Uint32Array(data.buffer)).size;""")

    assert [key for key, _ in groupby(text == "not sampling" for text in spoken)] == [False, True, False]
    assert spoken.count("not sampling") / len(spoken) == pytest.approx(2 / 3, abs=0.01)
    assert all(float(text) == pytest.approx(2, abs=0.02) for text in spoken if text != "not sampling")
    assert shades > 1, "the gap is not hatched"


def test_each_kind_of_code_has_the_colour_that_the_legend_gives(browser, record, folder):
    browser.open(record(*deploy(folder / "app")).export_to(folder / "page.html", "flamegraph").as_uri())
    assert browser.texts(".kinds > span") == ["Python", "native", "kernel"]

    def hue(swatch):
        colour = browser.find(swatch).value_of_css_property("background-color")
        return 360 * colorsys.rgb_to_hls(*map(int, re.findall(r"\d+", colour)[:3]))[0]

    python, native = (hue(f".kinds > :nth-child({place}) .swatch") for place in (1, 2))
    assert abs(python - native) > 60
    assert hue('td[title^="run (cart/jobs.py)"] .swatch') == pytest.approx(python, abs=14)
    assert hue('td[title^="Py_BytesMain"] .swatch') == pytest.approx(native, abs=14)


def test_parameters_that_the_page_does_not_know_reach_the_daemon(browser, day):
    browser.open(day.address("colour=blue"))
    assert "has no parameter 'colour'" in browser.text("#trouble")


def test_it_says_when_the_token_is_wrong_or_the_server_has_gone(browser, three_to_one):
    with Ui(three_to_one) as ui:
        browser.open(ui.url.replace(ui.token, "0" * 32))
        assert "needs its token" in browser.text("#trouble") and browser.functions() == []
        browser.open(ui.url)
    browser.press("Refresh")
    assert "still running?" in browser.text("#trouble")


def test_runs_are_compared_and_events_are_kept_apart(browser, compile_program, record):
    store = record(compile_program("three_to_one.c"), 200)
    store.record(compile_program("spinner.c"), 200, options=["-e", "cpu-clock", "-e", "task-clock"])
    with Ui(store) as ui:
        browser.open(ui.url)
        browser.choose("#event", "task-clock")
        assert "of task-clock" in browser.text(".summary") and "inlined" not in browser.functions()
        browser.choose("#event", "cpu-clock")
        browser.press("Compare")
        assert browser.state()["base.run"] == "1"
        assert "gone" in browser.text(".functions tr:has([title^=inlined])")


def test_the_heat_map_is_drawn_and_every_format_is_offered(browser, three_to_one):
    download = browser.download

    with Ui(three_to_one) as ui:
        browser.open(ui.url)
        browser.press("Heat map")
        wait_until(lambda: browser.run("return document.querySelector('#heatmap img').naturalWidth"), "the image")
        assert Path(browser.find("#heatmap-binary").get_attribute("value")).name == "three_to_one"

        browser.press("Download")
        wait_until(lambda: browser.run("return document.querySelector('#formats select').value"), "the binaries")
        assert Stacks.parse(download("folded", "folded").decode()) == three_to_one.folded()
        assert gzip.decompress(download("pprof", "pb.gz")) == gzip.decompress(three_to_one.export("pprof"))
        assert download("bolt", "fdata") == three_to_one.export("bolt", "--binary", "three_to_one")
        assert FlameGraph.from_page(download("flamegraph", "html")).costs
        browser.find("#formats input").send_keys(__file__)
        wait_until(lambda: "--turbo-json" in browser.text("#download-status.worse"), "the side file's refusal")


def test_the_export_zooms_and_shows_source_lines(browser, exported):
    row = row_of(exported, "heavy")
    assert browser.point(row, across=0.9)[0] == "light"
    assert browser.point(row, click=True)[1].endswith(f"three_to_one.c:{marked_line('three_to_one.c', 'heavy')}")
    wait_until(lambda: browser.point(row, across=0.9)[0] == "heavy", "the zoom")

    browser.driver.back()
    wait_until(lambda: browser.point(row, across=0.9)[0] == "light", "the zoom to be undone")


def test_the_export_searches_and_inverts(browser, exported):
    browser.type("/", "/^(heavy|inlined)$/")
    assert float(browser.text(".matched b")[:-1]) == pytest.approx(share_of(exported, "heavy"), abs=0.06)
    assert browser.functions() == ["inlined", "heavy"]

    browser.press("Inverted")
    assert [browser.point(row)[0] for row in (1, 2, 3)] == ["inlined", "heavy", "main"]
    assert browser.run("return performance.getEntriesByType('resource').length") == 0


def test_the_theme_changes_the_canvas_too(browser, exported):
    def brightness():
        return browser.run("return arguments[0].getContext('2d').getImageData(300, 5, 1, 1).data[0]",
                           browser.find("canvas"))

    browser.press("Dark")
    dark = brightness()
    browser.press("Light")
    assert dark < 100 < 180 < brightness()


def test_hostile_names_are_shown_as_text(browser, compile_program, record, folder):
    process = '<img src=[x]\\">'
    store = record(compile_program("markup_names.c", "-g0", name=process), 200, "<img src=x>")

    def check():
        assert browser.functions()[0] == MARKUP_FUNCTION
        assert browser.point(2)[0] == MARKUP_THREAD
        assert browser.text("#title").endswith("<img src=x>") and "<img src=x>" in browser.driver.title
        browser.press(MARKUP_FUNCTION)
        assert float(browser.text(".matched b")[:-1]) > 90
        assert browser.run("return [window.taken, document.images.length]") == [None, 0]

    browser.open(store.export_to(folder / "page.html", "flamegraph").as_uri())
    check()
    with Ui(store) as ui:
        browser.open(ui.url)
        browser.press(process)
        check()


@pytest.mark.parametrize("program, arguments, event, quantity, summary", [
    ("heap/leak.c", [], "heap", "Heap in use", r"((8|9|10)\d\d MiB|1\.[01]\d GiB) still allocated"),
    ("/bin/sleep", [0.5], "off-cpu", "Threads waiting", r"\d m?s of off-cpu"),
], ids=["heap", "off-cpu"])
def test_heap_and_off_cpu_have_their_own_units(browser, compile_program, record, program, arguments, event, quantity,
                                               summary):
    if event == "off-cpu":
        require_root("to load BPF")
    program = compile_program(program) if program.endswith(".c") else program
    with Ui(record(program, *arguments, options=[f"--{event}"])) as ui:
        browser.open(ui.url)
        browser.choose("#event", event)
        assert browser.text("#quantity") == quantity and re.search(summary, browser.text(".summary"))
