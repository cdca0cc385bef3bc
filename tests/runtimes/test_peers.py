"""On real programs, the functions and lines are those that py-spy, rbspy and Ruby itself find."""

import itertools
import os
import re
import shutil
import signal
import time
from collections import Counter

import pytest

from harness import Stacks, require, require_root, run, unavailable, wait_until
from harness.interpreters import OPTIONS, PYTHON, RUBY, samples_of

# Python's own tokenizer on a large module, and Ruby's documentation tool on the comments of one.
TOKENIZE = """import io, tokenize, argparse
source = open(argparse.__file__).read()
print("ready", flush=True)
while True: tokenize.untokenize(tokenize.generate_tokens(io.StringIO(source).readline))"""
MARKUP = """require "rdoc"; require "optparse"
source = File.read($".grep(/optparse.rb/)[0]).lines.grep(/^ *#/).map { _1.sub(/^ *# ?/, "") }.join
RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(source)
$stdout.sync = true
trap("USR1") { puts caller_locations.reverse.map { "#{_1.path}:#{_1.lineno}" }.join(";") }
puts "ready"
loop { RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(source) }"""
PEER_SAMPLES = 1500


@pytest.fixture(autouse=True)
def as_root():
    require_root("to load BPF programs")


@pytest.fixture
def sample_ourselves(start_daemon):
    """Gives stacks of (function, file, line). A peer stops the program for each sample, so the two take turns."""
    def sample(pid):
        daemon = start_daemon(*OPTIONS, "--pid", pid)
        wait_until(lambda: daemon.status()["samples"]["stored"] > 3000, "enough samples")
        return Counter(tuple((frame.name.split(".")[-1], os.path.basename(frame.file or ""), frame.line)
                             for frame in sample.calls) for sample in samples_of(daemon))
    return sample


def sample_with(name, pattern, output, *arguments):
    program = (shutil.which(name, path=os.environ.get("PERFCONV_PROFILERS")) or
               unavailable(f"needs {name}: install micromamba, and run `make test-runtimes`"))
    stacks = Counter()
    while stacks.total() < PEER_SAMPLES:
        run(program, "record", "-r", 300, "-d", 3, *arguments)
        for stack, count in Stacks.parse(output.read_text()).items():
            matches = filter(None, (re.fullmatch(pattern, frame) for frame in stack))
            stacks[tuple((match[1], os.path.basename(match[2]), int(match[3])) for match in matches)] += count
    return stacks


def simplified(stacks, simplify):
    result = Counter()
    for stack, count in stacks.items():
        result[tuple(simplify(stack))] += count
    return result


def shares(stacks):
    """Of each frame: the part of the samples that pass through it."""
    counts = Counter()
    for stack, count in stacks.items():
        counts.update(dict.fromkeys(stack, count))
    return Counter({frame: count / stacks.total() for frame, count in counts.items()})


def assert_agreement(ours, theirs):
    """A share of 1,500 samples has a standard deviation of at most 0.013, and the peers sample by wall time."""
    common = [stack for stack, count in theirs.items() if count >= 0.01 * theirs.total()]
    ours_and_their_callers = {stack[:depth + 1] for stack in ours for depth in range(len(stack))}
    assert len(common) >= 5 and [stack for stack in common if stack not in ours_and_their_callers] == []

    ours, theirs = shares(ours), shares(theirs)
    differences = {frame: abs(ours[frame] - theirs[frame]) for frame in ours | theirs}
    print(f"{len(common)} common stacks, {len(differences)} frames, largest difference {max(differences.values()):.3f}")
    assert {frame: (ours[frame], theirs[frame]) for frame in differences if differences[frame] > 0.08} == {}


def test_python_agrees_with_py_spy(spawn, sample_ourselves, folder):
    program = spawn(require(str(PYTHON.path)), "-c", TOKENIZE, "wait")
    theirs = sample_with("py-spy", r"(.+) \((.+):(\d+)\)", folder / "raw",
                         "-p", program.pid, "-f", "raw", "-o", folder / "raw")
    assert_agreement(sample_ourselves(program.pid), theirs)


@pytest.fixture
def markup(spawn, folder):
    (folder / "convert.rb").write_text(MARKUP)
    return spawn(require(str(RUBY.path)), folder / "convert.rb", "wait")


def test_ruby_agrees_with_rbspy(markup, sample_ourselves, folder):
    """rbspy 0.45 gives the line on which a method ends, not the current one. Ours must not be beyond it."""
    theirs = sample_with("rbspy", r"(.+) - (.+):(\d+)", folder / "raw", "--silent", "-p", markup.pid,
                         "-o", "collapsed", "-f", folder / "raw", "--raw-file", folder / "unused")
    ours = sample_ourselves(markup.pid)
    assert_agreement(*(simplified(stacks, lambda stack: (frame[:2] for frame in stack)) for stacks in (ours, theirs)))

    ends = {(name, file): line for name, file, line in sorted(shares(theirs))}
    assert [frame for frame, share in shares(ours).items() if share > 0.05 and frame[2] > ends[frame[:2]]] == []


def test_rubys_lines_agree_with_its_own_backtraces(markup, sample_ourselves):
    """Ruby takes a signal only at certain instructions, so the innermost line is left out."""
    def callers(places):
        return [place for place, _ in itertools.groupby(places)][:-1]

    theirs = Counter()
    for _ in range(PEER_SAMPLES):
        time.sleep(0.001)  # lets the program get on between samples
        markup.send_signal(signal.SIGUSR1)
        places = (place.rsplit(":", 1) for place in markup.stdout.readline().decode().split(";"))
        theirs[tuple(callers((os.path.basename(file), int(line)) for file, line in places))] += 1
    ours = simplified(sample_ourselves(markup.pid), lambda stack: callers(frame[1:] for frame in stack))
    assert_agreement(ours, theirs)
