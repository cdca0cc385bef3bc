"""Pushing to a mock of Pyroscope that enforces its limits."""

import base64
import shutil

import pytest

from harness import Store, wait_until
from harness.heap import preloaded
from harness.listener import LISTEN, Listener
from harness.pyroscope import Pyroscope
from harness.replay import label_threads_in_turn, sealed, sql
from harness.shipping import replay_recent, settled_shipping
from harness.web_server import web_server


@pytest.fixture
def serve(cleanup):
    """serve(fail) gives a mock with url and requests. The test fails if the mock had to refuse anything."""
    def create(*fail):
        mock = Pyroscope(*fail)
        server = cleanup.enter_context(web_server(mock))
        mock.url, mock.requests = server.url, server.requests
        mocks.append(mock)
        return mock
    mocks = []
    yield create
    assert [mock.violations for mock in mocks if mock.violations] == []


def shipper(start_daemon, mock, *options, window="1s"):
    return start_daemon("--no-collect", "--pyroscope", mock.url, "--ship-window", window, *options)


def test_each_service_is_a_series_with_all_its_time(serve, start_daemon, folder):
    totals, mock = replay_recent(folder, 2, "--host", "web-7"), serve()
    (folder / "credentials").write_text("user:a secret\n")
    (folder / "tenant").write_text("team-a\n")
    daemon = shipper(start_daemon, mock, "--pyroscope-credentials", folder / "credentials",
                     "--pyroscope-tenant-file", folder / "tenant")
    assert settled_shipping(daemon, totals["samples"])["failures"] == 0

    for service, samples in totals["programs"].items():
        pushed = mock.stacks(__name__="process_cpu", service_name=f"{service}.service", host="web-7")
        assert pushed.total() == samples * 10_000_000
    assert mock.stacks().through("hot_loop").total() == totals["functions"]["hot_loop"] * 10_000_000
    assert all(each.types == [each.period_type] == ["cpu/nanoseconds"] and each.duration == 1 for each in mock.profiles)
    assert {(request.headers["Authorization"], request.headers["X-Scope-OrgID"]) for request in mock.requests} == {
        (f"Basic {base64.b64encode(b'user:a secret').decode()}", "team-a")}

    daemon.stop()
    count = len(mock.requests)
    shipper(start_daemon, mock).stop()
    assert len(mock.requests) == count


def test_each_thread_brings_its_own_labels(serve, start_daemon, folder):
    totals, mock = replay_recent(folder, 2, "--programs", 1), serve()
    store = Store(folder / "store")
    label_threads_in_turn(store, *({"cgroup": f"/{name}", "unit": "shop.service", "container": name, "my.team": name,
                                    "namespace": "without-a-pod"} for name in ("red", "blue")))
    settled_shipping(shipper(start_daemon, mock), totals["samples"])
    for name in ("red", "blue"):
        pushed = mock.stacks(service_name="shop.service", unit="shop.service", cgroup=f"/{name}", container=name,
                             my_team=name)
        assert pushed.total() == store.folded("--cgroup", f"/{name}").total() * 10_000_000 > 0


def test_names_that_are_made_up_for_each_start_make_no_series(serve, start_daemon, folder):
    totals, mock = replay_recent(folder, 2, "--programs", 1, "--processes", 8), serve()
    one, other = "a" * 64, "b" * 64
    units = "session-7.scope", "run-u12.service", "sshd@3-10.0.0.1:22-10.0.0.2:47.service", "postgresql@15-main.service"
    label_threads_in_turn(
        Store(folder / "store"), *({"cgroup": f"/{unit}", "unit": unit} for unit in units),
        {"cgroup": f"/docker/{one}", "container": one},
        {"cgroup": f"/cri-containerd-{other}.scope", "unit": f"cri-containerd-{other}.scope", "container": "app",
         "container_id": other, "namespace": "shop", "pod": "web-0"})
    settled_shipping(shipper(start_daemon, mock), totals["samples"])

    [program], shared = totals["programs"], {"__name__": "process_cpu", "host": "replayed"}
    assert {frozenset(profile.labels.items() - shared.items()) for profile in mock.profiles} == {
        frozenset(labels.items()) for labels in (
            {"service_name": program}, {"service_name": units[3], "unit": units[3], "cgroup": f"/{units[3]}"},
            {"service_name": "shop/app", "namespace": "shop", "pod": "web-0", "container": "app"})}
    assert mock.stacks().total() == totals["samples"] * 10_000_000


def test_a_series_beyond_the_limit_holds_up_no_other(serve, start_daemon, folder):
    totals, mock = replay_recent(folder, 2, "--programs", 2), serve()
    mock.most_series = 1
    state = settled_shipping(shipper(start_daemon, mock), failing=True)
    [service] = {profile.labels["service_name"] for profile in mock.profiles}
    assert mock.stacks().total() == totals["programs"][service.removesuffix(".service")] * 10_000_000
    assert state["dropped_batches"] >= 3 and "series limit" in state["last_error"]


def test_two_daemons_on_one_store_get_a_warning(serve, start_daemon, folder):
    replay_recent(folder, 2)
    [segment] = sealed(folder / "store")
    sql(shutil.copy(segment, segment.with_name(f"00000002{segment.name[8:]}")), "UPDATE segment SET sequence = 2")
    daemon = shipper(start_daemon, serve(lambda number: 400))
    wait_until(lambda: "will count a process that both sampled twice" in daemon.log(), "the warning")


def test_a_large_window_is_split_and_a_retry_repeats_no_part(serve, start_daemon, folder):
    totals = replay_recent(folder, 2, "--frequency", 10_000, "--programs", 1, "--stacks", 100_000, "--depth", 60)
    mock = serve({1: 429}.get)
    assert settled_shipping(shipper(start_daemon, mock, window="1m"), totals["samples"])["failures"] == 1
    assert len(mock.requests) > 2 and sum(len(profile.samples) for profile in mock.profiles) > 16000
    assert mock.stacks().total() == totals["samples"] * 100_000


def test_a_server_error_is_retried_and_a_refusal_is_not(serve, start_daemon, folder):
    replay_recent(folder, 2)
    (folder / "credentials").write_text("a-secret-token\n")
    mock = serve({0: 503, 2: 400}.get)
    daemon = shipper(start_daemon, mock, "--pyroscope-credentials", folder / "credentials", *LISTEN)
    state = settled_shipping(daemon, dropped_batches=1)
    bodies = [request.body for request in mock.requests]
    assert bodies[0] == bodies[1] and bodies.count(bodies[2]) == 1 and len(bodies) > 3
    assert mock.stacks().total() == state["samples"] * 10_000_000
    assert "400" in state["last_error"] and "a-secret-token" not in daemon.log() + str(daemon.status())
    metrics = Listener(daemon).metrics()
    assert [metrics[f'perfconv_shipping_{name}{{destination="pyroscope"}}']
            for name in ("failures_total", "dropped_batches_total", "lag_seconds")] == [2, 1, 0]


def test_samples_outside_the_servers_hour_are_counted_and_not_sent(serve, start_daemon, folder):
    old, recent, _ = (replay_recent(folder, minutes_ago, seconds=2)["samples"] for minutes_ago in (61, 50, -20))
    mock = serve()
    state = settled_shipping(shipper(start_daemon, mock, window="1m"), dropped_batches=1)
    assert (state["expired_samples"], state["samples"]) == (old, recent)
    assert mock.stacks().total() == recent * 10_000_000 and "future" in state["last_error"]


def test_live_events_labels_and_deep_stacks_are_made_to_fit(serve, start_daemon, spawn, compile_program, folder):
    deep = spawn(compile_program("deep.c", f"-Dbottom=a{'ż' * 1500}"), 200, 1100, "wait")
    labels = ["k8s.pod=a\"b\\", "k8s-pod=twice", "9=nine", "__name__=mine", f"container_id={'c' * 64}",
              *(f"l{i}=v" for i in range(19))]
    mock = serve()
    daemon = start_daemon("--pid", deep.pid, "--event", "cpu-clock,task-clock", "--frequency", 499, "--pyroscope",
                          mock.url, "--ship-window", "1s", *(f"--label={label}" for label in labels))
    puppet = spawn(compile_program("heap/puppet.c"), env=preloaded(folder), bufsize=0)
    puppet.stdin.write(b"first 5000\n")
    assert puppet.stdout.readline() == b"done\n"
    deep.finish()
    daemon.stop()
    settled_shipping(restarted := shipper(start_daemon, mock))  # the first has only a moment for its last windows
    restarted.stop()

    assert {profile.labels["__name__"] for profile in mock.profiles} == {"process_cpu", "task_clock", "memory"}
    assert mock.stacks(__name__="memory", __delta__="false").through("obey", "first").total() == 5000
    [process] = Store(daemon.store).list("processes", "--all", "--event", "cpu-clock")
    [unit] = {profile.labels.get("unit") for profile in mock.profiles}
    assert unit in (process["unit"], None)  # None unless the tests run in a unit whose name lasts
    cpu = mock.stacks(__name__="process_cpu", service_name=unit or "deep", k8s_pod='a"b\\', x9="nine",
                      x__name__="mine", container_id="c" * 64, l18="v")
    stored = Store(daemon.store).folded("--all", "--event", "cpu-clock").total()
    assert round(cpu.total() * 499 / 1e9) == stored
    cut = cpu.where(lambda stack: len(stack) == 1001 and stack[1] == "[truncated]")
    assert cut.through("descend", "a" + "ż" * 1023).total() > cpu.total() / 2
