"""Tests against real ClickHouse servers. Each daemon is a host of its own, with its own store."""

import contextlib

import pytest

from harness import Daemon, Store, public_folder, start_program
from harness.clickhouse import start_cluster
from harness.hosts import Hosts


@pytest.fixture
def shards(folder, cleanup):
    return start_cluster(folder, cleanup)


@pytest.fixture(scope="session")
def sealed_store(compile_program):
    """What a daemon leaves after sampling three_to_one for more than a second."""
    with public_folder() as folder:
        with start_program(compile_program("three_to_one.c"), 1100, "wait") as program:
            with Daemon(folder, "--pid", program.pid, "--frequency", 499, "--label", "host=sealed"):
                program.finish()
        yield Store(folder / "store")


@pytest.fixture(scope="module")
def shared_cluster():
    """Two shards and a maker of hosts, for the tests of one file to read."""
    with public_folder() as folder, contextlib.ExitStack() as stack:
        yield start_cluster(folder, stack), Hosts(folder, stack)
