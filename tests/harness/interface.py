"""The names that scripts and config files depend on, as a build shows them when it is run."""

import functools
import json
import re

from .answers import get
from .commands import BUILD, run, wait_until
from .daemon import Daemon
from .listener import Listener
from .web_server import web_server

# Between them these have every parameter. They suit the store named `daemon` of any release.
ROUTES = [
    "/v1/status",
    "/v1/check",
    *(f"/v1/list?what={what}&all" for what in ("events", "processes", "binaries", "units", "hosts")),
    *(f"/v1/top?by={by}&sort=total&limit=0&all" for by in ("function", "line", "binary", "process", "unit", "host")),
    "/v1/top?since=@1&until=2200-01-01&event=cpu-clock&comm=*&binary=*&unit=shop&cgroup=/*&label=host%3Dweb1",
    "/v1/diff?per=second&drift=10&limit=5&all&label=version%3D2&base.all&base.label=version%3D1",
    "/v1/timeline?buckets=10&limit=1&all",
    "/v1/flamegraph?per=run&all&label=version%3D2&base.all&base.label=version%3D1",
]


@functools.cache
def help_of(program, *command):
    return run(BUILD / program, *command, "--help").stdout


def options(text):
    return set(re.findall(r"(?:^ +|, )(--[a-z-]+|-\w\b)", text, re.MULTILINE))


def commands():
    names = re.findall(r"^  (\w+) ", help_of("perfconvctl").partition("Commands:")[2], re.MULTILINE)
    assert {"status", "record", "export"} <= set(names)
    return names


def formats():
    table = help_of("perfconvctl", "export").partition("--format FORMAT  ")[2].partition("\n  -o")[0]
    names = {row.split()[0] for row in table.splitlines()}
    assert {"folded", "heaptrack"} <= names
    return names


def command_lines():
    """Every command, option and format."""
    names = {f"perfconvd {option}" for option in options(help_of("perfconvd"))}
    names |= {f"perfconvctl {option}" for option in options(help_of("perfconvctl"))}
    for command in commands():
        names |= {f"perfconvctl {command} {option}" for option in options(help_of("perfconvctl", command))}
    return names | {f"perfconvctl export --format {name}" for name in formats()}


def key_paths(value, place):
    if isinstance(value, dict):
        for key, item in value.items():
            yield f"{place}.{key}"
            yield from key_paths(item, f"{place}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from key_paths(item, f"{place}[]")


def served_names(folder, config, routes, pid, cgroup):
    """The JSON keys and metrics of a daemon that reads `config`, in which {folder}, {url}, {pid} and {cgroup} are
    filled in. It samples only that process and cgroup, and every server that it knows is one mock."""
    for name, text in {"credentials": "user:password", "token": "a-token-for-this-test", "tenant": "team"}.items():
        (folder / name).write_text(text + "\n")
    with web_server(lambda request: request.reply(200)) as server:
        (folder / "config").write_text("\n".join(config).format(folder=folder, url=server.url, pid=pid, cgroup=cgroup))
        with Daemon(folder, "--config", folder / "config", "--pid", pid) as daemon:
            wait_until(lambda: daemon.status()["shipping"][0]["batches"], "the first batch")
            names = {path for route in routes for path in key_paths(json.loads(get(daemon, route)), f"{route} ")}
            listener, token = Listener(daemon), {"Authorization": "Bearer a-token-for-this-test"}
            names |= {path for path in ("/debug/pprof/heap", "/debug/pprof/profile?seconds=1")
                      if listener.get(path, **token)[0] == 200}
            metrics = listener.get("/metrics", **token)[1].decode()
    # A daemon lists its own problems only if it has had some.
    names = {name for name in names if ".since_start.problems[]" not in name}
    return names | {f"/metrics {name}" for name in re.findall(r"^# TYPE (.*)", metrics, re.MULTILINE)}
