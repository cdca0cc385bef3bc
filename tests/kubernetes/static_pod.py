"""static_pod FOLDER: prints the DaemonSet's pod, for a kubelet that has no API server and no network plugin."""

import json
import sys
from pathlib import Path

import yaml

daemon_set, kustomization = (yaml.safe_load((Path(sys.argv[1]) / name).read_text())
                             for name in ("daemonset.yaml", "kustomization.yaml"))
spec = daemon_set["spec"]["template"]["spec"]
[container], [image] = spec["containers"], kustomization["images"]

container["image"] = f"{image['newName']}:{image['newTag']}"
spec["hostNetwork"] = True

# The check provides what a service account would, and the address is of the guest's own loopback.
del spec["serviceAccountName"]
spec["volumes"].append({"name": "account", "hostPath": {"path": "/opt/node/account"}})
container["volumeMounts"].append({"name": "account", "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"})
container["args"][container["args"].index("--kubernetes-api=https://kubernetes.default.svc")] = \
    "--kubernetes-api=https://127.0.0.1:6443"

json.dump({"apiVersion": "v1", "kind": "Pod", "metadata": daemon_set["metadata"], "spec": spec}, sys.stdout)
