"""OTLP profiles, as OpenTelemetry's own bindings decode them."""

import pytest

from harness import Daemon
from harness.deployment import deploy
from harness.heap import preloaded, tell
from harness.otlp import Receiver, Request, decode, decode_upstream, stacks_of
from harness.shipping import settled_shipping
from harness.web_server import web_server


def exported(source, *selection):
    data = source.export("otlp", *selection)
    message = decode_upstream(data)
    assert message == decode(data)
    return Request(message).profiles


def test_native_stacks_are_those_of_folded_with_their_lines(three_to_one):
    profiles = exported(three_to_one)
    assert dict(stacks_of(profiles)) == dict(three_to_one.folded())
    [frame, *_] = [frame for each in profiles for _, frames, _ in each["samples"] for frame in frames
                   if frame["name"] == "inlined"]
    [binary] = [row for row in three_to_one.list("binaries") if row["name"] == "three_to_one"]
    assert frame["file"].endswith("three_to_one.c") and frame["line"] > 0 and frame["profile.frame.type"] == "native"
    assert (frame["binary"], frame["process.executable.build_id.gnu"]) == (binary["path"], binary["build_id"])


def test_odd_names_and_scripts_are_those_of_folded(record, compile_program, folder):
    for store in record(compile_program("thread_names.c"), 40, options=["-F", 499]), record(*deploy(folder)):
        assert dict(stacks_of(exported(store))) == dict(store.folded())
    assert store.folded().through("run (jobs.py)")


def test_every_event_is_exported_and_sent(compile_program, spawn, cgroup, cleanup, folder):
    receiver = Receiver()
    options = "--otlp", cleanup.enter_context(web_server(receiver)).url, "--ship-window", "1s"
    with Daemon(folder, "--cgroup", cgroup, "--off-cpu", "--event", "cpu-clock,page-faults", "--frequency", 499):
        spawn("sh", "-c", '"$0" 200; sleep 0.2', compile_program("three_to_one.c"), cgroup=cgroup).finish()
        puppet = spawn(compile_program("heap/puppet.c"), env=preloaded(folder))
        tell(puppet, "first 5000", "second 700", "free")
    daemon = cleanup.enter_context(Daemon(folder, "--no-collect", *options))
    settled_shipping(daemon, daemon.status()["samples"]["stored"])
    sent = receiver.profiles(decode_upstream)

    for event, period_type in ("cpu-clock", "cpu/nanoseconds"), ("page-faults", "page_faults/count"):
        expected = dict(daemon.folded("--event", event))
        assert dict(stacks_of(exported(daemon, "--event", event))) == expected
        assert dict(stacks_of(each for each in sent if each["period_type"] == period_type)) == expected

    waits = daemon.folded("--event", "off-cpu")
    for profiles in exported(daemon, "--event", "off-cpu"), sent:
        stacks = stacks_of(profiles, "off_cpu/nanoseconds")
        assert {stack: stacks[stack] / 1000 for stack in waits} == pytest.approx(dict(waits), abs=1)

    heap = exported(daemon, "--event", "heap")
    assert dict(stacks_of(heap, "inuse_space/bytes")) == dict(daemon.folded("--event", "heap"))
    for profiles in heap, sent:
        allocated = stacks_of(profiles, "alloc_space/bytes")
        assert [allocated.through("obey", name).total() for name in ("first", "second")] == [5000, 700]
    assert not stacks_of(sent, "inuse_space/bytes")
