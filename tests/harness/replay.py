"""Stores filled by tests/tools/replay from a made-up host, and a look inside their files."""

import contextlib
import json
import sqlite3

from .commands import BUILD, run
from .store import Store


def replay(path, *options):
    """Adds to a store. The result's `report` says what was delivered; see tests/tools/replay.c."""
    store = Store(path)
    store.report = json.loads(run(BUILD / "tests/tools/replay", "--store", path, *options, timeout=600).stdout)
    assert store.report["lost"] == 0
    return store


def sql(path, statement, mode="rw"):
    """Runs one statement on a segment file, and gives its rows."""
    with contextlib.closing(sqlite3.connect(f"file:{path}?mode={mode}", uri=True)) as database, database:
        return database.execute(statement).fetchall()


def sealed(folder):
    """The sealed segments of a store, oldest first."""
    return sorted(folder.glob("[0-9]*.db"))


def forget_names(folder):
    """Leaves the open segment of a killed daemon as if the kill had come before any address was given its name."""
    [segment] = folder.glob("*.open")
    sql(segment, "DELETE FROM blocks WHERE kind = 3")  # BLOCK_LINES


def label_threads_in_turn(store, *label_sets):
    """Gives the first thread of each sealed segment the first dict of labels, the second the next, and so on."""
    for segment in sealed(store.path):
        sql(segment, "DELETE FROM label_sets")
        sql(segment, "INSERT INTO label_sets VALUES " + ", ".join(
            f"({number}, '{name}', '{value}')" for number, labels in enumerate(label_sets, 1)
            for name, value in labels.items()))
        sql(segment, f"UPDATE threads SET label_set = (id - 1) % {len(label_sets)} + 1")
