"""Answers from stored sums, compared with those from the samples of the same segments."""

import gzip
import http.client
import json
import os
import random
import shutil
import socket
import time
from collections import Counter
from urllib.parse import urlencode

import pytest

from harness import Daemon, Store, public_folder, run, wait_until
from harness.histories import SEGMENT_SECONDS, History
from harness.pprof import Profile, fields, number, packed
from harness.replay import replay, sealed, sql
from harness.symbols import build_id

SEGMENTS = 36
SEED = int(os.environ.get("SUMS_SEED", 1))
QUESTIONS = int(os.environ.get("SUMS_QUESTIONS", 20))
GROUPINGS = ["function"] * 5 + ["line", "binary", "process", "thread", "comm", "unit", "label:version", "wait"]
EVENTS = ["cycles", "off-cpu", "off-cpu", "wall", "heap"]
FILTERS = [[]] * 6 + [[("comm", "web")], [("comm", "web2")], [("unit", "batch")], [("label", "version=2")],
                      [("label", "zone=b")], [("pid", "101")], [("through", "parse")], [("binary", "app")],
                      [("frames", "app")], [("cgroup", "*/job*")]]


def make_sums(store, *options):
    """A replay of one sample gives the keeper its turn, and waits for it."""
    replay(store, "--duration", "1s", "--samples", 1, *options)


def sums_of(store, pattern="*"):
    return sorted(path for path in (store / "sums").glob(pattern) if path.stat().st_size > 0)


@pytest.fixture(scope="module")
def original(compile_program):
    """The first groups of four are large enough for sums of their own. The last has a daemon with other labels."""
    program = compile_program("deep.c")
    addresses = [int(line.split()[0], 16) for line in run("nm", program).stdout.splitlines() if " t " in line.lower()]
    start = int(time.time()) - (SEGMENTS + 2) * SEGMENT_SECONDS
    history = History(random.Random(SEED), start, ("/gone/deep", build_id(program), addresses))
    with public_folder() as folder:
        for sequence in range(1, SEGMENTS + 1):
            history.write(folder, sequence, 9000 if sequence <= 8 else 1000, release=1 + (sequence > 6),
                          run=int(sequence == 27), labels=[("zone", "ab"[sequence > 34])], has_heap=sequence == 20)
        history.folder, history.program = folder, program
        yield history


@pytest.fixture
def store(original, folder):
    return shutil.copytree(original.folder, folder / "store")


def read_flame(body):
    graph = json.loads(body)["graph"]
    strings, frames, places, nodes = (graph.pop(key) for key in ("strings", "frames", "places", "nodes"))
    boxes, path = {}, []
    for depth, place, cost in zip(nodes[::3], nodes[1::3], nodes[2::3]):
        frame, file, line, binary, inlined = places[5 * place:5 * place + 5]
        path[depth:] = [(strings[frames[2 * frame]], frames[2 * frame + 1])]
        boxes[tuple(path)] = (strings[file], line, strings[binary], inlined, cost)
    return graph, boxes


def read_pprof(body):
    profile = Profile(body)
    values = Counter()
    for (stack, _), sample in zip(profile.samples, map(fields, fields(gzip.decompress(body))[2])):
        labels = tuple((profile.strings[number(label, 1)], profile.strings[number(label, 2)], number(label, 3))
                       for label in map(fields, sample[3]))
        values.update({(stack, labels, index): value for index, value in enumerate(packed(sample[2]))})
    return profile.time, profile.duration, len(profile.samples), values


def assert_same_timeline(found, expected):
    """A wait that was thinned is divided among buckets with a rounding of nanoseconds."""
    for ours, theirs in zip(found["series"], expected["series"]):
        assert ours.pop("values") == pytest.approx(theirs.pop("values"), abs=1e-5)
        assert ours.pop("cost") == pytest.approx(theirs.pop("cost"), abs=1e-5)


def make_selection(generator, start):
    ends = sorted(generator.sample(range(SEGMENT_SECONDS, (SEGMENTS + 1) * SEGMENT_SECONDS, 7), 2))
    since, until = ("since", f"@{start + ends[0]}"), ("until", f"@{start + ends[1]}")
    span = generator.choice([[("all", "")], [since], [since, until], [("all", ""), until]])
    return span + generator.choice(FILTERS)


def make_question(generator, start):
    """A route with its parameters, and how to read its reply. Lines of text must be the same byte for byte."""
    event = generator.choice([[]] * 4 + [[("event", name)] for name in EVENTS])
    ranking = [("by", generator.choice(GROUPINGS)), ("limit", 0)]
    base = [(f"base.{name}", value) for name, value in make_selection(generator, start)]
    route, params, read = generator.choice([
        ("top", ranking, bytes.splitlines), ("top", ranking, bytes.splitlines),
        ("diff", ranking + base, bytes.splitlines), ("diff", [("limit", 0)] + base, bytes.splitlines),
        ("calls", [("function", "walk")], bytes.splitlines),
        ("timeline", [("buckets", generator.choice([5, 30, 300]))], json.loads),
        ("export", [("format", "folded")], bytes.splitlines), ("export", [("format", "pprof")], read_pprof),
        ("flamegraph", [], read_flame),
    ])
    return f"/v1/{route}?{urlencode(make_selection(generator, start) + event + params)}", read


def ask(daemon, target, read):
    connection = http.client.HTTPConnection("perfconvd")
    with socket.socket(socket.AF_UNIX) as connection.sock:
        connection.sock.connect(str(daemon.socket))
        connection.request("GET", target)
        reply = connection.getresponse()
        body, notes = reply.read().replace(bytes(daemon.store), b""), reply.headers.get_all("Perfconv-Note")
    assert reply.status in (200, 400, 404), body
    if reply.status != 200:
        return reply.status, body
    return reply.status, read(body), [note.replace(str(daemon.store), "") for note in notes]


def assert_same_answers(store, start, seed, questions=QUESTIONS):
    generator, answered = random.Random(f"{SEED} {seed}"), 0
    with public_folder() as other:
        shutil.copytree(store, other / "store", ignore=shutil.ignore_patterns("sums"))
        with Daemon(store.parent, "--no-collect") as summed, Daemon(other, "--no-collect") as plain:
            for target, read in (make_question(generator, start) for _ in range(questions)):
                expected, found = ask(plain, target, read), ask(summed, target, read)
                if read is bytes.splitlines and expected[0] == found[0] == 200:  # which shows the first difference
                    assert [pair for pair in zip(found[1], expected[1]) if pair[0] != pair[1]][:1] == [], target
                if read is json.loads and expected[0] == found[0] == 200:
                    assert_same_timeline(found[1], expected[1])
                assert found == expected, target
                answered += expected[0] == 200
    assert answered >= questions / 4


def test_any_answer_is_the_same_from_sums(original, store):
    make_sums(store)
    assert {path.suffix for path in sums_of(store)} == {
        ".tallies", ".functions", ".activity", ".threads", ".stacks", ".thread-stacks"}

    def samples(*selection):
        rows = json.loads(Store(store).ctl("top", "--json", "--by", "unit", *selection).stdout)["rows"]
        return Counter({row["name"].removesuffix(".service"): row["self_samples"] for row in rows})

    assert samples("--all", "--label", "host=made-up") - samples("--run", 1) == original.cpu_samples
    assert_same_answers(store, original.start, "any", 3 * QUESTIONS)


def test_summed_segments_are_not_read(original, store):
    make_sums(store)
    span = ["--all", "--until", f"@{original.start + 11 * SEGMENT_SECONDS}"]
    commands = [["top", "--json", *span], ["top", "--json", "--by", "process", *span],
                ["top", "--json", "--comm", "web1", *span], ["export", "--format", "folded", "--all"]]
    before = [Store(store).ctl(*command).stdout for command in commands]
    for segment in sealed(store)[:8]:
        status = segment.stat()
        sql(segment, "UPDATE blocks SET data = zeroblob(length(data))")
        os.utime(segment, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert [Store(store).ctl(*command).stdout for command in commands] == before


def test_sums_follow_later_names(original, store):
    make_sums(store)
    Store(store).ctl("symbolize", original.program)
    assert "_start" in Store(store).ctl("top", "--all", "--limit", 0).stdout
    make_sums(store)
    assert_same_answers(store, original.start, "names")


@pytest.mark.stress
def test_sums_follow_thinning_and_count_towards_the_size(original, store):
    make_sums(store)
    old = sums_of(store)
    make_sums(store, "--max-size", "3500K")
    assert 0 < sum(sql(segment, "SELECT thinning > 0 FROM segment")[0][0] for segment in sealed(store)) < SEGMENTS
    assert set(old) - set(sums_of(store)) and sums_of(store)
    assert sum(path.stat().st_size for path in store.rglob("*") if path.is_file()) <= 3500 * 1024
    assert_same_answers(store, original.start, "thinned")
    make_sums(store)
    assert_same_answers(store, original.start, "thinned and summed")


@pytest.mark.stress
def test_deleted_segments_leave_the_sums(original, store):
    make_sums(store)
    for index in 0, 5, 21:
        sealed(store)[index].unlink()
    assert_same_answers(store, original.start, "deleted")
    make_sums(store)
    assert not sums_of(store, "00000001-*") and sums_of(store, "00000002-*")
    assert_same_answers(store, original.start, "deleted and summed")


@pytest.mark.stress
def test_a_kill_or_damage_loses_only_sums(original, store, start_daemon, cgroup):
    for files in 1, 7, 13:
        daemon = start_daemon("--cgroup", cgroup)
        wait_until(lambda: len(list(store.glob("sums/*"))) >= files, "the sums")
        daemon.kill()
        assert_same_answers(store, original.start, files, QUESTIONS // 3)
    make_sums(store)
    assert not list(store.glob("sums/*.new"))
    for index, path in enumerate(sums_of(store)):
        data = path.read_bytes()
        path.write_bytes([data[:-9], data[:50] + bytes([data[50] ^ 1]) + data[51:], data][index % 3])
    assert_same_answers(store, original.start, "damaged")


def test_a_rough_flame_graph_has_exact_processes_and_says_what_it_is(original, store):
    def totals(boxes, depth):
        costs = Counter()
        for path, (*_, cost) in boxes.items():
            costs[path[:depth]] += cost
        return costs

    with Daemon(store.parent, "--no-collect") as daemon:
        (_, (_, whole), _), (_, (_, rough), notes) = (
            ask(daemon, f"/v1/flamegraph?all{option}", read_flame) for option in ("", "&rough=2000"))
    assert totals(rough, 1) == totals(whole, 1) and any("rough" in note for note in notes)
    for path, cost in totals(whole, 3).items():
        assert totals(rough, 3)[path] == pytest.approx(cost, abs=0.01 * totals(whole, 0)[()])
