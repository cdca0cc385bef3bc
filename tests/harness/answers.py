"""Answers in a form that can be saved as JSON, and compared with those of another version.

A question is the arguments of perfconvctl, or a route with its parameters, as text. The form of an export is what a
reader finds in it, so the order of its lines or the numbering of its tables is free to change."""

import contextlib
import hashlib
import json
import math
import shlex
import sqlite3
import xml.etree.ElementTree

from .commands import public_folder, run
from .pprof import Profile, fields, number
from .readers import Eventlog, heaptrack_stacks
from .ui import FlameGraph

# A longer list is saved as its length and a hash.
MOST_LINES = 12

SQLITE_QUERIES = {
    "samples": """SELECT time, events.name, events.unit, tid, threads.name, pid, parent_pid, processes.name,
                         executable, command_line, host, cpu, text, count, weight, action, block
                  FROM samples JOIN events ON events.id = event JOIN threads ON threads.id = thread
                  JOIN processes ON processes.id = process JOIN stacks ON stacks.id = frame""",
    "processes": "SELECT DISTINCT pid, cgroup, unit, container FROM processes",
    "labels": "SELECT DISTINCT pid, labels.name, value FROM labels JOIN processes ON processes.id = process",
    "binaries": "SELECT DISTINCT name, path, build_id, addresses FROM binaries",
    "functions": "SELECT DISTINCT name, linkage_name, file, line, start, size FROM functions",
    "frames": "SELECT DISTINCT depth, function, file, line, inlined, binary, address FROM stack_frames",
}


def lines(items):
    ordered = sorted(map(str, items))
    if len(ordered) <= MOST_LINES:
        return ordered
    return {"lines": len(ordered), "sha256": hashlib.sha256("\n".join(ordered).encode()).hexdigest()}


def stack_lines(stacks):
    return lines(f"{';'.join(stack)} {cost}" for stack, cost in stacks.items() if cost)


def read_text(path):
    return lines(path.read_text().splitlines())


def read_pprof(path):
    profile = Profile(path.read_bytes())
    return {name: stack_lines(profile.stacks(name)) for name in profile.types}


def read_flamegraph(path):
    graph = FlameGraph.from_page(path.read_bytes())
    return {"selection": graph.data["selection"], "costs": stack_lines(graph.costs)}


def read_eventlog(path):
    log = Eventlog(path)
    return {name: lines(log.counters(name)) for name in log.numbers}


def read_perfetto(path):
    """The time, CPU, pid, tid and running total of each sample; see schema/perfetto.proto."""
    packets = map(fields, fields(path.read_bytes())[1])
    return lines((number(packet, 8), *(number(fields(sample), field) for field in (1, 2, 3, 6)))
                 for packet in packets for sample in packet[66])


def read_heatmap(path):
    """The addresses that it names, with their samples."""
    texts = xml.etree.ElementTree.parse(path).getroot().itertext()
    return lines(text for text in texts if text.startswith("0x") and "samples" in text)


def read_sqlite(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return {name: lines(database.execute(query)) for name, query in SQLITE_QUERIES.items()}


READERS = {
    "bolt": read_text,
    "eventlog": read_eventlog,
    "flamegraph": read_flamegraph,
    "folded": read_text,
    "heaptrack": lambda path: stack_lines(heaptrack_stacks(path)),
    "heatmap": read_heatmap,
    "perfetto": read_perfetto,
    "pprof": read_pprof,
    "sqlite": read_sqlite,
}


def get(daemon, route):
    return run("curl", "-sS", "--fail-with-body", "--unix-socket", daemon.socket, f"http://perfconvd{route}").stdout


def ask(source, question):
    """Only a Daemon answers a route."""
    if question.startswith("/"):
        return json.loads(get(source, question))
    words = shlex.split(question)
    if words[:2] == ["export", "--format"]:
        with public_folder() as folder:
            return READERS[words[2]](source.export_to(folder / "export", *words[2:]))
    output = source.ctl(*words).stdout
    if words[0] == "status":
        # The rest describes the daemon, or the size and place of the files.
        status = json.loads(output)
        return {"samples": status["samples"], "problems": [[each["cause"], each["binary"], each["count"]]
                                                           for each in status["problems"]],
                "store": {key: status["store"][key] for key in ("runs", "oldest", "newest", "thinned_segments")}}
    return json.loads(output) if "--json" in words else output


def differences(old, new, place=""):
    """Sentences about where `new` lacks something of `old`, or has another value. It may have more keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            yield from differences(value, new[key], f"{place}.{key}") if key in new else [f"{place}.{key} is gone"]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new)):
            yield from differences(*pair, f"{place}[{index}]")
    elif old != new and not (isinstance(old, float) and isinstance(new, float) and math.isclose(old, new)):
        yield f"{place} was {old!r}, and is {new!r}"
