# shellcheck shell=sh
# A real kubelet and containerd run the DaemonSet's pod from the built image. It names a program in another pod,
# which lives for seconds, and a service of the host, although its API server is down.
# shellcheck source=../vm/guest/library.sh
. /src/tests/vm/guest/library.sh

explain() {
    journalctl --quiet --unit=kubelet --unit=containerd --output=cat | grep -E '^E|level=error' | grep -v 'node status' |
        cut -c1-400 | tail -n 12
    tail -n 12 /var/log/pods/*/*/*.log
}
trap '[ $? = 0 ] || explain' EXIT

# await COMMAND...
await() {
    set +x
    deadline=$(($(date +%s) + 240))
    until "$@" >/dev/null 2>&1; do
        [ "$(date +%s)" -lt $deadline ]
        sleep 1
    done
    set -x
}

mkdir -p /etc/containerd /opt/node/manifests /opt/node/account
echo '127.0.0.1 localhost' >/etc/hosts
: >/etc/resolv.conf
echo token >/opt/node/account/token
echo '-----BEGIN CERTIFICATE-----' >/opt/node/account/ca.crt

# The guest has no modules, so no overlayfs.
cat >/etc/containerd/config.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:1"
containerd.snapshotter = "native"
containerd.runtimes.runc = { runtime_type = "io.containerd.runc.v2", options = { SystemdCgroup = true } }
END
cat >/opt/node/kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
staticPodPath: /opt/node/manifests
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
enableServer: false
healthzPort: 0
authentication: {webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
makeIPTablesUtilChains: false
resolvConf: ""
evictionHard: {memory.available: 1Mi}
imageGCHighThresholdPercent: 100
END

systemd-run --unit=containerd --service-type=notify --property=Delegate=yes containerd
for image in /opt/node/*.tar; do ctr --namespace k8s.io images import --snapshotter native "$image"; done
cp /opt/node/perfconv.json /opt/node/manifests/
systemd-run --unit=kubelet kubelet --config /opt/node/kubelet.yaml --hostname-override node-1

PATH=$PATH:/src/build
await perfconvctl status

cat >shop.yaml <<END
apiVersion: v1
kind: Pod
metadata: {name: cart, namespace: shop}
spec:
  hostNetwork: true
  restartPolicy: Never
  securityContext: {runAsUser: 1000}
  containers: [{name: app, image: "localhost/shop:1", args: ["5000"]}]
END
mv shop.yaml /opt/node/manifests/
await perfconvctl list events --comm shop
await sh -c '! pgrep -x shop'
rm /opt/node/manifests/shop.yaml

perfconvctl export --format folded --comm shop >all
perfconvctl export --format folded --label host=node-1 --namespace shop --pod cart-node-1 --comm shop >of-pod
perfconvctl export --format folded --pod 'cart-*' --container app >of-container
total=$(weight . <all)
[ "$total" -ge 100 ]
[ "$(weight . <of-pod)" = "$total" ]
# The kubelet names a container a moment after it has started.
at_least 80 "$(weight '^shop;_start;.*;main;(heavy|light)' <of-container)" "$total"
perfconvctl list processes --json --comm shop | grep -E '"cgroup": "/kubepods.slice/.*/cri-containerd-[0-9a-f]{64}.scope"'

# The pod has a cgroup namespace of its own, and the host's units are right all the same.
daemon=$(pgrep -o -x perfconvd)
[ "$(readlink "/proc/$daemon/ns/cgroup")" != "$(readlink /proc/1/ns/cgroup)" ]
perfconvctl list processes --json --unit kubelet | grep '"cgroup": "/system.slice/kubelet.service"'

# As kubectl exec would run it.
container=$(basename /var/log/containers/perfconv-node-1_perfconv_perfconvd-*.log .log)
ctr --namespace k8s.io tasks exec --exec-id ask "${container##*-}" perfconvctl status >report
grep '^Backend: *bpf' report
grep '^Warning: *labels of pods are missing or old: no answer from https://127.0.0.1:6443' report
[ "$(grep -c '^Warning' report)" = 1 ]
[ "$(find /var/log/pods/perfconv_* -name '*.log' | wc -l)" = 1 ] # it was never restarted
