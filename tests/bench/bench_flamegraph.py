"""Zooms flame graphs of 1,000 and of 100,000 stacks in Chromium, without a GPU, and times the frames.

CPU is that of the page's main thread, which other work on the machine hardly changes. A display at 60 Hz
leaves 16.7 ms for a frame.
"""

import statistics
from collections.abc import Iterator
from pathlib import Path

from measure import REPLAY, print_table

from harness import Store, public_folder, run
from harness.browser import Browser

ZOOMS = 6

# Clicks a box and the root in turn, and gives the time from each frame to the next. The page's clock advances
# as at 60 Hz, so that a zoom has the same frames on a busy machine.
ZOOM = """
const [zooms, done] = arguments, canvas = document.querySelector(".flame canvas"), intervals = [];
const frame = () => new Promise(requestAnimationFrame), { x, y, width } = canvas.getBoundingClientRect();
let clock = 0;
performance.now = () => clock;
(async () => {
    for (let i = 0; i < zooms; i++) {
        let last = await frame();
        canvas.dispatchEvent(new MouseEvent("click",
            { clientX: x + width * (0.02 + 0.6 * i / zooms), clientY: y + (i % 2 ? 10 : 30) }));
        for (const end = clock + 180; clock < end;) {
            clock += 1000 / 60;
            const now = await frame();
            intervals.push(now - last);
            last = now;
        }
    }
    done(intervals);
})();
"""


def main_thread_seconds(browser: Browser) -> float:
    metrics = browser.driver.execute_cdp_cmd("Performance.getMetrics", {})["metrics"]
    return next(float(metric["value"]) for metric in metrics if metric["name"] == "TaskDuration")


def rows_of(folder: Path, stacks: int) -> Iterator[list[str]]:
    store = Store(folder / f"{stacks}.store")
    run(REPLAY, "--store", store.path, "--samples", 4 * stacks, "--stacks", stacks // 4, "--tick", "10s")
    page = store.export_to(folder / f"{stacks}.html", "flamegraph")
    distinct = store.export("folded").count(b"\n")
    with Browser(folder) as browser:
        browser.driver.set_script_timeout(300)
        browser.driver.execute_cdp_cmd("Performance.enable", {"timeDomain": "threadTicks"})
        for view, fragment in (("top down", ""), ("inverted", "#inverted=1")):
            browser.open(page.as_uri() + fragment)
            opening = main_thread_seconds(browser)
            intervals = browser.driver.execute_async_script(ZOOM, ZOOMS)
            assert "zoom" not in browser.driver.current_url and browser.run("return history.length") > ZOOMS
            frame = 1000 * (main_thread_seconds(browser) - opening) / len(intervals)
            yield [f"{distinct:,}", view, f"{page.stat().st_size / 1e6:.1f} MB", f"{opening:.2f} s", f"{frame:.1f} ms",
                   f"{statistics.median(intervals):.1f} ms", f"{statistics.quantiles(intervals, n=20)[-1]:.1f} ms"]


def measure() -> None:
    with public_folder() as folder:
        print_table(["Stacks", "View", "Page", "CPU to open", "CPU a frame", "Frame time, median", "95th percentile"],
                    (row for stacks in (1000, 100000) for row in rows_of(folder, stacks)))
