"""Tests against readers that are too large or slow for `make test`."""

import pytest

from harness import BUILD, Store, public_folder, run
from harness.browser import Browser
from harness.ui import MIDNIGHT, SPIKE, Ui


@pytest.fixture(scope="session")
def three_to_one(compile_program, record):
    """A store with one run of that program."""
    return record(compile_program("three_to_one.c"), 1000)


@pytest.fixture(scope="session")
def chromium():
    with public_folder() as downloads, Browser(downloads) as started:
        yield started


@pytest.fixture
def browser(chromium):
    yield chromium
    assert chromium.errors() == []


@pytest.fixture(scope="session")
def day():
    """Serves a replayed day, in which planted_spike doubles the load for a while."""
    with public_folder() as folder:
        run(BUILD / "tests/tools/replay", "--store", folder / "day", "--start", f"@{MIDNIGHT}", "--duration", "24h",
            "--samples", 100000, "--tick", "30m", "--churn", "10m", "--stacks", 100, "--depth", 8,
            "--spike-at", f"{SPIKE[0]}m", "--spike-for", f"{SPIKE[1] - SPIKE[0]}m")
        with Ui(Store(folder / "day"), "--all") as ui:
            yield ui
