"""The versions of Node to test: the installed one, and those in the folders that PERFCONV_NODES lists."""

import functools
import json
import os
import re
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from .interpreters import OPTIONS, Interpreter, while_in
from .requirements import unavailable


class Node(Interpreter):
    def __str__(self):
        return f"node-{self.version}"

    @property
    @functools.cache
    def major(self):
        return int(subprocess.check_output([self.program, "-p", "parseInt(process.versions.node)"]))

    @property
    def program(self):
        return self.command("shop")[0]

    @property
    @functools.cache
    def compilers(self):
        has_maglev = subprocess.check_output([self.program, "-p", "process.config.variables.v8_enable_maglev > 0"])
        return ["turbofan", "maglev"] if json.loads(has_maglev) else ["turbofan"]


NODE = Node("js", "installed", Path(shutil.which("node") or "node"))
NODES = [NODE, *(Node("js", folder.name.split("-")[-1], folder / "bin" / "node")
                 for folder in map(Path, os.environ.get("PERFCONV_NODES", "").split()))]
each_node = pytest.mark.parametrize("node", NODES, ids=str)

# Only to hold a program in one tier. Without flags it passes through them all, and ends up inlined.
TIERS = {"default": [], "interpreted": ["--no-opt", "--no-maglev", "--no-sparkplug"],
         "baseline": ["--no-opt", "--no-maglev", "--always-sparkplug"], "maglev": ["--maglev", "--no-opt"],
         "turbofan": []}


def run_shop(record, node, scene, flags=(), options=(), **settings):
    """Gives the store, and the traces that the program printed."""
    flags = [flag for flag in flags if flag != "--no-maglev" or "maglev" in node.compilers]
    store = record(*node.command("shop", scene, 500, flags=flags), options=[*OPTIONS, *options], **settings)
    return store, printed_traces(store.result.stdout)


def tsc_arguments():
    """For Node: the TypeScript compiler, and its own declarations to check."""
    compiler = Path(os.environ.get("PERFCONV_TYPESCRIPT", "")) / "lib/node_modules/typescript/lib/tsc.js"
    if not compiler.exists():
        unavailable("needs the TypeScript compiler: install micromamba, and run `make test-runtimes`")
    return [compiler, "--noEmit", "--strict", "--lib", "es2022", compiler.with_name("typescript.d.ts")]


def printed_traces(output):
    """What shop.js says of its own calls, outermost first, without the functions that are built into V8."""
    traces = [json.loads(line) for line in output.splitlines() if line.startswith("[")]
    return [[tuple(site) for site in trace if site[1]] for trace in traces]


def agrees(sample, trace):
    """Whether a whole sample has the calls of a trace. It may be on any line of the last. V8 prints the name of
    the property that holds a function, so only the script's own functions are compared by name."""
    def is_same(frame, name, file, line):
        return (frame.file == file and line in (frame.line, None) and
                (file.startswith("node:") or frame.name == (name or "<anonymous>")))

    sites = [*trace[:-1], (*trace[-1][:2], None)]
    return (sample.is_whole and len(sample.calls) == len(sites) and
            all(is_same(frame, *site) for frame, site in zip(sample.calls, sites)))


def describe(sample):
    return " ".join(f"{frame.name[:24]}:{frame.line or ''}" for frame in (sample.frames[0], *sample.frames[-8:]))


def assert_matches(samples, trace):
    """The hot function takes most of the time, and at least 99% of its samples have the trace's calls."""
    span = while_in(samples, "price")
    hot = [sample for sample in span if sample.has("price") and not sample.has("printTrace")]
    wrong = Counter(describe(sample) for sample in hot if not agrees(sample, trace))
    assert len(hot) >= max(100, 0.75 * len(span)), (len(hot), Counter(map(describe, span)).most_common(3))
    assert wrong.total() <= 0.01 * len(hot), (wrong.total(), len(hot), wrong.most_common(3), trace)
    return hot


def judge_churn(samples):
    """Counts the samples of churn.js in its made functions as "right", "wrong" or "unnamed"."""
    verdicts, latest = Counter(), 0
    for sample in samples:
        callers = [index for index, frame in enumerate(sample.frames) if frame.name.startswith("caller_")]
        frames = sample.frames[callers[0]:] if callers else ()
        made = [(frame, match[1], int(match[2])) for frame in sample.calls
                if (match := re.fullmatch(r"(inner|outer)_(\d+)", frame.name))]
        if made:
            number = made[0][2]
            expected = [("outer", number), ("inner", number)][:len(made)]
            is_right = (number >= latest and [entry[1:] for entry in made] == expected and
                        all(frame.line in (0, None, 3 + number % 7 + (role == "outer")) for frame, role, _ in made) and
                        (not frames or frames[0].name == f"caller_{number % 3}"))
            verdicts["right" if is_right else "wrong"] += 1
            latest = number
        elif any(frame.name.startswith(("[js]", "[jit]")) for frame in frames):
            verdicts["unnamed"] += 1
    return verdicts
