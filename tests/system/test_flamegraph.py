"""The flamegraph format's data and page. tests/readers/test_browser.py opens it in a browser."""

import json
import re
from html.parser import HTMLParser

import pytest

from harness import marked_line
from harness.ui import MARKUP_FUNCTION, MARKUP_THREAD, FlameGraph


@pytest.fixture(scope="module")
def store(compile_program, record):
    return record(compile_program("three_to_one.c"), 300)


def test_it_holds_the_stacks_of_the_folded_format(store):
    graph = FlameGraph.from_page(store.export("flamegraph"))
    [event] = store.list("events")
    period = event["weight"] / event["samples"]
    # The samples before exec are of another process, under the same thread name.
    expected = {stack: count for stack, count in store.folded().items() if "main" in stack}

    assert {stack: round(cost / period) for stack, cost in (+graph.costs).items() if "main" in stack} == expected
    assert sum(graph.costs.values()) == event["weight"]
    assert graph.data["selection"]["samples"] == event["samples"]


def test_a_box_has_the_line_that_cost_most(store):
    graph = FlameGraph.from_page(store.export("flamegraph"))
    [(file, line)] = [place for stack, place in graph.lines.items() if stack[-2:] == ("heavy", "inlined")]

    assert file.endswith("three_to_one.c") and line == marked_line("three_to_one.c", "inlined")


def test_the_page_fetches_nothing_and_is_always_the_same(store):
    page = store.export("flamegraph")

    assert page == store.export("flamegraph")
    assert b"default-src 'none'" in page
    assert not re.search(rb"https?://|\b(src|href)=|^import |url\(", page, re.MULTILINE)


def test_names_cannot_become_markup(compile_program, record):
    page = record(compile_program("markup_names.c", "-g0"), 100, "</title></script><!--").export("flamegraph")
    tags = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append(tag)
    parser.feed(page.decode())
    graph = FlameGraph.from_page(page)
    [(stack, _)] = graph.costs.most_common(1)

    assert tags.count("script") == 2 and "img" not in tags and b"\033" not in page and b"<!--" not in page
    assert MARKUP_THREAD in stack and MARKUP_FUNCTION in stack
    assert graph.data["selection"]["title"].endswith("</title></script><!--")


def test_a_differential_one_matches_renamed_programs_and_scales_as_diff_does(compile_program, record):
    store = record(compile_program("three_to_one.c"), 200)
    store.record(compile_program("three_to_one.c", name="renamed"), 400)
    comparison = ("diff", "--base", "--run 1", "--run", 2)
    graph = FlameGraph.from_page(store.ctl(*comparison, "--format", "flamegraph", text=False).stdout)
    table = json.loads(store.ctl(*comparison, "--json").stdout)
    [(hottest, _)] = graph.costs.most_common(1)

    assert graph.base_costs.most_common(1)[0][0] == hottest and hottest[-2:] == ("heavy", "inlined")
    assert graph.data["base"]["scale"] == pytest.approx(table["scale"]) and 1.5 < table["scale"] < 2.5
    assert sum(graph.base_costs.values()) == store.list("events", "--run", 1)[0]["weight"]
