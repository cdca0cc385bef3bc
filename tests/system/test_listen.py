"""The TCP listener: what it serves, and to whom. Every address that is bound here is on loopback."""

import select
import signal
import socket
import time

import pytest

from harness import Stacks, run, unavailable, wait_until
from harness.daemon import daemon_command
from harness.faults import lose_samples
from harness.heap import preloaded, tell
from harness.listener import LISTEN, Listener

TOKEN = "a-token-for-the-tests"
ROUTES = ["/metrics", "/debug/pprof/heap", "/debug/pprof/profile?seconds=1"]


@pytest.fixture
def idle(start_daemon):
    return start_daemon("--no-collect", *LISTEN)


@pytest.fixture
def token_file(folder):
    (folder / "token").write_text(f"{TOKEN}\n")
    return folder / "token"


def test_a_profile_has_exactly_the_samples_of_its_window(compile_program, spawn, start_daemon):
    program = spawn(compile_program("spinner.c"), 600_000, "wait")
    daemon = start_daemon("--pid", program.pid, "--frequency", 499, *LISTEN)
    program.go()
    wait_until(lambda: daemon.status()["samples"]["stored"] > 20, "samples before the window")
    asked = time.time()
    profile = Listener(daemon).profile("/debug/pprof/profile?seconds=1")
    assert asked <= profile.time <= time.time() - 1 and profile.duration == 1
    assert (profile.types, profile.period_type) == (["samples/count", "cpu/nanoseconds"], "cpu/nanoseconds")

    stored = daemon.folded("--since", f"@{profile.time:.7f}", "--until", f"@{profile.time + 1:.7f}")
    expected = Stacks()
    for stack, count in stored.items():
        expected[("", *(frame.removesuffix("_[k]") for frame in stack[1:]))] += count
    assert (profile.stacks() - expected).total() + (expected - profile.stacks()).total() <= 1  # a float's rounding
    assert profile.stacks().through("main", "a", "b").total() > 0


def test_a_quiet_window_is_an_empty_profile(idle):
    cpu, heap = (Listener(idle).profile(f"/debug/pprof/{name}") for name in ("profile?seconds=1", "heap"))
    assert (cpu.samples, cpu.duration, cpu.types) == ([], 1, ["samples/count", "cpu/nanoseconds"])
    assert heap.samples == [] and heap.types[-1] == "inuse_space/bytes"


def test_the_heap_has_what_is_live_whenever_it_was_allocated(compile_program, spawn, start_daemon, folder):
    listener = Listener(start_daemon("--pid", spawn("cat").pid, *LISTEN))
    program = spawn(compile_program("heap/puppet.c"), env=preloaded(folder))
    tell(program, "first 5000", "second 700", "free")

    def sizes(profile, sample_type):
        return [profile.stacks(sample_type).through("obey", name).total() for name in ("first", "second")]

    recent, later = listener.profile("/debug/pprof/heap"), listener.profile("/debug/pprof/heap?seconds=1")
    assert sizes(recent, "inuse_space/bytes") == sizes(later, "inuse_space/bytes") == [5000, 0]
    assert (sizes(recent, "alloc_space/bytes"), sizes(later, "alloc_space/bytes")) == ([5000, 700], [0, 0])
    # Parca adds up the profiles that have a duration.
    assert (recent.duration, recent.period_type) == (0, "space/bytes") and later.duration >= 1


def test_metrics_count_what_this_daemon_stored(compile_program, spawn, start_daemon, folder):
    program = spawn(compile_program("deep.c"), 200, 5000, "wait")
    options = ("--pid", program.pid, "--backend", "perf", "--frequency", 499, *LISTEN)
    daemon = start_daemon(*options)
    program.finish()
    status, metrics = daemon.status(), Listener(daemon).metrics()

    def total(name):
        return sum(value for key, value in metrics.items() if key.startswith(f"perfconv_samples_{name}_total"))

    assert all(total(name) == status["samples"][name] for name in ("stored", "lost", "truncated"))
    cause = next(problem["cause"] for problem in status["problems"] if problem["kind"] == "truncated")
    assert metrics[f'perfconv_samples_truncated_total{{cause="{cause}"}}'] > 0
    assert metrics[f'perfconv_info{{version="{status["version"]}",backend="perf"}}'] == 1
    assert metrics["perfconv_store_bytes"] > 0 and metrics["perfconv_store_writable"] == 1
    assert metrics["process_cpu_seconds_total"] > 0 and metrics["process_resident_memory_bytes"] > 2**20

    # They are not sums over the store, which shrink when it forgets.
    daemon.stop()
    assert Listener(start_daemon("--pid", spawn("cat").pid, *LISTEN)).metrics()["perfconv_samples_stored_total"] < 10


def test_metrics_count_losses_by_cause(compile_program, start_daemon, cgroup):
    daemon = start_daemon("--cgroup", cgroup, "--backend", "perf", "--frequency", 9999, *LISTEN, start_new_session=True)
    lose_samples(daemon, cgroup, compile_program("spinner.c"), 700)
    lost = {f'perfconv_samples_lost_total{{cause="{problem["cause"]}"}}': problem["count"]
            for problem in daemon.status()["problems"] if problem["kind"] == "lost"}
    assert lost and lost.items() <= Listener(daemon).metrics().items()


def test_nothing_else_is_served(idle):
    listener = Listener(idle)
    for path in ("/", "/v1/status", "/v1/export?format=folded", "/metrics/../v1/status", "/debug/pprof/allocs"):
        assert listener.get(path)[0] == 404
    for query in ("seconds=0", "seconds=301", "seconds=x", "seconds=1&all=1", "seconds=1&fleet=1"):
        assert listener.get(f"/debug/pprof/profile?{query}")[0] == 400
    assert b"300" in listener.get("/debug/pprof/profile?seconds=301")[1]
    assert listener.get("/metrics", method="POST")[0] == 405
    assert listener.get("/metrics", method="POST", body=b"x")[0] == 413


def test_without_a_token_the_host_header_must_name_loopback(idle):
    listener = Listener(idle)
    for host in ("localhost", "LOCALHOST:9", "127.0.0.1", "[::1]", "[::1]:9"):
        assert listener.get("/metrics", Host=host)[0] == 200
    for host in ("", "example.com", "localhost.example.com:9", "127.0.0.1.example.com"):
        assert {listener.get(path, Host=host)[0] for path in ROUTES} == {403}


def test_a_token_guards_every_route_and_is_never_shown(start_daemon, token_file):
    daemon = start_daemon("--no-collect", *LISTEN, "--listen-token-file", token_file)
    listener = Listener(daemon)
    assert {listener.get(path)[0] for path in [*ROUTES, "/other"]} == {401}
    for wrong in ("Bearer", f"Bearer {TOKEN[:-1]}", f"Bearer {TOKEN * 2}", f"Bearer {TOKEN.upper()}", TOKEN):
        assert listener.get("/metrics", Authorization=wrong)[0] == 401
    status, body = listener.get("/metrics", Authorization=f"Bearer {TOKEN}", Host="example.com")
    assert status == 200
    assert TOKEN not in daemon.log() + str(daemon.status()) + body.decode()


# Should the refusal ever break, the socket's path, which is too long, ends the daemon before it binds.
@pytest.mark.parametrize("options, cause", [
    *((["--listen", address], "beyond loopback") for address in ("0.0.0.0:7071", "[::]:7071", "192.0.2.1:7071")),
    *((["--listen", address], "ADDR:PORT") for address in ("7071", ":7071", "::1:7071", "127.0.0.1:65536")),
    (["--listen-token-file", "/dev/null"], "needs --listen"),
    ([*LISTEN, "--listen-token-file", "/dev/null"], "one line"),
])
def test_a_bad_listener_is_refused_at_the_start(options, cause, folder):
    result = run(*daemon_command(folder, "--no-collect", "--socket", folder / ("x" * 200), *options), check=False)
    assert result.returncode == 2 and cause in result.stderr


def test_a_port_in_use_is_named(idle, folder):
    address = Listener(idle).address
    result = run(*daemon_command(folder / "second", "--no-collect", "--listen", address), check=False)
    assert result.returncode == 1 and f"cannot listen on {address}" in result.stderr


def test_ipv6(start_daemon):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        unavailable("needs the IPv6 address ::1")
    assert Listener(start_daemon("--no-collect", "--listen", "[::1]:0")).metrics()


def test_waiting_and_silent_clients_hold_up_nobody(idle, cleanup):
    listener = Listener(idle)
    waiting = [listener.send("/debug/pprof/profile?seconds=300") for _ in range(17)]
    [refused], _, _ = select.select([connection.sock for connection in waiting], [], [], 120)
    assert refused.recv(12) == b"HTTP/1.1 503"
    assert listener.metrics()

    host, port = listener.address.split(":")
    for _ in range(100):
        cleanup.enter_context(socket.create_connection((host, port)))
    assert "no samples" in idle.ctl("export", "--format", "folded", check=False).stderr
    assert listener.metrics()

    for connection in waiting:
        connection.close()
    wait_until(lambda: listener.get("/debug/pprof/heap")[0] == 200, "the places of clients that left")


def test_a_reload_takes_a_new_token_and_refuses_a_new_address(start_daemon, folder, token_file):
    config = folder / "perfconvd.conf"
    config.write_text(f"listen = 127.0.0.1:0\nlisten-token-file = {token_file}\n")
    daemon = start_daemon("--no-collect", "--config", config)
    listener = Listener(daemon)
    token_file.write_text(f"new-{TOKEN}")
    daemon.reload()
    assert [listener.get("/metrics", Authorization=f"Bearer {new}{TOKEN}")[0] for new in ("", "new-")] == [401, 200]

    for count, text in enumerate(["listen = 127.0.0.2:0\n", ""], 1):
        config.write_text(text)
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(lambda: daemon.log().count("listen takes a restart") == count, "the refusal")
    assert listener.get("/metrics")[0] == 401
