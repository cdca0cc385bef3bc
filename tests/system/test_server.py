"""The HTTP API, read by curl and Python's client, and with clients that misbehave."""

import contextlib
import http.client
import json
import os
import select
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import require, run, wait_until

MIB = 1 << 20
EXPORT = "/v1/export?format=folded"


@pytest.fixture(scope="module")
def store(record, compile_program):
    """Its folded export is far larger than what a socket holds."""
    store = record(compile_program("deep.c", f"-Ddescend={'d' * 2000}"), 50, 600)
    assert len(store.export("folded")) > MIB
    return store


@pytest.fixture
def daemon(store, start_daemon):
    return start_daemon("--no-collect", "--store", store.path)


@pytest.fixture
def connect(daemon, cleanup):
    """connect(data) gives a connection that has sent the data."""
    def connect(data=b""):
        connection = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        connection.connect(str(daemon.socket))
        connection.settimeout(60)
        connection.sendall(data)
        return connection
    return connect


def request(target, method="GET", version="1.1", length=None):
    headers = "Host: test\r\n" + (f"Content-Length: {length}\r\n" if length else "")
    return f"{method} {target} HTTP/{version}\r\n{headers}\r\n".encode()


def reply(connection):
    response = http.client.HTTPResponse(connection)
    response.begin()
    return response


def curl(daemon, target, *options, **settings):
    return run(require("curl"), "-sS", "--unix-socket", daemon.socket, *options, f"http://perfconvd{target}",
               **settings)


def holdings(daemon):
    """How many threads the child has, which is the process that answers; and descriptors, which only root may see."""
    [child] = daemon.children()
    return [len(os.listdir(f"/proc/{child}/{kind}")) for kind in (["task", "fd"] if os.geteuid() == 0 else ["task"])]


def test_curl_gets_what_the_client_gets(daemon):
    assert curl(daemon, EXPORT + "&since=1h", text=False).stdout == daemon.export("folded")
    assert json.loads(curl(daemon, "/v1/list?what=processes&all").stdout) == daemon.list("processes")


def test_status_has_the_promised_keys(daemon, store):
    status = json.loads(curl(daemon, "/v1/status").stdout)
    assert status["version"] and status["backend"] is None
    assert status["samples"]["stored"] == store.folded().total()
    assert status["samples"].keys() >= {"lost", "truncated"}
    assert status["store"]["bytes"] > 0 and status["store"]["segments"] == 1
    assert status["store"]["oldest"] == store.list("runs")[0]["first"]


def test_notes_are_headers(connect):
    assert "run 1" in reply(connect(request(EXPORT))).getheader("Perfconv-Note")


def test_refusals_are_a_status_and_json(connect):
    for data, status, word in [
        (request("/v2/status"), 404, "/v1/status"),
        (request("/v1/status?verbose=1"), 400, "verbose"),
        (request("/v1/status?since=1h"), 400, "since"),
        (request("/v1/list?what=cats"), 400, "processes"),
        (request("/v1/export"), 400, "format"),
        (request("/v1/export?format=jpeg"), 400, "jpeg"),
        (request(EXPORT + "&merge=x"), 400, "merge"),
        (request(EXPORT + "&%ff%1b=1"), 400, "'?_'"),
        (request(EXPORT + "&comm=%zz"), 400, "escape"),
        (request(EXPORT + "&since=teatime"), 400, "teatime"),
        (request(EXPORT + "&comm=nobody"), 404, "samples"),
        (request(EXPORT, "POST", length=1) + b"x", 400, "side file"),
        (b"\x00\xff\r\n\r\n", 400, "not valid HTTP"),
        (request("/" + "x" * 40_000), 400, "32 KiB"),
        (request(EXPORT, "POST", length=64 * MIB + 1), 413, "64 MiB"),
        (request("/v1/status", "DELETE"), 405, "GET"),
        (request("/v1/status", version="1.0"), 505, "HTTP/1.1"),
    ]:
        response = reply(connect(data))
        assert response.status == status and word in json.load(response)["error"], data


def test_a_posted_side_file_reaches_the_format(daemon, folder):
    (folder / "side").write_bytes(b"not an eventlog" * 200_000)
    result = curl(daemon, "/v1/export?format=eventlog&merge=side", "--data-binary", f"@{folder / 'side'}")
    assert "eventlog" in json.loads(result.stdout)["error"]


def test_a_client_that_has_finished_sending_gets_its_whole_reply(connect, store):
    connection = connect(request(EXPORT) + b"trailing rubbish")
    connection.shutdown(socket.SHUT_WR)
    assert reply(connection).read() == store.export("folded")


def test_many_clients_at_once_get_the_same_reply(connect, store):
    expected = store.export("folded")
    connections = [connect(request(EXPORT)) for _ in range(32)]
    with ThreadPoolExecutor(len(connections)) as pool:
        assert all(pool.map(lambda connection: reply(connection).read() == expected, connections))


def test_stalled_clients_hold_up_nobody_and_vanished_ones_leave_nothing(daemon, connect, store):
    expected = store.export("folded")
    assert daemon.export("folded") == expected  # whatever the first query leaves open is then counted
    before = holdings(daemon)
    stalled = [connect(request(EXPORT)) for _ in range(40)]
    assert daemon.export("folded") == expected
    for connection in stalled:
        connection.close()
    wait_until(lambda: all(now <= then for now, then in zip(holdings(daemon), before)), "queries to end")


def test_a_slow_reader_loses_nothing(daemon, connect, store):
    response = reply(connect(request(EXPORT)))
    expected = daemon.export("folded")
    assert response.read() == expected


def test_silent_connections_make_room_for_others(daemon, connect):
    for _ in range(300):
        connect(b"GET /v1/sta")
    assert daemon.ctl("status", timeout=25).stdout  # sooner than they would time out


def test_request_bodies_share_one_budget(daemon, connect):
    body = bytes(60 * MIB)
    connections = [connect(request(EXPORT, "POST", length=64 * MIB)) for _ in range(4)]
    for connection in connections:
        with contextlib.suppress(ConnectionError):
            connection.sendall(body)
    refused = select.select(connections, [], [], 20)[0]
    assert [reply(connection).status for connection in refused] == [503]
    assert daemon.status()["version"]


def test_a_reply_cut_short_by_shutdown_does_not_look_complete(daemon, connect):
    response = reply(connect(request(EXPORT)))
    daemon.stop()
    assert response.status == 200
    with pytest.raises(http.client.IncompleteRead):
        response.read()
