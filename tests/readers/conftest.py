"""Tests against readers that are too large or slow for `make test`."""

import pytest


@pytest.fixture(scope="session")
def three_to_one(compile_program, record):
    """A store with one run of that program."""
    return record(compile_program("three_to_one.c"), 1000)
