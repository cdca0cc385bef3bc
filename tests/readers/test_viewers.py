"""The graphical viewers, on a virtual screen."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import require, run, wait_until


@pytest.fixture
def screen(spawn, folder):
    """The environment of a program on a private X server."""
    server = spawn(require("Xvfb", "xdotool"), "-displayfd", 1, "-nolisten", "tcp", "-noreset",
                   stderr=subprocess.DEVNULL)
    display = server.stdout.readline().decode().strip()
    yield {"PATH": os.environ["PATH"], "DISPLAY": f":{display}", "HOME": str(folder), "XDG_RUNTIME_DIR": str(folder),
           "DBUS_SESSION_BUS_ADDRESS": "disabled:", "NO_AT_BRIDGE": "1"}
    server.terminate()  # lets it remove its socket
    server.wait()


def has_window(screen, title):
    return run("xdotool", "search", "--name", title, env=screen, check=False).returncode == 0


def idle_ticks(process):
    """The CPU time of each thread if all of them sleep, else None."""
    try:
        paths = Path(f"/proc/{process.pid}/task").glob("*/stat")
        stats = [path.read_text().rsplit(")", 1)[1].split() for path in paths]
    except OSError:  # a thread has just ended
        return None
    return [stat[11:13] for stat in stats] if all(stat[0] == "S" for stat in stats) else None


def settle(viewer, screen, title):
    """Waits until the viewer has died, or has its window and nothing left to do."""
    history = []

    def is_done():
        if viewer.poll() is not None:
            return True
        history.append(has_window(screen, title) and idle_ticks(viewer))
        return history[-1] and history[-5:] == [history[-1]] * 5

    wait_until(is_done, "the viewer to load its file")


def test_heaptrack_gui_loads_an_export(three_to_one, folder, screen, spawn):
    export = three_to_one.export_to(folder / "cpu.heaptrack.zst", "heaptrack")
    viewer = spawn(require("heaptrack_gui"), export, env=screen)
    settle(viewer, screen, export.name)
    assert viewer.poll() is None


def test_heaptrack_gui_dies_of_kinds_out_of_order(three_to_one, folder, screen, spawn):
    """Shows that the test above can fail."""
    lines = three_to_one.export("heaptrack").decode().splitlines(keepends=True)
    definitions = [line for line in lines if not re.match(r"[-+c] ", line)]
    kinds = sum(line.startswith("a ") for line in lines)
    export = folder / "disordered.heaptrack"
    export.write_text("".join(definitions) + "".join(f"+ {kind:x}\n" for kind in reversed(range(kinds))))
    viewer = spawn(require("heaptrack_gui"), export, env=screen, cwd=folder)
    settle(viewer, screen, export.name)
    assert viewer.poll() is not None


def test_threadscope_loads_an_export(three_to_one, folder, screen, spawn):
    export = three_to_one.export_to(folder / "cpu.eventlog", "eventlog")
    viewer = spawn(require("threadscope"), export, env=screen)
    settle(viewer, screen, "cpu.eventlog - ThreadScope")  # it takes this title once the file has loaded
    assert viewer.poll() is None
