"""The TCP listener, read by `go tool pprof`, promtool and Prometheus."""

import json
import os
import re
import socket
import urllib.request

import pytest

from harness import BUILD, ROOT, require, run, wait_until
from harness.heap import preloaded, tell
from harness.listener import LISTEN, Listener
from harness.pprof import fields
from harness.pyroscope import Pyroscope
from harness.web_server import web_server


@pytest.fixture(autouse=True)
def unpacked_prometheus(monkeypatch):
    monkeypatch.setenv("PATH", f"{BUILD}/prometheus{os.pathsep}{os.environ['PATH']}")


def top(folder, *arguments):
    """The flat value of each function."""
    text = run(require("go"), "tool", "pprof", "-top", "-nodefraction=0", *arguments,
               env={**os.environ, "PPROF_TMPDIR": str(folder)}).stdout
    assert "flat%" in text
    return {name: float(flat) for flat, name in re.findall(r"^ *([\d.]+)[a-zA-Z]* .*%  (\S+)", text, re.MULTILINE)}


def test_pprof_fetches_cpu_and_heap(compile_program, spawn, start_daemon, folder):
    program = spawn(compile_program("spinner.c"), 600_000, "wait")
    url = Listener(start_daemon("--pid", program.pid, "--frequency", 499, *LISTEN)).url
    assert top(folder, "-seconds=1", f"{url}/debug/pprof/profile").get("b", 0) == 0
    assert top(folder, f"{url}/debug/pprof/heap") == {}

    program.go()
    samples = top(folder, "-sample_index=samples", "-seconds=2", f"{url}/debug/pprof/profile")
    assert samples["b"] > sum(samples.values()) / 2

    puppet = spawn(compile_program("heap/puppet.c"), env=preloaded(folder))
    tell(puppet, "first 5000")
    assert top(folder, "-unit=B", f"{url}/debug/pprof/heap")["first"] == 5000


def test_pprof_reads_what_is_pushed(compile_program, spawn, start_daemon, folder, cleanup):
    mock, program = Pyroscope(), spawn(compile_program("spinner.c"), 600_000, "wait")
    server = cleanup.enter_context(web_server(mock))
    start_daemon("--pid", program.pid, "--frequency", 499, "--pyroscope", server.url, "--ship-window", "1s")
    program.go()
    first = wait_until(lambda: mock.profiles, "a push")[0]
    (folder / "pushed").write_bytes(fields(fields(fields(server.requests[0].body)[1][0])[2][0])[1][0])
    assert sum(top(folder, "-unit=ns", folder / "pushed").values()) == first.stacks().total()


def test_promtool_accepts_every_metric_and_the_manual_has_each(spawn, start_daemon, cleanup):
    server = cleanup.enter_context(web_server(Pyroscope()))
    daemon = start_daemon("--pid", spawn("cat").pid, "--pyroscope", server.url, *LISTEN)
    text = Listener(daemon).get("/metrics")[1].decode()
    result = run(require("promtool"), "check", "metrics", input=text)
    assert result.stdout + result.stderr == ""
    documented = re.findall(r"^\| `((?:perfconv|process)_\w+)", (ROOT / "docs/scraping.md").read_text(), re.MULTILINE)
    assert sorted(re.findall(r"^# TYPE (\S+)", text, re.MULTILINE)) == sorted(documented) != []


def test_prometheus_scrapes_with_the_manuals_config(spawn, start_daemon, folder):
    (folder / "token").write_text("a-token-for-the-tests\n")
    listener = Listener(start_daemon("--no-collect", *LISTEN, "--listen-token-file", folder / "token"))
    config = re.search(r"# prometheus.yml\n(.*?)```", (ROOT / "docs/scraping.md").read_text(), re.DOTALL)[1]
    config = config.replace("web-1:7071", listener.address).replace("/etc/prometheus/perfconv.token", f"{folder}/token")
    (folder / "prometheus.yml").write_text("global: {scrape_interval: 1s}\n" + config)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    spawn(require("prometheus"), f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data",
          f"--web.listen-address={address}")

    def series():
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(f"http://{address}/api/v1/query?query=perfconv_info") as reply:
                return json.load(reply)["data"]["result"]
        except OSError:
            return []
    assert wait_until(series, "a scrape")[0]["metric"]["backend"] == "none"
