"""The interpreters to test, and their stacks with kinds, files and lines.

They are Debian's, and those in the folders that PERFCONV_INTERPRETERS lists, each named as python-3.12 is."""

import os
import re
import sqlite3
import tempfile
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from .programs import PROGRAMS
from .requirements import require, require_root

SCRIPTS = PROGRAMS / "interpreters"
SUFFIXES = {"python": "py", "ruby": "rb", "php": "php", "js": "js"}
LOOPS = {"_PyEval_EvalFrameDefault", "vm_exec_core", "execute_ex"}
OPTIONS = ["--backend", "bpf", "--frequency", "999"]


class Interpreter(NamedTuple):
    kind: str
    version: str
    path: Path

    @property
    def release(self):
        return tuple(int(number) for number in re.findall(r"\d+", self.version))

    @property
    def is_debians(self):
        return self.path.is_relative_to("/usr")

    def __str__(self):
        return f"{'debian-' if self.is_debians else ''}{self.kind}-{self.version}"

    def script(self, name):
        return SCRIPTS / f"{name}.{SUFFIXES[self.kind]}"

    def command(self, name, *arguments, flags=()):
        require_root("to load BPF programs")
        return [require(str(self.path)), *flags, self.script(name), *arguments]

    def line(self, mark, name="shop"):
        """The number of the one line of a script that ends in `mark: MARK`."""
        lines = self.script(name).read_text().splitlines()
        [number] = [number for number, line in enumerate(lines, 1) if line.endswith(f" mark: {mark}")]
        return number


def debians(kind, command):
    """Its version is in the name that the command links to, such as python3.11."""
    path = Path("/usr/bin", command).resolve()
    return Interpreter(kind, path.name.removeprefix(kind) or "0", path)


PYTHON = debians("python", "python3")
RUBY = debians("ruby", "ruby")
PHP = debians("php", "php")


def interpreters(*kinds):
    found = [PYTHON, RUBY, PHP]
    for folder in map(Path, os.environ.get("PERFCONV_INTERPRETERS", "").split()):
        kind, version = folder.name.split("-")
        found.append(Interpreter(kind, version, folder / "bin" / kind))
    return [interpreter for interpreter in found if not kinds or interpreter.kind in kinds]


class Frame(NamedTuple):
    name: str
    file: str
    line: int
    binary: str

    @property
    def is_interpreted(self):
        return self.binary in ("[python]", "[ruby]", "[php]", "[js]")


class Sample(NamedTuple):
    tid: int
    weight: int
    frames: tuple  # outermost first
    time: int  # a wait ends then

    @property
    def is_whole(self):
        return self.frames[0].name != "[truncated]"

    @property
    def calls(self):
        return [frame for frame in self.frames if frame.is_interpreted]

    def has(self, name):
        return any(frame.name == name for frame in self.calls)


def samples_of(source, *selection):
    """In order of time."""
    with tempfile.TemporaryDirectory() as folder:
        path = source.export_to(Path(folder) / "export.db", "sqlite", *selection)
        with closing(sqlite3.connect(path)) as database:
            database.text_factory = lambda data: data.decode(errors="replace")
            stacks = {None: ()}
            for number, caller, *frame in database.execute(
                    "SELECT frames.id, caller, functions.name, frames.file, frames.line, ifnull(binaries.name, '') "
                    "FROM frames JOIN functions ON functions.id = function JOIN binaries ON binaries.id = binary "
                    "ORDER BY frames.id"):
                stacks[number] = (*stacks[caller], Frame(*frame))
            return [Sample(tid, weight, stacks[frame], time) for tid, weight, frame, time in database.execute(
                "SELECT tid, weight, frame, time FROM samples JOIN threads ON threads.id = thread ORDER BY time")]


def while_in(samples, name):
    """All samples of a thread from its first in a function to its last, whatever they show."""
    inside = [index for index, sample in enumerate(samples) if sample.has(name)]
    assert inside, f"no sample has {name}; the last is {samples[-1]}"
    return [sample for sample in samples[inside[0]:inside[-1] + 1] if sample.tid == samples[inside[0]].tid]


def assert_waits_have_their_lines(interpreter, spawn, start_daemon):
    """The scene `sleep` waits 50 ms in nap, and 150 in doze."""
    program = spawn(*interpreter.command("shop", "sleep", 0, "wait"))
    daemon = start_daemon(*OPTIONS, "--off-cpu", "--pid", program.pid)
    daemon.status()
    program.finish()

    waited = Counter()
    for sample in samples_of(daemon, "--event", "off-cpu"):
        for frame in sample.calls:
            waited[frame.name, frame.line] += sample.weight * sample.is_whole
    assert waited["nap", interpreter.line("nap")] >= 45e6 and waited["doze", interpreter.line("doze")] >= 140e6, waited
