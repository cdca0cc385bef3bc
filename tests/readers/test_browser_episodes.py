"""The marks of episodes on the page's timeline."""

import pytest

from harness import public_folder, wait_until
from harness.browser import Keys
from harness.stories import Story, plot
from harness.ui import Ui


@pytest.fixture(scope="module")
def page():
    with public_folder() as folder:
        story = Story(folder / "store", plot("new", 0.4, size=0.3, deploys=True), plot("job", 0.7, 0.71, 2))
        with Ui(story, "--all") as ui:
            yield story, ui


def open_with_marks(browser, ui):
    browser.open(ui.url)
    wait_until(lambda: len(browser.texts(".marks button")) == 2, "the marks")


def parts_of(story, browser, *keys):
    return [(float(browser.state()[key][1:]) - story.time(0)) / story.plan["seconds"] for key in keys]


def test_a_click_on_a_step_sets_the_range_the_base_and_the_filter(browser, page):
    story, ui = page
    open_with_marks(browser, ui)
    mark, plot_area = browser.find(".marks .code"), browser.find(".plot").rect
    assert (mark.rect["x"] - plot_area["x"]) / plot_area["width"] == pytest.approx(0.4, abs=0.01)

    browser.run("arguments[0].focus()", mark)
    assert browser.text("#tooltip").startswith("Step in svc0: +0.") and "> planted_0" in browser.text("#tooltip")
    browser.type(Keys.ENTER)
    ranges = parts_of(story, browser, "base.since", "base.until", "from", "to")
    assert ranges == pytest.approx([0, 0.4, 0.4, 1], abs=0.01)
    assert (browser.state()["comm"], browser.state()["unit"]) == ("svc0", "svc0.service")
    assert "planted_0" in browser.functions()[:2]
    assert "Coincides: svc0 restarted at 2026-01-05 02:24" in wait_until(lambda: browser.text("#episode"))


def test_a_spike_within_a_step_can_be_clicked(browser, page):
    story, ui = page
    open_with_marks(browser, ui)
    browser.find(".marks .new").click()
    browser.settle()
    assert parts_of(story, browser, "from", "to") == pytest.approx([0.7, 0.71], abs=0.001)
    assert browser.state()["comm"] == "job2" and "base.since" not in browser.state()
    assert "planted_1" in browser.functions()[:2]
