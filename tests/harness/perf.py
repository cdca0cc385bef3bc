"""Recordings: real ones from perf with perf's own account of them, and made-up ones in pipe mode."""

import json
import os
import re
import struct
from collections import Counter

from .commands import perfconvctl, run
from .folded import Stacks
from .requirements import require, require_sampling


class Perf:
    """Runs perf and perfconvctl with a home, and so a ~/.debug, and a TMPDIR of their own."""

    def __init__(self, folder):
        self.folder = folder
        self.scratch = folder / "scratch"
        self.scratch.mkdir()
        self.environment = {**os.environ, "HOME": str(folder), "TMPDIR": str(self.scratch)}

    def run(self, *arguments, **settings):
        return run(require("perf"), *arguments, env=self.environment, **settings)

    def ctl(self, *arguments, **settings):
        return perfconvctl(*arguments, env=self.environment, **settings)

    def record(self, name, options, *command, pipe=False):
        require_sampling()
        path = self.folder / name
        result = self.run("record", "--no-bpf-event", *options.split(), "-o", "-" if pipe else path, "--", *command,
                          text=False)
        if pipe:
            path.write_bytes(result.stdout)
        return path

    def script(self, path, *options):
        return self.run("script", "-i", path, *options).stdout

    def totals(self, path):
        """Maps each event, without modifiers, to its samples and the sum of their periods."""
        totals = {}
        for period, event in re.findall(r"(\d+) +(\S+): *$", self.script(path, "-F", "period,event"), re.M):
            samples, weight = totals.get(bare(event), (0, 0))
            totals[bare(event)] = (samples + 1, weight + int(period))
        return totals

    def leaves(self, path, names):
        """How many samples perf finds in each of these functions."""
        found = Counter(line.split()[-1] for line in self.script(path, "-G", "-F", "ip,sym").splitlines())
        return {name: found[name] for name in names}

    def folded(self, path, *options, **settings):
        return Stacks.parse(self.ctl("convert", path, "--format", "folded", *options, **settings).stdout)

    def imported_events(self, path):
        store = self.folder / "events.store"
        self.ctl("--store", store, "import", path)
        return json.loads(self.ctl("--store", store, "list", "events", "--json").stdout)

    def imported_totals(self, path):
        return {bare(event["name"]): (event["samples"], event["weight"]) for event in self.imported_events(path)}


def bare(event):
    return re.sub(r":[ukhHSp]+$", "", event)


KERNEL, USER = 1, 2
USER_CONTEXT = 2**64 - 512
ROUND = struct.pack("<IHH", 68, 0, 8)


def record(kind, body, misc=USER):
    body += bytes(-len(body) % 8)
    return struct.pack("<IHH", kind, misc, 8 + len(body)) + body


def start():
    """One event, cpu-clock, whose samples have an address, a thread, a time and a call chain."""
    attributes = struct.pack("<IIQQQQQ", 1, 64, 0, 1000, 0b100111, 0, 1 << 18).ljust(64, b"\0")
    return b"PERFILE2" + struct.pack("<Q", 16) + record(64, attributes)


def side_band(kind, body, text, pid, time, misc=USER):
    text = text.encode() + bytes(8 - len(text) % 8)
    return record(kind, struct.pack("<II", pid, pid) + body + text + struct.pack("<IIQ", pid, pid, time), misc)


def comm(name, pid=7, time=0):
    return side_band(3, b"", name, pid, time)


def mmap(path, address, size=0x10000, offset=0, pid=7, time=0, misc=USER):
    return side_band(1, struct.pack("<QQQ", address, size, offset), path, pid, time, misc)


def sample(time, *chain, pid=7, misc=USER):
    return record(9, struct.pack(f"<QIIQQ{len(chain)}Q", chain[0], pid, pid, time, len(chain), *chain), misc)
