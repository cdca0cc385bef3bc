"""Segments copied from several hosts into one folder are one store."""

import shutil

from harness import Daemon, Store


def test_segments_of_several_hosts_open_as_one_store(folder, spawn, compile_program):
    together = Store(folder / "together")
    together.path.mkdir()
    alone = {}
    for host, milliseconds in [("north", 300), ("south", 100)]:
        (folder / host).mkdir()
        program = spawn(compile_program("three_to_one.c"), milliseconds, "wait")
        with Daemon(folder / host, "--pid", program.pid, "--frequency", 999, "--label", f"host={host}") as daemon:
            program.finish()
        alone[host] = Store(daemon.store).folded()
        for segment in daemon.store.glob("*.db"):
            shutil.copy(segment, together.path)

    assert together.folded() == alone["north"] + alone["south"]
    assert together.folded("--label", "host=south") == alone["south"]
    assert [(row["name"], row["samples"]) for row in together.list("hosts")] == \
        [(host, stacks.total()) for host, stacks in alone.items()]
