"""Pods and containers, named from a log folder and labelled by a mock of the API server."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from harness import run, wait_until
from harness.daemon import daemon_command
from harness.heap import preloading, tell
from harness.kubernetes import FOREVER, Node, Watch, await_samples, has_samples, metadata_of, without_cluster
from harness.web_server import web_server


@pytest.fixture
def node(folder, cgroup):
    return Node(folder, cgroup)


@pytest.fixture
def start(start_daemon, node):
    return lambda *options: start_daemon(*node.options, *options, env=without_cluster())


@pytest.fixture
def spinner(compile_program):
    return compile_program("spinner.c")


def rows(source, by, *selection):
    return json.loads(source.ctl("top", "--json", "--by", by, *selection).stdout)["rows"]


def test_samples_are_selected_and_grouped_by_the_names_in_the_logs(node, start, spawn, spinner, cgroup):
    web, twin = node.pod("shop", "web-0"), node.pod("staging", "web-0", driver="cgroupfs")
    long = node.pod("shop", "x" * 210, uid="0123456789abcdef" * 2)
    app, sandbox = web.container("app"), web.container()
    daemon = start()
    wait_until(lambda: daemon.status()["kubernetes"]["containers"] == 1, "the first names")
    places = [app, sandbox, twin.container("app"), long.container("side-car").child("inner"), cgroup.child("plain")]
    wait_until(lambda: daemon.status()["kubernetes"]["containers"] == 3, "the later names")
    for program in [spawn(spinner, 100, "wait", cgroup=place) for place in places]:
        program.finish()

    assert {(row["namespace"], row["name"]) for row in rows(daemon, "pod")} == {
        ("shop", "web-0"), ("staging", "web-0"), ("shop", long.name), ("", "")}
    assert {row["name"] for row in rows(daemon, "namespace")} == {"shop", "staging", ""}
    assert {row["name"] for row in rows(daemon, "container", "--namespace", "shop")} == {"app", "side-car", sandbox.id}
    expected = daemon.folded("--cgroup", f"*{app.id}*")
    for selection in ("--pod", "web*", "--namespace", "shop", "--container", "app"), ("--container", app.id[:12]):
        assert dict(daemon.folded(*selection)) == dict(expected)
    assert not has_samples(daemon, "--pod", "*", "--cgroup", "*/plain")
    assert "Pods:      3, with 3 containers" in daemon.ctl("status").stdout
    assert daemon.ctl("top", "--by", "pod", "--namespace", "staging").stdout.split()[-2:] == ["staging", "web-0"]
    changes = daemon.ctl("diff", "--json", "--by", "pod", "--base", "--namespace shop", "--namespace", "staging").stdout
    assert {row["namespace"] for row in json.loads(changes)["rows"] if row["name"] == "web-0"} == {"shop", "staging"}


def test_a_name_may_come_after_the_start_and_outlasts_its_log(node, start, spawn, spinner, compile_program, folder):
    daemon, pod = start(), node.pod("batch", "job-1")
    container = pod.container()
    program = spawn(spinner, FOREVER, cgroup=container)
    puppet = spawn(*preloading(folder), compile_program("heap/puppet.c"), cgroup=container)
    tell(puppet, "second 700")
    await_samples(daemon, "--pod", "job-1", "--container", container.id, "--event", "heap")
    pod.name_container(container, "worker")
    await_samples(daemon, "--container", "worker", "--pid", program.pid)
    program.kill()
    tell(puppet, "first 5000")
    assert daemon.folded("--event", "heap", "--container", "worker").through("first").total() == 5000

    brief = node.pod("batch", "job-2")
    container = brief.container("once")
    wait_until(lambda: daemon.status()["kubernetes"]["containers"] == 2, "the name")
    brief.delete_logs()
    wait_until(lambda: daemon.status()["kubernetes"]["containers"] == 1, "the log to go")
    spawn(spinner, 100, "wait", cgroup=container).finish()
    assert [row["name"] for row in rows(daemon, "container", "--pod", "job-2")] == ["once"]


def test_a_missing_log_folder_is_told_and_read_once_it_is_there(node, start, folder):
    node.pod("shop", "web-0")
    for name in "a_b", "_b_c", "a_b_c_d":
        (node.logs / "pods" / name).mkdir()
    for name in "a_b_c.log", "a_b_c-0123456789abcdef.log", f"a_b_-{'0' * 64}.log", ".log":
        (node.logs / "containers" / name).touch()
    node.logs.rename(folder / "away")
    daemon = start()
    assert f"names of pods are missing: {node.logs}/containers: No such file" in daemon.ctl("status").stdout
    (folder / "away").rename(node.logs)
    wait_until(lambda: not daemon.status()["kubernetes"]["error"], "the folder to be found")
    assert [daemon.status()["kubernetes"][key] for key in ("pods", "containers")] == [1, 0]


def test_chosen_labels_follow_the_watch_and_outlast_it(node, start, spawn, spinner, cleanup, folder):
    web, static = node.pod("shop", "web-0"), node.pod("kube-system", "etcd", uid="ab" * 16)
    mirror = {"uid": "another", "annotations": {"kubernetes.io/config.mirror": static.uid}}
    watch = Watch(metadata_of(static, {"tier": "control"}, **mirror),
                  metadata_of(static, {"tier": "stolen"}, name="thief", **mirror))
    server = cleanup.enter_context(web_server(watch))
    cleanup.callback(lambda: [watch.end() for _ in server.requests])
    (folder / "token").write_text("first-token\n")
    daemon = start("--kubernetes-api", server.url, "--kubernetes-api-credentials", folder / "token",
                   "--pod-label", "example.com/version", "--pod-label", "tier", "--label", "host=node&1")
    spawn(spinner, FOREVER, cgroup=web.container("app"))
    await_samples(daemon, "--pod", "web-0")

    watch.send("ADDED", "7", metadata_of(web, {"example.com/version": "1", "secret": "not chosen"}))
    await_samples(daemon, "--label", "example.com/version=1")
    watch.send("BOOKMARK", "42", {})
    (folder / "token").write_text("second-token\n")
    watch.end()
    watch.send("MODIFIED", "43", metadata_of(web, {"example.com/version": "2"}))
    await_samples(daemon, "--label", "example.com/version=2", "--pod", "web-0")

    asked = [(query["fieldSelector"], query["resourceVersion"], request.headers["Authorization"])
             for request in server.requests for query in [dict(parse_qsl(urlsplit(request.path).query))]]
    assert asked == [("spec.nodeName=node&1", version, f"Bearer {token}-token")
                     for version, token in (("0", "first"), ("1", "first"), ("42", "second"))]
    assert all("as=PartialObjectMetadata" in request.headers["Accept"] for request in server.requests)
    watch.list = "no list"
    watch.lines.put(b"<html>\n")
    wait_until(lambda: "does not answer as an API server" in daemon.ctl("status").stdout, "the warning")
    spawn(spinner, 100, "wait", cgroup=static.container("etcd")).finish()
    assert has_samples(daemon, "--pod", "etcd", "--label", "tier=control")
    assert {row["value"] for row in daemon.list("labels") if row["key"] in ("tier", "secret")} == {"control"}


@pytest.mark.parametrize("options, cause", [
    (["--pod-label", "app"], "--pod-label needs --kubernetes"),
    (["--kubernetes", "--pod-label", "app"], "--pod-label needs --kubernetes-api"),
    (["--kubernetes", "--pod-label", "pod"], "not one of perfconv's own"),
    (["--kubernetes", "--pod-label", "a=b"], "the key of a pod's label"),
    (["--kubernetes", "--kubernetes-api", "{url}"], "choose some with --pod-label"),
    (["--kubernetes", "--kubernetes-api", "{url}", "--pod-label=a", "--kubernetes-api-ca=/dev/null"], "no certificate"),
])
def test_settings_that_do_not_fit_are_refused(options, cause, folder):
    with web_server(lambda request: request.reply(500)) as server:
        words = [word.format(url=server.url) for word in options]
        result = run(*daemon_command(folder, "--no-collect", *words), check=False, env=without_cluster())
    assert result.returncode == 2 and cause in result.stderr
