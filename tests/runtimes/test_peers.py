"""On real programs, the functions and lines are those that py-spy, rbspy and Ruby itself find.

A program is stopped at many moments. Each stop is a wait, which has its stack, and a peer reads the same one."""

import itertools
import json
import os
import re
import shutil
import signal

import pytest

from harness import require, require_root, run, unavailable, wait_until
from harness.interpreters import OPTIONS, PYTHON, RUBY, samples_of

# Python's own tokenizer on a large module, and Ruby's documentation tool on the comments of one.
TOKENIZE = """import argparse, faulthandler, io, signal, sys, tokenize
faulthandler.register(signal.SIGUSR1, open(sys.argv[1], "w"))
source = open(argparse.__file__).read()
print("ready", flush=True)
while True: tokenize.untokenize(tokenize.generate_tokens(io.StringIO(source).readline))"""
MARKUP = """require "rdoc"; require "optparse"
source = File.read($".grep(/optparse.rb/)[0]).lines.grep(/^ *#/).map { _1.sub(/^ *# ?/, "") }.join
RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(source)
$stdout.sync = true
trap("USR1") { puts caller_locations.reverse.map { "#{_1.path}:#{_1.lineno}" }.join(";"); Process.kill("STOP", $$) }
puts "ready"
loop { RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(source) }"""
STOPS = 100
LEAST_RUN = 1e6  # nanoseconds between two stops


@pytest.fixture(autouse=True)
def as_root():
    require_root("to load BPF programs")


def peer(name):
    return (shutil.which(name, path=os.environ.get("PERFCONV_PROFILERS")) or
            unavailable(f"needs {name}: install micromamba, and run `make test-runtimes`"))


def let_run(program):
    start = program.cpu_seconds()
    program.send_signal(signal.SIGCONT)
    wait_until(lambda: program.cpu_seconds() > start + LEAST_RUN / 1e9, "the program to get on")


@pytest.fixture
def stop_often(start_daemon):
    """Gives our stack of (function, file, line) at each stop, outermost first, paired with what look() gave then."""
    def stop(program, look, how=signal.SIGSTOP):
        daemon = start_daemon(*OPTIONS, "--off-cpu", "--pid", program.pid)
        daemon.status()
        theirs = []
        for _ in range(STOPS):
            program.send_signal(how)
            os.waitid(os.P_PID, program.pid, os.WSTOPPED)
            theirs.append(look())
            let_run(program)
        parts = [sample for sample in samples_of(daemon, "--event", "off-cpu")
                 if sample.tid == program.pid and any(frame.name == "get_signal" for frame in sample.frames)]

        # A wait may be stored in several parts, with no time between them.
        ours = [[(frame.name, frame.file, frame.line) for frame in part.calls]
                for before, part in zip([None, *parts], parts)
                if not before or part.time - part.weight > before.time + LEAST_RUN / 2]
        return list(zip(ours, theirs, strict=True))
    return stop


def assert_agreement(pairs, distinct=10):
    """A stop can fall within a call or a return, when the chain is being changed and either reading is fair."""
    different = [(ours, theirs) for ours, theirs in pairs if ours != theirs]
    stacks = len({tuple(theirs) for _, theirs in pairs})
    print(f"{len(pairs) - len(different)} of {len(pairs)} stacks agree; {stacks} are distinct", *different, sep="\n")
    assert stacks >= distinct and len(different) <= 0.05 * len(pairs)


def test_python_agrees_with_py_spy_and_with_its_own_tracebacks(spawn, stop_often, folder):
    """Neither has qualified names. At the first instruction of a line, py-spy 0.4 still gives the line before.
    Once in a while it crashes, which counts as a disagreement."""
    def look():
        dump = run(peer("py-spy"), "dump", "--nonblocking", "--json", "--pid", program.pid, check=False)
        program.send_signal(signal.SIGUSR1)  # which is handled before the program's next instruction
        if dump.returncode != 0:
            return [(f"py-spy exited with {dump.returncode}", dump.stderr, 0)]
        [thread] = json.loads(dump.stdout)
        return [(frame["name"], frame["filename"], frame["line"]) for frame in reversed(thread["frames"])]

    def without_last_line(stack):
        return [*stack[:-1], stack[-1][:2]]

    program = spawn(require(str(PYTHON.path)), "-c", TOKENIZE, folder / "tracebacks", "wait")
    pairs = [([(name.split(".")[-1], *place) for name, *place in ours], theirs)
             for ours, theirs in stop_often(program, look)]
    assert_agreement([(without_last_line(ours), without_last_line(theirs)) for ours, theirs in pairs], distinct=3)
    assert sum(ours == theirs for ours, theirs in pairs) >= 0.7 * STOPS

    own = [[(name, file, int(line)) for file, line, name in re.findall(r'File "(.+)", line (\d+) in (.+)', text)][::-1]
           for text in (folder / "tracebacks").read_text().split("most recent call first")[1:]]
    assert_agreement(list(zip((ours for ours, _ in pairs), own, strict=True)))


@pytest.fixture
def markup(spawn, folder):
    (folder / "convert.rb").write_text(MARKUP)
    return spawn(require(str(RUBY.path)), folder / "convert.rb", "wait")


def test_ruby_agrees_with_rbspy(markup, stop_often):
    """rbspy 0.45 gives the line on which a method ends, not the current one, so lines are left to the next test."""
    def look():
        output = run(peer("rbspy"), "snapshot", "--nonblocking", "--pid", markup.pid, check=False).stdout
        return re.findall(r"^(.+) - (.+):\d+$", output, re.MULTILINE)

    assert_agreement([([frame[:2] for frame in ours], theirs) for ours, theirs in stop_often(markup, look)])


def test_rubys_lines_agree_with_its_own_backtraces(markup, stop_often):
    """These repeat the caller's place for a method that is written in C. The handler of the signal is left out."""
    def without_repeats(places):
        return [place for place, _ in itertools.groupby(places)]

    pairs = stop_often(markup, lambda: markup.stdout.readline().decode().strip().split(";"), signal.SIGUSR1)
    assert_agreement([(without_repeats(f"{file}:{line}" for _, file, line in ours[:-1]), without_repeats(theirs))
                      for ours, theirs in pairs])
