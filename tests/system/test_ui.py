"""perfconvctl ui as a server: its guards and its relay. tests/readers/test_browser.py tests its page."""

import json
import queue
import re
import signal
import socket
import threading
from http.client import IncompleteRead
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import pytest

from harness import ROOT, Source, perfconvctl
from harness.commands import TIMEOUT_SECONDS
from harness.ui import FlameGraph, Ui

CHUNKED = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.fixture(scope="module")
def store(compile_program, record):
    return record(compile_program("three_to_one.c"), 100)


@pytest.fixture(scope="module")
def ui(store):
    with Ui(store) as running:
        yield running


@pytest.fixture
def slow_daemon(folder, cleanup):
    """Answers /v1/status, and leaves other requests to the test, as (head, connection) in `waiting`."""
    listener = cleanup.enter_context(socket.create_server(str(folder / "socket"), family=socket.AF_UNIX))
    source = Source("--socket", folder / "socket")
    source.waiting = queue.Queue()

    def serve():
        while True:
            try:
                connection, _ = listener.accept()
            except OSError:
                return
            connection.settimeout(TIMEOUT_SECONDS)
            if (head := connection.recv(65536)).startswith(b"GET /v1/status"):
                connection.sendall(CHUNKED + b"2\r\n{}\r\n0\r\n\r\n")
                connection.close()
            else:
                source.waiting.put((head, connection))

    threading.Thread(target=serve, daemon=True).start()
    cleanup.callback(listener.shutdown, socket.SHUT_RDWR)
    return source


def status_of_raw(ui, request):
    with socket.create_connection(("127.0.0.1", ui.port), TIMEOUT_SECONDS) as connection:
        connection.sendall(request)
        return int(connection.recv(65536).split()[1])


def test_it_listens_on_loopback_alone(ui):
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    assert [row[1] for row in rows if row[1].endswith(f":{ui.port:04X}") and row[3] == "0A"] == [
        f"0100007F:{ui.port:04X}"]


def test_the_address_holds_the_selection_and_a_new_token(store, ui):
    with Ui(store, "--comm", "a&b#c", "--pid", 1, "--pid", 2, "--since", "@5") as other:
        assert parse_qsl(urlsplit(other.url).query) == [
            ("comm", "a&b#c"), ("pid", "1"), ("pid", "2"), ("since", "@5.000000000")]
        assert re.fullmatch("[0-9a-f]{32}", other.token) and other.token != ui.token


def test_a_query_needs_the_whole_token_in_its_header(ui):
    near_miss = ui.token[:-1] + ("0" if ui.token[-1] != "0" else "1")
    for value in (None, "Bearer ", f"Bearer {near_miss}", f"Bearer {ui.token[:-1]}", f"Bearer {ui.token}0", ui.token):
        assert ui.request("/v1/status", Authorization=value).status == 401
    for path in (f"/v1/status?token={ui.token}", "/ui.js/../v1/status", "//v1/status", "/%761/status",
                 "/page/v1/status"):
        assert ui.request(path, Authorization=None, Cookie=f"token={ui.token}").status == 401
    assert ui.request("/v1/status").status == 200


@pytest.mark.parametrize("path", ["/", "/v1/status"])
def test_only_loopback_names_are_accepted_as_the_host(ui, path):
    for host in ("site.invalid", f"site.invalid:{ui.port}", "127.0.0.1.site.invalid", "localhost:1@site.invalid", ""):
        assert ui.request(path, Host=host).status == 403
    for host in (f"localhost:{ui.port}", "127.0.0.1:8080", "[::1]:1"):
        assert ui.request(path, Host=host).status == 200


def test_malformed_requests_are_refused(ui):
    for request, status in [
        (b"GET / HTTP/1.1\r\n\r\n", 403),
        (b"\r\n\r\n", 400),
        (b"GET /\0 HTTP/1.1\r\nHost: localhost\r\n\r\n", 400),
        (b"GET / HTTP/1.1\r\nHost: site.invalid\r\nHost: localhost\r\n\r\n", 400),
        (b"POST /v1/export HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", 401),
        (b"OPTIONS /v1/status HTTP/1.1\r\nHost: localhost\r\n\r\n", 405),
        (b"GET /" + b"a" * 40000 + b" HTTP/1.1\r\n\r\n", 431),
    ]:
        assert status_of_raw(ui, request) == status
    assert ui.request("/v1/export?format=eventlog", b"x", **{"Content-Length": str(65 << 20)}).status == 413


@pytest.mark.parametrize("path", ["/", "/v1/export?format=flamegraph", "/v1/nothing"])
def test_every_reply_forbids_inline_scripts_and_other_origins(ui, path):
    headers = ui.request(path).headers

    assert headers["Content-Security-Policy"].startswith("default-src 'none'; script-src 'self';")
    assert "unsafe" not in headers["Content-Security-Policy"]
    assert (headers["Referrer-Policy"], headers["X-Content-Type-Options"]) == ("no-referrer", "nosniff")
    assert "Access-Control-Allow-Origin" not in headers


def test_it_serves_every_file_that_the_page_names(ui):
    pending, served = {""}, set()
    while pending:
        served.add(name := pending.pop())
        reply = ui.request(f"/{name}", Authorization=None)
        assert reply.body == (ROOT / "client/web" / (name or "ui.html")).read_bytes()
        pending |= set(re.findall(r'(?:href="|src="|from "\./)([^"]+)"', reply.body.decode())) - served
    assert "flame.js" in served


def test_the_page_offers_every_format(ui):
    formats = json.loads(ui.request("/v1/export?format=x").body)["error"].split("the formats are ")[1].split(", ")
    assert sorted(re.findall(r'{ name: "(\w+)"', ui.request("/downloads.js").body.decode())) == sorted(formats)


def test_replies_are_the_daemons(store, ui):
    graph = FlameGraph(json.loads(ui.request("/v1/flamegraph").body)["graph"])
    refusal = ui.request("/v1/flamegraph?comm=absent")

    assert graph.data == FlameGraph.from_page(store.export("flamegraph")).data
    assert ui.request("/v1/export?format=pprof").body == store.export("pprof")
    assert refusal.status == 404 and b"no samples match" in refusal.body


def test_notes_and_a_long_reply_pass_through(slow_daemon):
    body = bytes(range(256)) * 32768
    with Ui(slow_daemon) as ui:
        connection = ui.send("/v1/export")
        with slow_daemon.waiting.get(timeout=TIMEOUT_SECONDS)[1] as query:
            head = CHUNKED.replace(b"OK\r\n", b"OK\r\nPerfconv-Note: early\r\nContent-Type: a/b\r\n")
            sender = threading.Thread(target=query.sendall,
                                      args=[b"%s%x\r\n%s\r\n0\r\n\r\n" % (head, len(body), body)])
            sender.start()
            response = connection.getresponse()
            assert (response.headers["Perfconv-Note"], response.headers["Content-Type"]) == ("early", "a/b")
            assert response.read() == body
            sender.join()


def test_the_page_gets_late_notes_after_the_body_and_asks_for_utc(slow_daemon):
    with Ui(slow_daemon) as ui:
        connection = ui.send("/page/v1/export?format=folded")
        head, query = slow_daemon.waiting.get(timeout=TIMEOUT_SECONDS)
        with query:
            assert head.startswith(b"GET /v1/export?format=folded ") and b"\r\nPerfconv-Times: utc\r\n" in head
            query.sendall(CHUNKED.replace(b"OK\r\n", b"OK\r\nPerfconv-Note: early\r\n")
                          + b'4\r\nbody\r\n0\r\nPerfconv-Note: "late"\r\n\r\n')
            reply = connection.getresponse().read()
    assert reply[:4] == b"body" and json.loads(reply[4:-10]) == ["early", '"late"']
    assert int(reply[-10:]) == len(reply) - 14


def test_a_client_that_goes_on_sending_too_large_a_body_still_gets_the_refusal(ui):
    reply = ui.request("/v1/export?format=eventlog", bytes(4 << 20), **{"Content-Length": str(65 << 20)})
    assert reply.status == 413 and "64 MiB" in json.loads(reply.body)["error"]
    assert reply.headers["X-Content-Type-Options"] == "nosniff"


def test_a_side_file_reaches_the_daemon_whole(slow_daemon):
    body = bytes(range(256)) * 8192
    with Ui(slow_daemon) as ui:
        sender = threading.Thread(target=ui.request, args=("/v1/export", body))
        sender.start()
        received, query = slow_daemon.waiting.get(timeout=TIMEOUT_SECONDS)
        with query:
            while len(received.partition(b"\r\n\r\n")[2]) < len(body):
                received += query.recv(1 << 20)
        sender.join()
        assert received.partition(b"\r\n\r\n")[2] == body and ui.token.encode() not in received


def test_a_slow_query_holds_up_no_other_and_ends_with_its_browser(slow_daemon):
    with Ui(slow_daemon) as ui, socket.create_connection(("127.0.0.1", ui.port)):
        slow = ui.send("/v1/flamegraph")
        with slow_daemon.waiting.get(timeout=TIMEOUT_SECONDS)[1] as query:
            assert ui.request("/v1/status").status == 200
            slow.close()
            assert query.recv(1) == b""


def test_a_reply_that_breaks_off_does_not_look_whole(slow_daemon):
    with Ui(slow_daemon) as ui:
        connection = ui.send("/v1/export")
        with slow_daemon.waiting.get(timeout=TIMEOUT_SECONDS)[1] as query:
            query.sendall(CHUNKED + b"2\r\nab\r\n1;error=failed\r\n")
        with pytest.raises(IncompleteRead):
            connection.getresponse().read()


def test_an_interrupt_ends_it_during_a_query(slow_daemon):
    with Ui(slow_daemon) as ui:
        connection = ui.send("/v1/flamegraph")
        with slow_daemon.waiting.get(timeout=TIMEOUT_SECONDS)[1] as query:
            ui.stop(signal.SIGINT)
            assert query.recv(1) == b""
        connection.close()


def test_it_outlives_a_restart_of_the_daemon(start_daemon):
    daemon = start_daemon("--no-collect")
    with Ui(daemon) as ui:
        daemon.stop()
        reply = ui.request("/v1/status")
        assert reply.status == 502 and b"no daemon is listening" in reply.body
        start_daemon("--no-collect")
        assert ui.request("/v1/status").status == 200


def test_it_says_why_it_cannot_start(store, ui, folder):
    taken = store.ctl("ui", "--port", ui.port, check=False)
    absent = perfconvctl("--socket", folder / "none", "ui", check=False)

    assert taken.returncode == 1 and f"cannot listen on 127.0.0.1:{ui.port}" in taken.stderr
    assert absent.returncode == 1 and "no daemon is listening" in absent.stderr
    assert store.ctl("ui", "--port", 65536, check=False).returncode == 2
