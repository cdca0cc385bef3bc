"""Tests that run an earlier release beside today's build. Those that need a fleet have a real ClickHouse."""

import pytest

from harness.clickhouse import Server
from harness.hosts import Hosts


@pytest.fixture
def hosts(folder, cleanup):
    return Hosts(folder, cleanup)


@pytest.fixture
def server(folder, cleanup):
    """One server, without tables."""
    return cleanup.enter_context(Server(folder / "server")).start()
