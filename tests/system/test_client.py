"""perfconvctl's command line, its messages and its output files."""

import gzip
import os
import pty
import resource
import signal
import socket
import stat
import subprocess
import threading

import pytest

from harness import BUILD, Store, perfconvctl, require, require_root, run, unavailable

HEAD = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"


@pytest.fixture(scope="module")
def store(record, compile_program):
    return record(compile_program("spinner.c"), 200)


@pytest.fixture
def listener(folder):
    """A socket at folder/socket, for a test that plays the daemon."""
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(folder / "socket"))
        server.listen()
        server.settimeout(60)
        yield server


def start_export(spawn, listener, *options):
    """Gives a client, the connection on which it waits for its reply, and its request."""
    client = spawn(BUILD / "perfconvctl", "--socket", listener.getsockname(), "export", "--format", "folded",
                   *options, stderr=subprocess.PIPE, text=True)
    connection = listener.accept()[0]
    return client, connection, connection.recv(65536)


def assert_fails(result, status, *words):
    assert result.returncode == status, result.stderr
    assert len(result.stderr.splitlines()) == 1, result.stderr
    assert not result.stdout
    for word in words:
        assert str(word) in result.stderr


def test_each_command_explains_itself():
    for command in ("status", "record", "export", "list"):
        assert f"\n  {command} " in perfconvctl("--help").stdout
        assert perfconvctl(command, "--help").stdout.startswith(f"Usage: perfconvctl {command} ")
    assert perfconvctl("--version").stdout.startswith("perfconvctl 0.")


def test_help_names_every_format_of_the_daemon(store):
    refusal = store.ctl("export", "--format", "none", check=False).stderr
    formats = refusal.strip().split("the formats are ")[1].split(", ")
    text = perfconvctl("export", "--help").stdout
    assert "folded" in formats and [name for name in formats if f" {name} " not in text] == []


@pytest.mark.parametrize("arguments, word", [
    ("", "no command"),
    ("frobnicate", "frobnicate"),
    ("status --frobnicate", "--frobnicate"),
    ("status extra", "extra"),
    ("status --socket x", "not both"),
    ("list", "processes"),
    ("list cats", "cats"),
    ("export", "--format"),
    ("export --format", "needs a value"),
    ("export --format jpeg", "heaptrack"),
    ("export --format folded --since teatime", "teatime"),
    ("export --format folded --pid me", "--pid"),
    ("export --format folded --comm a --comm b", "only once"),
    ("record", "--pid"),
    ("record --duration 1s -- true", "--duration"),
])
def test_a_usage_mistake_gets_one_line_and_status_2(store, arguments, word):
    assert_fails(store.ctl(*arguments.split(), check=False), 2, word)


def test_an_absent_daemon_is_named_with_the_way_to_start_it(folder):
    assert_fails(perfconvctl("status", "--socket", folder / "none", check=False), 1, folder / "none", "systemctl")


def test_a_refused_user_is_told_about_the_group(listener, folder, unprivileged):
    (folder / "socket").chmod(0)
    assert_fails(perfconvctl("--socket", folder / "socket", "status", user=unprivileged, check=False),
                 1, "permission", "group perfconv")


def test_reading_a_missing_store_does_not_create_it(folder):
    assert_fails(Store(folder / "none").ctl("status", check=False), 1, folder / "none")
    assert not (folder / "none").exists()


def test_the_environment_names_the_socket_unless_an_option_does(start_daemon, store):
    daemon = start_daemon("--no-collect")
    environment = {**os.environ, "PERFCONV_SOCKET": str(daemon.socket)}
    assert str(daemon.store) in perfconvctl("status", env=environment).stdout
    assert str(store.path) in perfconvctl("status", "--store", store.path, env=environment).stdout


def test_without_a_daemon_the_store_in_the_current_folder_is_read(store, folder):
    require_root("to hide the system's daemon")
    if run("unshare", "--mount", "true", check=False).returncode != 0:
        unavailable("needs a mount namespace")
    (folder / "perfconv.store").symlink_to(store.path)
    result = run("unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /run && exec "$0" export --format folded',
                 BUILD / "perfconvctl", cwd=folder)
    assert result.stdout.encode() == store.export("folded")
    assert "./perfconv.store" in result.stderr


def test_a_private_daemon_leaves_nothing_behind(store, folder):
    temporary = folder / ("long" * 40)
    temporary.mkdir()
    store.ctl("status", env={**os.environ, "TMPDIR": str(temporary)})
    assert list(temporary.iterdir()) == []


def test_status_and_lists_show_the_counts_of_the_export(store):
    total = store.folded().total()
    assert store.status()["samples"]["stored"] == total
    assert f"{total} stored" in store.ctl("status").stdout
    for what in ("runs", "processes", "events", "binaries", "units", "hosts"):
        rows = store.list(what)
        assert sum(row["samples"] for row in rows) == total
        header, *lines = store.ctl("list", what).stdout.splitlines()
        assert "SAMPLES" in header and len(lines) == len(rows) and str(rows[0]["samples"]) in lines[0].split()


def test_status_explains_problems_by_cause_and_binary(record, compile_program):
    stripped = record(compile_program("spinner.c", "-s"), 100)
    [problem] = [problem for problem in stripped.status()["problems"]
                 if problem["kind"] == "unnamed" and (problem["binary"] or "").endswith("/spinner")]
    text = stripped.ctl("status").stdout
    for key in ("cause", "binary", "explanation", "remedy"):
        assert problem[key] in text


def test_hostile_names_stay_text(record, compile_program):
    hostile = record(compile_program("spinner.c", "-s", name="\x1b[2J\n\udcff\"x"), 100)
    for command in ("status", "list runs", "list processes", "list binaries", "list processes --json"):
        result = hostile.ctl(*command.split(), text=False)
        text = (result.stdout + result.stderr).decode()
        assert "[2J" in text and "\x1b" not in text and "[2J\n" not in text


def test_output_files_are_compressed_by_their_names(store, folder):
    plain = store.export("heaptrack")
    assert store.export_to(folder / "out", "heaptrack").read_bytes() == plain
    assert gzip.decompress(store.export_to(folder / "out.gz", "heaptrack").read_bytes()) == plain
    assert run(require("zstd"), "-dc", store.export_to(folder / "out.zst", "heaptrack"), text=False).stdout == plain


def test_a_gzipped_format_is_not_compressed_twice(store, folder):
    assert store.export_to(folder / "out.pb.gz", "pprof").read_bytes() == store.export("pprof")


def test_output_goes_through_fifos_and_links(store, folder):
    os.mkfifo(folder / "fifo")
    received = []
    reader = threading.Thread(target=lambda: received.append((folder / "fifo").read_bytes()), daemon=True)
    reader.start()
    store.export_to(folder / "fifo", "folded")
    reader.join(60)
    assert received == [store.export("folded")] and (folder / "fifo").is_fifo()

    (folder / "file").touch(0o600)
    (folder / "link").symlink_to("file")
    assert store.export_to(folder / "link", "folded").is_symlink()
    assert (folder / "file").read_bytes() == received[0]
    assert stat.S_IMODE((folder / "file").stat().st_mode) == 0o600


def test_a_binary_format_refuses_a_terminal(store):
    master, terminal = pty.openpty()
    with open(master), open(terminal):
        assert_fails(store.ctl("export", "--format", "eventlog", stdout=terminal, check=False), 2, "-o FILE")


def test_an_empty_selection_keeps_the_old_file(store, folder):
    (folder / "out").write_text("old")
    result = store.ctl("export", "--format", "folded", "--comm", "nobody", "-o", folder / "out", check=False)
    assert_fails(result, 1)
    assert os.listdir(folder) == ["out"] and (folder / "out").read_text() == "old"


def test_a_failed_write_leaves_no_file(store, start_daemon, folder):
    daemon = start_daemon("--no-collect", "--store", store.path)
    result = daemon.ctl("export", "--format", "heaptrack", "-o", folder / "out", check=False,
                        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert_fails(result, 1, "File too large")
    assert os.listdir(folder) == ["socket"]


@pytest.mark.parametrize("ending, message", [
    (b"1;error=disk%20on%20fire\r\n", "disk on fire"),
    (b"1;error=\r\n", "not one of perfconvd"),
    (b"", "before its reply was complete"),
    (b"0\r\n", "before its reply was complete"),
])
def test_a_reply_that_fails_midway_leaves_no_file(spawn, listener, folder, ending, message):
    client, connection, _ = start_export(spawn, listener, "-o", folder / "out")
    with connection:
        connection.sendall(HEAD + b"4\r\na 1\n\r\n" + ending)
    assert message in client.communicate()[1] and client.returncode == 1
    assert os.listdir(folder) == ["socket"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_export_leaves_no_file(spawn, listener, folder, number):
    client, connection, _ = start_export(spawn, listener, "-o", folder / "out")
    with connection:
        connection.sendall(HEAD + b"ffffff\r\n" + bytes(2 << 20))  # more than a socket holds
        client.send_signal(number)
        assert client.wait() == -number
    assert os.listdir(folder) == ["socket"]


def test_late_notes_reach_stderr(spawn, listener):
    client, connection, _ = start_export(spawn, listener)
    with connection:
        connection.sendall(HEAD + b"4\r\na 1\n\r\n0\r\nPerfconv-Note: an afterthought\r\n\r\n")
    output, messages = client.communicate()
    assert (client.returncode, output) == (0, "a 1\n") and "an afterthought" in messages


def test_times_are_read_in_the_zone_of_the_client(spawn, listener, monkeypatch):
    monkeypatch.setenv("TZ", "XYZ-9")
    _, connection, request = start_export(spawn, listener, "--since", "1970-01-02 09:00")
    connection.close()
    assert b"since=%4086400.000000000" in request


def test_a_side_file_is_checked_before_it_is_sent(store, folder):
    def merge():
        return store.ctl("export", "--format", "eventlog", "--merge", folder / "side", check=False)

    assert_fails(merge(), 1, folder / "side", "No such file")
    with open(folder / "side", "wb") as side:
        side.truncate((64 << 20) + 1)
    assert_fails(merge(), 1, "64.0 MiB")
