"""Stores of random segments with all that a sum must get right, written straight from schema/segment.sql."""

import contextlib
import sqlite3
from collections import Counter

from .commands import ROOT

SECOND = 10 ** 9
SEGMENT_SECONDS = 1200
PERIOD = 20408163
EVENTS = [("cpu-clock", 0, 1), ("cycles", 0, 0), ("off-cpu", 2, 1), ("heap", 3, 2)]
NATIVE_NAMES = ["main", "parse", "parse.cold", "parse [clone .isra.0]", "walk", "walk.part.0", "hash", "emit"]
PYTHON = 2


def varint(value):
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def frame_of(data):
    """A zstd frame that holds the bytes as they are."""
    pieces = [data[start:start + 100000] for start in range(0, len(data), 100000)]
    return b"\x28\xb5\x2f\xfd\xa0" + len(data).to_bytes(4, "little") + b"".join(
        (len(piece) << 3 | (index == len(pieces) - 1)).to_bytes(3, "little") + piece
        for index, piece in enumerate(pieces))


class Table(dict):
    """Numbers its rows from 1."""

    def add(self, row):
        return self.setdefault(row, len(self) + 1)


class History:
    """A host with a few services, one of which is rebuilt and moved to another folder half way.
    `unnamed` is a binary with a build ID, as (path, build ID, addresses), whose frames have no names."""

    def __init__(self, generator, start, unnamed):
        self.random, self.start, self.unnamed = generator, start, unnamed
        self.stacks = {name: [self._make_stack(name) for _ in range(40)] for name in ("web", "batch", "job")}
        self.cpu_samples = Counter()  # of the daemon, by the name of the process

    def _make_stack(self, process):
        kinds = ["native", "native", "inlined", "stripped", "library", "later"] + ["script"] * 3 * (process == "web")
        frames = [(self.random.choice(kinds), self.random.randrange(8), self.random.randrange(2))
                  for _ in range(self.random.randint(1, 9))]
        return frames + [("kernel", self.random.randrange(3), 0)] * self.random.randrange(2)

    def _describe(self, frame, release):
        """Its binary, its address, and its (function, line) from the innermost."""
        kind, number, place = frame
        app = ("/srv/app", f"{release:02x}" * 20, 1, 1, 0)
        address, name = 4096 * (number + 1) + 16 * place, NATIVE_NAMES[number]
        function = (name, "app.c", 10 * number, 4096 * (number + 1), 0)
        if kind == "script":
            script = (["run", "load"][number % 2], f"/srv/{release}/{'ab'[number // 4]}.py", 1, 0, PYTHON)
            return ("[python]", "", 0, 0, 0), address, [(script, place + 1)]
        if kind == "inlined":
            return app, address + 8, [((NATIVE_NAMES[-number], "app.h", 3, 0, 0), 5), (function, place + 1)]
        if kind == "kernel":
            return ("[kernel]", "", 1, 4, 1), address, [((["schedule", "vfs_read", "hash"][number], "", 0, 0, 0), 0)]
        if kind == "later":
            path, build_id, addresses = self.unnamed
            return (path, build_id, 1, 1, 0), addresses[number % len(addresses)], []
        if kind == "library":
            return (f"/lib/lib{number % 2}-{release}.so", f"{number % 2}{release}" * 20, 1, 1, 0), address, []
        return (app, address + 4, [(("", "", 0, 4096 * (number + 1), 0), 0)]) if kind == "stripped" else (
            app, address, [(function, 10 * number + place)])

    def _make_samples(self, sequence, count, release, has_heap):
        first, length = sequence * SEGMENT_SECONDS * SECOND, SEGMENT_SECONDS * SECOND
        for time in sorted(self.random.randrange(first, first + length) for _ in range(count)):
            process = self.random.choice(["web", "web", "batch", "job"][:2 + 2 * (sequence % 5 > 0)])
            pid = {"web": 100 + release, "batch": 200, "job": 1000 + time // (300 * SECOND)}[process]
            worker = self.random.randrange(3) * (process == "web")
            labels = (("cgroup", f"/system.slice/{process}.service"), ("unit", f"{process}.service"),
                      *[("version", str(release))] * (process == "web"))
            event = self.random.choice([1, 1, 1, 2, 3, 4][:5 + has_heap])
            weight = [PERIOD, self.random.randint(1, 10 ** 6),
                      min(self.random.randint(1, 100 * SECOND), time - first + 1), 4096][event - 1]
            stack = self.stacks[process][min(self.random.randrange(40), self.random.randrange(40))]
            yield time, event, (process, pid, pid + 10 * worker, f"{process}{worker or ''}", labels), stack, weight

    def write(self, folder, sequence, count, release=1, run=0, labels=(), has_heap=False):
        """Writes one sealed segment, which follows that of the sequence number before."""
        strings, functions, binaries, locations, nodes, processes, threads, sets = (Table() for _ in range(8))
        lines, samples, leaves = [], [], {}

        def string(text):
            return strings.add(text) if text else 0

        def location(frame):
            binary, address, levels = self._describe(frame, release)
            if (key := (binaries.add(binary), address)) not in locations:
                lines.extend((locations.add(key), level,
                              functions.add((string(name), 0, string(file), line, start, 0, 0, kind)), string(file), at)
                             for level, ((name, file, line, start, kind), at) in enumerate(levels))
            return locations.add(key)

        for time, event, (name, pid, tid, comm, own), stack, weight in self._make_samples(
                sequence, count, release, has_heap):
            if id(stack) not in leaves:
                leaves[id(stack)] = 0
                for frame in stack:
                    leaves[id(stack)] = nodes.add((leaves[id(stack)], location(frame)))
            process = processes.add((pid, 1, pid, 1, name, "/srv/app", f"{name} --port {pid}", ""))
            samples.append((time, event, threads.add((process, tid, comm, sets.add(own))), 0, leaves[id(stack)], 1,
                            weight, 0, time * (event == 4)))
            self.cpu_samples[name] += event == 1 and not run

        first, offset = sequence * SEGMENT_SECONDS * SECOND, self.start * SECOND
        text = [(byte,) for string in strings for byte in string.encode() + b"\0"]
        tables = {
            "segment": [(1, sequence, run, "a run" * run, "made-up", offset, 1, 1, 0, first, samples[-1][0], count,
                         count, offset, 1, first, first + SEGMENT_SECONDS * SECOND,
                         "cpu-clock\ncycles\noff-cpu\nheap\n", 1, 0)],
            "labels": labels,
            "label_sets": [(number, *label) for own, number in sets.items() for label in own],
            "blocks": [(None, kind, 1, len(rows), first * (kind == 5), samples[-1][0] * (kind == 5),
                        frame_of(b"".join(b"\1" + b"".join(map(varint, column)) for column in zip(*rows))))
                       for kind, rows in enumerate([text, functions, locations, lines, nodes, samples])],
            **{name: [(number, *row) for number, row in enumerate(rows, 1)] for name, rows in
               [("events", EVENTS[:3 + has_heap]), ("processes", processes), ("threads", threads),
                ("binaries", binaries)]},
        }
        path = folder / f"{sequence:08}-20260101T000000Z-{sequence:08x}.db"
        with contextlib.closing(sqlite3.connect(path)) as database, database:
            database.executescript("PRAGMA page_size = 1024; PRAGMA synchronous = OFF; PRAGMA user_version = 2;"
                                   f"PRAGMA application_id = {0x70636e76};" + (ROOT / "schema/segment.sql").read_text())
            for name, rows in tables.items():
                for row in rows:
                    database.execute(f"INSERT INTO {name} VALUES ({', '.join('?' * len(row))})", row)
