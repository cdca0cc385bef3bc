"""OTLP profiles, exported and sent to a mock. tests/readers has upstream's bindings decode them."""

import pytest

from harness import Store
from harness.otlp import Receiver, Request, decode, stacks_of
from harness.replay import label_threads_in_turn
from harness.shipping import replay_recent, settled_shipping
from harness.web_server import web_server

ID, UID = "0123456789abcdef" * 4, "11111111-2222-3333-4444-555555555555"


@pytest.fixture
def ship(cleanup, start_daemon):
    """ship(receiver) gives a daemon that sends the test's store there."""
    def start(receiver, *options, window="1s", path=""):
        server = cleanup.enter_context(web_server(receiver))
        receiver.requests = server.requests
        return start_daemon("--no-collect", "--otlp", server.url + path, "--ship-window", window, *options)
    return start


def test_an_export_has_the_stacks_of_folded_under_the_conventional_names(folder):
    replay_recent(folder, 2, "--programs", 1, "--host", "web-7")
    store = Store(folder / "store")
    label_threads_in_turn(
        store, {"cgroup": f"/kubepods/pod{UID}/{ID}", "container": "app", "container_id": ID, "pod": "web-0",
                "namespace": "shop", "team": "red", "process.pid": "mine"},
        {"unit": "cart.service", "service.name": "cart"})
    profiles = Request(decode(store.export("otlp", "--all"))).profiles

    assert dict(stacks_of(profiles)) == dict(store.folded("--all"))
    assert {(each["period_type"], each["period"]) for each in profiles} == {("cpu/nanoseconds", 10_000_000)}
    resources = {each["resource"]["service.name"]: each["resource"] for each in profiles}
    assert resources.keys() == {"shop/app", "cart"} and resources["cart"]["systemd.unit"] == "cart.service"
    assert resources["shop/app"].items() >= {
        "host.name": "web-7", "k8s.namespace.name": "shop", "k8s.pod.name": "web-0", "k8s.pod.uid": UID,
        "k8s.container.name": "app", "container.id": ID, "team": "red"}.items()
    assert {each["resource"]["process.pid"] for each in profiles} == {row["pid"] for row in store.list("processes")}


def test_each_window_arrives_once_with_credentials(ship, folder):
    totals, receiver = replay_recent(folder, 300), Receiver()
    (folder / "token").write_text("a-secret-token\n")
    daemon = ship(receiver, "--otlp-credentials", folder / "token", path="/v1development/profiles")
    assert settled_shipping(daemon, totals["samples"])["destination"] == "otlp"

    profiles = receiver.profiles()
    assert dict(stacks_of(profiles)) == dict(daemon.folded("--all"))
    assert len({each["time"] for each in profiles}) == len(receiver.requests) >= 3
    assert {each["duration"] for each in profiles} == {10**9}
    assert len({each["id"] for each in profiles}) == len(profiles)
    assert {request.headers["Authorization"] for request in receiver.requests} == {"Bearer a-secret-token"}


def test_a_large_window_is_split_and_a_retry_repeats_no_part(ship, folder):
    totals = replay_recent(folder, 2, "--frequency", 8000, "--programs", 1, "--stacks", 100_000, "--depth", 120)
    receiver = Receiver({1: (503,)}.get)
    assert settled_shipping(ship(receiver, window="1m"), totals["samples"])["failures"] == 1
    assert len(receiver.accepted) > 1 and max(map(len, receiver.accepted)) < 4 * 2**20
    assert receiver.requests[1].body == receiver.requests[2].body
    assert sum(value for each in receiver.profiles() for _, _, value in each["samples"]) == totals["samples"]


@pytest.mark.parametrize("answer, cause", [
    ((400,), "answered 400"), ((500,), "answered 500"),
    ((200, b"\x0a\x0a\x08\x02\x12\x06no\x1b[2J"), "rejected 2 profiles: no_[2J"),
])
def test_what_is_refused_is_counted_and_holds_up_nothing(ship, folder, answer, cause):
    replay_recent(folder, 2)
    receiver = Receiver({0: answer}.get)
    state = settled_shipping(ship(receiver), 1, dropped_batches=1)
    assert cause in state["last_error"] and state["failures"] == 1
    assert stacks_of(receiver.profiles()).total() == state["samples"]


def test_a_web_server_is_not_taken_for_a_receiver(ship, folder):
    totals, receiver = replay_recent(folder, 2, seconds=1), Receiver({0: (200, b"<h1>It works!</h1>")}.get)
    state = settled_shipping(ship(receiver), totals["samples"], dropped_batches=0)
    assert "does not answer as an OTLP receiver does" in state["last_error"]
    assert stacks_of(receiver.profiles()).total() == totals["samples"]
