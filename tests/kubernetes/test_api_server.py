"""A real kube-apiserver on loopback takes the manifests, and serves the labels of pods to their service account."""

import contextlib
import json

import pytest

from harness import ROOT, public_folder, wait_until
from harness.api_server import ApiServer
from harness.kubernetes import FOREVER, Node, await_samples, has_samples, without_cluster

ACCOUNT = "system:serviceaccount:perfconv:perfconv"


@pytest.fixture(scope="module")
def cluster():
    with public_folder() as folder, contextlib.ExitStack() as stack:
        server = ApiServer(folder, stack)
        server.applied = server.kubectl("apply", "--validate=strict", "--warnings-as-errors", "-k", ROOT / "kubernetes")
        yield server


def create_pod(cluster, name, node, labels):
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "namespace": "default", "labels": labels},
           "spec": {"nodeName": node, "containers": [{"name": "app", "image": "localhost/none"}]}}
    return cluster.kubectl("create", "-f", "-", "-o", "jsonpath={.metadata.uid}", input=json.dumps(pod)).stdout


def test_the_manifests_are_accepted_strictly(cluster):
    assert cluster.applied.stdout.count(" created\n") == 5
    misspelt = (ROOT / "kubernetes/daemonset.yaml").read_text().replace("hostPID", "hostPid")
    refused = cluster.kubectl("apply", "--validate=strict", "--dry-run=server", "-f", "-", input=misspelt, check=False)
    assert "unknown field" in refused.stderr

    # The server checks more of a pod than of a template: here, the namespace's security level.
    spec = json.loads(cluster.kubectl("get", "-n", "perfconv", "daemonset/perfconv", "-o", "json").stdout)["spec"]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}, "spec": spec["template"]["spec"]}
    cluster.kubectl("create", "-n", "perfconv", "--dry-run=server", "-f", "-", input=json.dumps(pod))


def test_the_account_may_only_list_and_watch_pods(cluster):
    def rights(account):
        table = cluster.kubectl("auth", "can-i", "--list", "--no-headers", "--as", account).stdout
        return {" ".join(line.split()) for line in table.splitlines()}

    assert rights(ACCOUNT) - rights("system:serviceaccount:perfconv:other") == {"pods [] [] [list watch]"}


def test_labels_are_served_across_a_restart(cluster, folder, cgroup, start_daemon, spawn, compile_program):
    def api():
        return daemon.status()["kubernetes"]["api"]

    node, spinner, token = Node(folder, cgroup), compile_program("spinner.c"), folder / "token"
    web = node.pod("default", "web", uid=create_pod(cluster, "web", "node-1", {"app.kubernetes.io/version": "1"}))
    create_pod(cluster, "elsewhere", "node-2", {"app.kubernetes.io/version": "1"})
    cluster.kubectl("create", "serviceaccount", "nobody")
    token.write_text(cluster.kubectl("create", "token", "nobody").stdout)
    daemon = start_daemon(*node.options, "--kubernetes-api", cluster.url, "--kubernetes-api-credentials", token,
                          "--kubernetes-api-ca", cluster.certificate, "--kubernetes-node", "node-1",
                          "--pod-label", "app.kubernetes.io/version", env=without_cluster())
    spawn(spinner, FOREVER, cgroup=web.container("app"))
    assert "cannot list resource" in wait_until(lambda: api()["error"], "the refusal")

    token.write_text(cluster.kubectl("create", "token", "-n", "perfconv", "perfconv").stdout)
    await_samples(daemon, "--pod", "web", "--label", "app.kubernetes.io/version=1")
    cluster.kubectl("label", "--overwrite", "pod/web", "app.kubernetes.io/version=2")
    await_samples(daemon, "--pod", "web", "--label", "app.kubernetes.io/version=2")
    assert (api()["pods"], api()["error"]) == (1, None)

    uid = create_pod(cluster, "late", "node-1", {})
    wait_until(lambda: api()["pods"] == 2, "the second pod")
    cluster.kill()
    wait_until(lambda: api()["error"], "the outage to be seen")
    spawn(spinner, FOREVER, cgroup=node.pod("default", "late", uid=uid).container("app"))
    spawn(spinner, 100, "wait", cgroup=web.container("side-car")).finish()
    await_samples(daemon, "--pod", "late", "--container", "app")
    assert has_samples(daemon, "--container", "side-car", "--label", "app.kubernetes.io/version=2")

    cluster.start()
    cluster.kubectl("label", "pod/late", "app.kubernetes.io/version=3")
    cluster.kubectl("delete", "--force", "pod/web")
    await_samples(daemon, "--pod", "late", "--label", "app.kubernetes.io/version=3")
    wait_until(lambda: (api()["pods"], api()["error"]) == (1, None), "the deleted pod to go")
    assert token.read_text() not in daemon.log()
