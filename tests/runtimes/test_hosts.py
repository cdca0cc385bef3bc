"""Interpreters as they are really run: embedded, as forked workers, with other libraries, and compiling."""

import shutil
import socket
import struct

import pytest

from harness import require, require_root, wait_until
from harness.interpreters import OPTIONS, PHP, PYTHON, RUBY, interpreters, samples_of
from harness.shop import assert_scene

RUN_SHOP = (f"import sys; sys.argv = ['shop.py', 'plain', '400']; "
            f"exec(compile(open('{PYTHON.script('shop')}').read(), '{PYTHON.script('shop')}', 'exec'))")


@pytest.fixture(autouse=True)
def as_root():
    require_root("to load BPF programs")


def without_the_caller(samples):
    """Drops the frame of RUN_SHOP."""
    return [sample._replace(frames=tuple(frame for frame in sample.frames if frame.file != "<string>"))
            for sample in samples]


def test_python_in_gdb(record):
    store = record(require("gdb"), "-batch", "-nx", "-ex", f"python {RUN_SHOP}", options=OPTIONS)
    assert_scene(PYTHON, without_the_caller(samples_of(store)), "plain")


def test_python_in_a_plugin_of_uwsgi(record):
    store = record(require("uwsgi-core"), "--plugin", "python3", "--pyrun", PYTHON.script("shop"),
                   "--pyargv", "fork 400", options=OPTIONS)
    assert_scene(PYTHON, samples_of(store), "fork")


def test_ruby_with_jemalloc(record):
    store = record(require("env"), "LD_PRELOAD=libjemalloc.so.2", *RUBY.command("shop", "thread", 400), options=OPTIONS)
    assert "cannot be preloaded" not in store.result.stderr
    assert_scene(RUBY, samples_of(store), "thread")


def start_request(address, script, query):
    """One request in FastCGI. Gives the connection, which is closed when the answer is complete."""
    def record(kind, body=b""):
        return struct.pack(">BBHHH", 1, kind, 1, len(body), 0) + body

    parameters = {"SCRIPT_FILENAME": str(script), "QUERY_STRING": query, "REQUEST_METHOD": "GET"}
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(address))
    connection.sendall(record(1, struct.pack(">H6x", 1)) + record(4, b"".join(
        bytes([len(name), len(value)]) + (name + value).encode() for name, value in parameters.items())) +
        record(4) + record(5))
    return connection


def test_the_workers_of_php_fpm_with_opcache(folder, cgroup, spawn, start_daemon):
    """The second worker finds the script compiled, in shared memory that it has not touched."""
    script = shutil.copy(PHP.script("shop"), folder)
    (folder / "fpm.conf").write_text(f"[global]\nerror_log = {folder}/log\n[shop]\nlisten = {folder}/fpm\n"
                                     "pm = static\npm.max_children = 1\npm.max_requests = 1\n")
    spawn(require("/usr/sbin/php-fpm8.2"), "-FR", "-y", folder / "fpm.conf", "-n", "-d", "zend_extension=opcache",
          "-d", "opcache.file_update_protection=0", cgroup=cgroup)
    wait_until((folder / "fpm").exists, "PHP's socket")
    daemon = start_daemon(*OPTIONS, "--cgroup", cgroup)
    daemon.status()
    for _ in range(2):
        with start_request(folder / "fpm", script, "milliseconds=400") as connection:
            assert b"Content-type" in connection.makefile("rb").read()

    workers = [row["pid"] for row in daemon.list("processes") if row["samples"] > 150]
    assert len(workers) == 2
    for pid in workers:
        assert_scene(PHP, samples_of(daemon, "--pid", pid), "plain", script=script)


def jit_command(interpreter):
    if interpreter.kind == "python":
        return [require("env"), "PYTHON_JIT=1", *interpreter.command("shop", "plain", 400)]
    if interpreter.kind == "ruby":
        return interpreter.command("shop", "plain", 400, flags=["--yjit", "--yjit-call-threshold=1"])
    settings = ["opcache.enable_cli=1", "opcache.file_update_protection=0", "opcache.jit=tracing",
                "opcache.jit_buffer_size=16M", *["zend_extension=opcache"] * (interpreter.release < (8, 5))]
    return interpreter.command("shop", "plain", 400, flags=["-n", *(f"-d{setting}" for setting in settings)])


def has_jit(interpreter):
    """conda-forge builds Ruby 3.2 without one."""
    if interpreter.kind == "python":
        return interpreter.release >= (3, 13) and not interpreter.version.endswith("t")
    return interpreter.kind == "php" or interpreter.release != (3, 2)


@pytest.mark.parametrize("interpreter", filter(has_jit, interpreters()), ids=str)
def test_compiled_code_has_the_same_calls(interpreter, record):
    samples = samples_of(record(*jit_command(interpreter), options=OPTIONS))
    assert_scene(interpreter, samples, "plain", leaf_lines=False)
    leaves = [sample.calls[-1] for sample in samples if sample.calls]
    assert sum(1 for leaf in leaves if leaf.file and not leaf.line) > 10, "no compiled code ran"
