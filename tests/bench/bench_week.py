"""Queries of a week, beside the release, which writes the samples. Today's daemon then upgrades a copy and sums it up.
"""

import hashlib
import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from bench_cost import run_on_every_cpu
from measure import REPLAYED_WEEK, MeteredDaemon, Row, in_turns, metered_daemon, release_build, sum_up, usage_of

from harness import BUILD, Store, public_folder, run, wait_until
from harness.browser import Browser
from harness.replay import sealed
from harness.ui import Ui
from harness.workloads import gxx

COMPILE_SEGMENTS = 16


class Rivals:
    """The release's store, and today's copy of it."""

    def __init__(self, folder: Path, released: Path):
        self.stores = {BUILD: shutil.copytree(released, folder / "ours/store"), release_build(): released}
        times = Store(released).status()["store"]
        self.start, self.end = (datetime.fromisoformat(times[key]).timestamp() for key in ("oldest", "newest"))
        sum_up(self.stores[BUILD])

    def span(self, since: float = 0, until: float = 1) -> list[str]:
        """In parts of the whole."""
        first, last = (self.start - 1 + part * (self.end - self.start + 2) for part in (since, until))
        return ["--since", f"@{first:.0f}", "--until", f"@{last:.0f}"]

    def command(self, build: Path, *words: object) -> list[object]:
        return [build / "perfconvctl", "--store", self.stores[build], *words]

    def row(self, work: str, must: float | None, goal: float | None, *words: object) -> Row:
        """CPU time, of the client and its private daemon."""
        def cpu(build: Path) -> float:
            return usage_of(*self.command(build, *words)).cpu

        ours, theirs = in_turns(2, min, lambda: cpu(BUILD), lambda: cpu(release_build()))
        return faster(work, ours, theirs, must, goal)

    def assert_same_stacks(self, span: list[str]) -> None:
        digests = set()
        for build in self.stores:
            command = [str(word) for word in self.command(build, "export", "--format", "folded", *span)]
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as export:
                assert export.stdout
                digests.add(hashlib.file_digest(export.stdout, "sha1").digest())  # type: ignore[arg-type]
        assert len(digests) == 1, "the stacks differ from the release's"

    def bytes_row(self, work: str) -> Row:
        stored = [Store(store).status() for store in self.stores.values()]
        ours, theirs = (status["store"]["bytes"] / status["samples"]["stored"] for status in stored)
        return Row(f"stored bytes a sample, sums included: {work}", ours, peers=f"the release {theirs:.1f}")


def faster(work: str, ours: float, theirs: float, must: float | None, goal: float | None) -> Row:
    return Row(f"{work}, times faster", theirs / ours, must, goal, f"s: {ours:.2f}; the release {theirs:.2f}",
               more_is_better=True)


def timeline_row(rivals: Rivals) -> Row:
    def cpu(build: Path) -> float:
        with MeteredDaemon(rivals.stores[build].parent, "--no-collect", build=build) as daemon:
            before = daemon.cpu()
            run("curl", "--fail", "--unix-socket", daemon.socket,
                "http://perfconvd/v1/timeline?all&buckets=480&comm=service-1")
            return float(daemon.cpu() - before)

    ours, theirs = in_turns(2, min, lambda: cpu(BUILD), lambda: cpu(release_build()))
    return faster("the timeline of one process name", ours, theirs, 10, 50)


def page_row(rivals: Rivals, folder: Path) -> Row:
    """By the page's own clock, from the start of loading."""
    watch = """new MutationObserver(() => {
        if (document.querySelector(".flame canvas")) window.firstGraph ??= performance.now();
        if (window.firstGraph && !document.querySelector("[aria-busy=true]")) window.wholeGraph ??= performance.now();
    }).observe(document, { subtree: true, childList: true, attributes: true });"""
    with Ui(Store(rivals.stores[BUILD])) as ui, Browser(folder) as browser:
        browser.driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": watch})
        times = []
        for _ in range(3):
            browser.driver.get("about:blank")
            browser.driver.get(ui.address("all=true"))
            time.sleep(3)  # asking the page would slow it down
            wait_until(lambda: browser.run("return window.wholeGraph"), "the graph")
            times.append(browser.run("return [firstGraph / 1000, wholeGraph / 1000]"))
    first, whole = min(times)
    return Row("the page's first flame graph, s", first, 1, 0.3, f"the whole one follows at {whole:.1f} s")


def week_rows(folder: Path) -> Iterator[Row]:
    usage_of(release_build() / "tests/tools/replay", "--store", folder / "store", *REPLAYED_WEEK)
    rivals = Rivals(folder, folder / "store")
    week, cut = rivals.span(), rivals.span(0.002)
    rivals.assert_same_stacks(cut)
    yield rivals.row("`top` of the week", 20, 100, "top", *week)
    yield rivals.row("the same from within its first segment", 20, 100, "top", *cut)
    yield rivals.row("`diff` of its halves", 20, 100, "diff", *rivals.span(0.5),
                     "--base", " ".join(rivals.span(0, 0.5)))
    for option in "--comm service-1", "--unit service-1", "--label host=replayed":
        yield rivals.row(f"`top {option}`", 10, 50, "top", *week, *option.split())
    yield timeline_row(rivals)
    yield page_row(rivals, folder)
    for name, must, goal in ("flamegraph", 5, 15), ("folded", 5, 15), ("pprof", 3, 10):
        yield rivals.row(f"{name} of the week", must, goal, "export", "--format", name, *week)
        yield rivals.row(f"{name} from within its first segment", None, None, "export", "--format", name, *cut)
    yield rivals.bytes_row("the week")


def compile_rows(folder: Path) -> Iterator[Row]:
    with metered_daemon("--frequency", 9999, build=release_build()) as (daemon, cgroup):
        for _ in range(COMPILE_SEGMENTS):
            run_on_every_cpu(cgroup, gxx, 1)
            daemon.reload()
        daemon.stop()
        rivals = Rivals(folder, shutil.copytree(daemon.store, folder / "store"))
    samples = json.loads(run(*rivals.command(BUILD, "status", "--json")).stdout)["samples"]["stored"]
    name = f"{samples:,} samples of g++ in {len(sealed(folder / 'store'))} segments"
    rivals.assert_same_stacks(rivals.span())
    yield rivals.row(f"`top` of {name}", None, None, "top", *rivals.span())
    for format_name in "flamegraph", "folded", "pprof":
        yield rivals.row(f"{format_name} of those", None, None, "export", "--format", format_name, *rivals.span())
    yield rivals.bytes_row("those")


def measure() -> Iterator[Row]:
    for rows in week_rows, compile_rows:
        with public_folder() as folder:
            yield from rows(folder)
