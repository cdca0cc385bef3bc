"""A node as the kubelet lays it out, below a test's own cgroup and folder, and a mock of the API server's watch."""

import json
import os
import queue
import shutil
import uuid

from .commands import wait_until

FOREVER = 600_000


def without_cluster():
    """An environment in which no program can find a cluster that the tests happen to run in."""
    return {name: value for name, value in os.environ.items() if not name.startswith(("KUBE", "ETCD"))}


class Pod:
    def __init__(self, node, namespace, name, uid=None, driver="systemd"):
        self.node, self.namespace, self.name, self.driver = node, namespace, name, driver
        self.uid = uid or str(uuid.uuid4())
        self.logs = [node.logs / "pods" / f"{namespace}_{name}_{self.uid}"]
        self.logs[0].mkdir()
        self.cgroup = node.classes[driver].child(
            f"kubepods-burstable-pod{self.uid.replace('-', '_')}.slice" if driver == "systemd" else f"pod{self.uid}")

    def container(self, name=None):
        """Gives its cgroup, which has an id. Without a name it has no log, like a pod's sandbox."""
        identifier = os.urandom(32).hex()
        cgroup = self.cgroup.child(f"cri-containerd-{identifier}.scope" if self.driver == "systemd" else identifier)
        cgroup.id = identifier
        if name:
            self.name_container(cgroup, name)
        return cgroup

    def name_container(self, cgroup, name):
        stem = f"{self.name}_{self.namespace}_{name}-{cgroup.id}"
        self.logs.append(self.node.logs / "containers" / f"{stem:.251}.log")
        self.logs[-1].symlink_to(self.logs[0] / name / "0.log")

    def delete_logs(self):
        shutil.rmtree(self.logs[0])
        for link in self.logs[1:]:
            link.unlink()


class Node:
    def __init__(self, folder, cgroup):
        self.logs = folder / "log"
        for name in "pods", "containers":
            (self.logs / name).mkdir(parents=True)
        self.classes = {"systemd": cgroup.child("kubepods.slice").child("kubepods-burstable.slice"),
                        "cgroupfs": cgroup.child("kubepods")}
        self.options = "--cgroup", cgroup, "--frequency", 199, "--kubernetes", "--kubernetes-logs", self.logs

    def pod(self, *names, **settings):
        return Pod(self, *names, **settings)


def has_samples(source, *selection):
    return source.ctl("list", "events", *selection, check=False).returncode == 0


def await_samples(source, *selection):
    wait_until(lambda: has_samples(source, *selection), f"samples with {selection}")


def metadata_of(pod, labels, **more):
    return {"namespace": pod.namespace, "name": pod.name, "uid": pod.uid, "labels": labels, **more}


class Watch:
    """Pass it to web_server(). Lists the metadata that it was made with, and streams the events that it is given to
    whoever watches, until end()."""

    def __init__(self, *listed):
        self.list = {"metadata": {"resourceVersion": "1"}, "items": [{"metadata": each} for each in listed]}
        self.lines = queue.Queue()

    def __call__(self, request):
        if "watch=1" not in request.path:
            return request.reply(200, json.dumps(self.list).encode())
        request.send_response(200)
        request.end_headers()
        while line := self.lines.get():
            request.wfile.write(line)

    def send(self, kind, version, metadata):
        event = {"type": kind, "object": {"metadata": {**metadata, "resourceVersion": version}}}
        self.lines.put(json.dumps(event).encode() + b"\n")

    def end(self):
        self.lines.put(None)
