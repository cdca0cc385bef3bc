"""A real kube-apiserver and its etcd, on loopback ports of their own."""

import subprocess

from .clickhouse import reserve_port
from .commands import BUILD, run, wait_until
from .kubernetes import without_cluster
from .requirements import require, unavailable

PROGRAMS = BUILD / "conda/kubernetes/bin"
ADMIN_TOKEN = "the-admins-token"


class ApiServer:
    """Ready once constructed, and killed when `stack` unwinds."""

    def __init__(self, folder, stack):
        if not (PROGRAMS / "kube-apiserver").exists():
            unavailable(f"needs {PROGRAMS}: run `make test-kubernetes-api` with micromamba installed")
        self.folder, self.stack, self.certificate = folder, stack, folder / "server.crt"
        self.port, *etcd_ports = (stack.enter_context(reserve_port()).getsockname()[1] for _ in range(3))
        self.url = f"https://127.0.0.1:{self.port}"
        self.etcd, peer = (f"http://127.0.0.1:{port}" for port in etcd_ports)
        (folder / "tokens").write_text(f"{ADMIN_TOKEN},admin,admin,system:masters\n")
        run(require("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=test", "-addext",
            "subjectAltName=IP:127.0.0.1", "-keyout", folder / "key", "-out", self.certificate)
        self._spawn("etcd", f"--data-dir={folder}/etcd-data", "--unsafe-no-fsync", f"--listen-client-urls={self.etcd}",
                    f"--advertise-client-urls={self.etcd}", f"--listen-peer-urls={peer}",
                    f"--initial-advertise-peer-urls={peer}", f"--initial-cluster=default={peer}")
        self.start()

    def _spawn(self, name, *arguments):
        with open(self.folder / f"{name}.log", "ab") as log:
            process = subprocess.Popen([PROGRAMS / name, *arguments], env=without_cluster(), stdin=subprocess.DEVNULL,
                                       stdout=log, stderr=log)
        self.stack.enter_context(process)
        self.stack.callback(process.kill)
        return process

    def start(self):
        key = self.folder / "key"
        self.process = self._spawn(
            "kube-apiserver", f"--etcd-servers={self.etcd}", "--bind-address=127.0.0.1", f"--secure-port={self.port}",
            "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
            f"--tls-cert-file={self.certificate}", f"--tls-private-key-file={key}", "--authorization-mode=RBAC",
            f"--token-auth-file={self.folder}/tokens", "--disable-admission-plugins=ServiceAccount",
            "--service-cluster-ip-range=10.0.0.0/24", "--service-account-issuer=test",
            f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}")
        wait_until(self._is_ready, "the API server")

    def _is_ready(self):
        assert self.process.poll() is None, (self.folder / "kube-apiserver.log").read_text()[-2000:]
        return all(self.kubectl("get", "--raw", path, check=False).returncode == 0
                   for path in ("/readyz", "/api/v1/namespaces/default"))

    def kill(self):
        self.process.kill()
        self.process.wait()

    def kubectl(self, *arguments, **settings):
        return run(PROGRAMS / "kubectl", "--kubeconfig=/dev/null", f"--cache-dir={self.folder}/cache",
                   f"--server={self.url}", f"--certificate-authority={self.certificate}", f"--token={ADMIN_TOKEN}",
                   *arguments, env=without_cluster(), **settings)
