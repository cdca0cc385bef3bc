"""A server that is silent, endless or not ClickHouse at all costs the host nothing."""

import base64
import os
import random
import re
import socket
import threading
from pathlib import Path

import pytest

from harness import BUILD, run, wait_until
from harness.clickhouse import PASSWORD, USER
from harness.daemon import daemon_command
from harness.web_server import web_server


@pytest.fixture
def serve(cleanup):
    return lambda answer: cleanup.enter_context(web_server(answer))


def peak_memory(daemon):
    """In MiB, of the daemon and its children."""
    pids = [daemon.pid, *Path(f"/proc/{daemon.pid}/task/{daemon.pid}/children").read_text().split()]
    return sum(int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) for pid in pids) / 1024


def test_a_silent_server_costs_no_samples_and_does_not_delay_stopping(hosts, serve, cleanup, compile_program, spawn):
    released = threading.Event()
    server = serve(lambda request: released.wait())
    cleanup.callback(released.set)
    first, second = (spawn(compile_program("three_to_one.c"), time, "wait") for time in (100, 1000))
    daemon = hosts.start("a", server.url, "--pid", first.pid, "--pid", second.pid, "--frequency", 499)
    first.finish()
    wait_until(lambda: server.requests, "a request")
    second.finish()

    assert daemon.folded("--pid", second.pid).total() > 400
    assert daemon.status()["samples"]["lost"] == 0
    assert hosts.shipping(daemon)["lag_seconds"] > 0 and len(server.requests) == 1
    daemon.process.terminate()
    assert daemon.process.wait(30) == 0, "a request may take 60 s"


def test_queries_to_a_silent_server_hold_up_no_local_one(hosts, serve, cleanup, sealed_store, spawn):
    released = threading.Event()
    server = serve(lambda request: released.wait())
    cleanup.callback(released.set)
    daemon = hosts.serve("a", server.url, sealed_store)
    for _ in range(4):
        spawn(BUILD / "perfconvctl", *daemon.address, "top", "--fleet")
    wait_until(lambda: len(server.requests) == 5, "four queries, and a batch")

    assert daemon.folded() == sealed_store.folded()


def test_an_endless_answer_is_cut_off(hosts, serve, sealed_store):
    def flood(request):
        request.send_response(200)
        request.end_headers()
        while True:
            request.wfile.write(bytes(65536))

    daemon = hosts.serve("a", serve(flood).url, sealed_store)
    assert "is larger than 1" in hosts.failure(daemon)
    assert peak_memory(daemon) < 200


def test_a_web_server_is_not_taken_for_the_fleet_store(hosts, serve, sealed_store):
    daemon = hosts.serve("a", serve(lambda request: request.reply(200, b"<h1>It works!</h1>")).url, sealed_store)
    assert "does not answer as ClickHouse does" in hosts.failure(daemon)
    assert hosts.shipping(daemon)["samples"] == 0
    assert "malformed" in daemon.ctl("list", "hosts", "--fleet", check=False).stderr


def test_damaged_answers_never_harm_the_daemon(hosts, serve, server, sealed_store):
    generator = random.Random(1)

    def damage(request):
        status, body = request.forward(server.http_port)
        body = bytearray(body)
        if status == 200 and body and generator.random() < 0.4:
            body[generator.randrange(len(body))] = generator.randrange(256)
            del body[generator.randrange(2 * len(body)):]
        request.reply(status, body)

    daemon = hosts.serve("a", serve(damage).url, sealed_store)
    hosts.wait_until_shipped(daemon)
    commands = [["export", "--format", "folded"], ["list", "processes"]] * 25
    assert {daemon.ctl(*command, "--fleet", "--all", check=False).returncode for command in commands} == {0, 1}
    assert daemon.folded() == sealed_store.folded()


def test_credentials_that_a_server_repeats_are_not_shown(hosts, serve, sealed_store):
    server = serve(lambda request: request.reply(500, f"\033[2J{request.headers['Authorization']} {PASSWORD}".encode()))
    daemon = hosts.serve("a", server.url, sealed_store)
    assert "answered 500" in hosts.failure(daemon)

    encoded = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
    assert server.requests[0].headers["Authorization"] == f"Basic {encoded}"
    shown = daemon.log() + daemon.ctl("status").stdout + daemon.ctl("status", "--json").stdout + \
        daemon.ctl("list", "hosts", "--fleet", check=False).stderr
    assert "****" in shown
    assert not any(text in shown for text in (encoded, PASSWORD[:6], "\033"))


def test_neither_a_redirect_nor_the_environment_sends_credentials_elsewhere(hosts, serve, sealed_store):
    elsewhere = serve(lambda request: request.reply(200))
    server = serve(lambda request: request.reply(307, Location=elsewhere.url))
    environment = {**os.environ, "http_proxy": elsewhere.url, "no_proxy": "", "NO_PROXY": ""}
    daemon = hosts.serve("a", server.url, sealed_store, env=environment)
    assert "redirects are not followed" in hosts.failure(daemon)
    assert not elsewhere.requests


def test_an_idle_host_sends_and_writes_next_to_nothing(hosts, serve, compile_program):
    server = serve(lambda request: request.reply(200))
    daemon, _ = hosts.sample("idle", server.url, [compile_program("three_to_one.c"), 1])
    [log] = daemon.store.glob("*.open-wal")
    busy, program = hosts.sample("busy", serve(lambda request: request.reply(200)).url,
                                 [compile_program("three_to_one.c"), 100])
    size = log.stat().st_size
    program.finish()
    hosts.wait_until_shipped(busy)  # by when the other has had its turns
    assert log.stat().st_size == size
    daemon.stop()

    [request] = server.requests
    assert "INSERT INTO perfconv.coverage" in request.text and len(request.body) < 200


@pytest.mark.parametrize("options, cause", [
    (["--clickhouse", "http://me:hunter2@{address}"], "--clickhouse-credentials"),
    (["--clickhouse", "http://{address}/?password=hunter2"], "--clickhouse-credentials"),
    (["--clickhouse", "{address}"], "http://HOST:PORT"),
    (["--clickhouse", "http://{address}", "--clickhouse-credentials", "{folder}/absent"], "No such file"),
    (["--clickhouse", "http://{address}", "--clickhouse-credentials", "{folder}/two-lines"], "one line"),
    (["--clickhouse", "http://{address}", "--tls-ca", "{folder}/two-lines"], "no certificate"),
    (["--clickhouse-credentials", "{folder}/two-lines"], "needs --clickhouse"),
    (["--ship-window", "7s"], "divide an hour"),
])
def test_bad_settings_are_refused_without_quoting_secrets(options, cause, folder):
    (folder / "two-lines").write_text("me\nhunter2\n")
    with socket.create_server(("127.0.0.1", 0)) as own:
        words = [word.format(address=f"127.0.0.1:{own.getsockname()[1]}", folder=folder) for word in options]
        result = run(*daemon_command(folder, "--no-collect", *words), check=False)
    assert result.returncode == 2 and cause in result.stderr and "hunter2" not in result.stderr


def test_without_a_fleet_store_libcurl_is_not_loaded_and_fleet_says_what_it_needs(start_daemon):
    daemon = start_daemon("--no-collect")
    result = daemon.ctl("list", "hosts", "--fleet", check=False)
    assert result.returncode == 2 and "with the setting clickhouse" in result.stderr
    assert "libcurl" not in Path(f"/proc/{daemon.pid}/maps").read_text()
