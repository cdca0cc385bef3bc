# shellcheck shell=sh
# With cgroup v1, both backends know units, and sample a cgroup of the perf_event hierarchy but no other.
# needs: cgroup v1
# shellcheck source=../guest/library.sh
. /src/tests/vm/guest/library.sh

install_perfconv
chosen=/sys/fs/cgroup/perf_event/chosen
mkdir $chosen
cp /usr/local/bin/spinner /tmp/inside
systemd-run --unit=outside spinner 600000
systemd-run --unit=inside --service-type=exec sh -c "echo \$\$\$\$ >$chosen/cgroup.procs && exec /tmp/inside 600000"

for backend in bpf perf; do
    perfconvctl --store $backend record --backend $backend --cgroup $chosen --duration 3s
    perfconvctl --store $backend export --format folded >stacks
    at_least 100 "$(weight '^inside;' <stacks)" "$(weight . <stacks)"
    at_least 100 "$(perfconvctl --store $backend export --format folded --unit inside | weight .)" "$(weight . <stacks)"
done

perfconvctl --store refused record --unit outside --duration 1s 2>message && false
grep -E 'cgroup v[12]' message
perfconvctl --store refused record --cgroup /sys/fs/cgroup/systemd/system.slice --duration 1s 2>message && false
grep 'perf_event controller' message
systemctl stop inside outside

perfconvctl --store command record -- spinner 1000
[ "$(perfconvctl --store command export --format folded | weight ';main;a;b')" -gt 0 ]
