# shellcheck shell=sh
# A service's cgroup is removed when it stops. Sampling it goes on when it is back, also across a reload.
# needs: cgroup v2
# shellcheck source=../guest/library.sh
. /src/tests/vm/guest/library.sh

socket=/run/scoped.sock

# start_service NAME: the same unit each time, with a program of that name.
start_service() {
    cp /usr/local/bin/spinner "/usr/local/bin/$1"
    systemd-run --unit=comes-and-goes "/usr/local/bin/$1" 200000
}

await_samples() {
    until [ "$(perfconvctl --socket $socket export --format folded --comm "$1" | weight ';main;a;b')" -ge 10 ]; do
        sleep 1
    done
}

install_perfconv
for backend in bpf perf; do
    start_service first
    systemd-run --unit="scoped-$backend" --service-type=notify perfconvd --backend $backend --store "$PWD/$backend" \
        --socket $socket --cgroup /sys/fs/cgroup/system.slice/comes-and-goes.service
    await_samples first

    systemctl stop comes-and-goes
    start_service restarted
    await_samples restarted

    systemctl stop comes-and-goes
    systemctl kill --kill-whom=main --signal=HUP "scoped-$backend"
    until journalctl --unit="scoped-$backend" | grep -q 'new settings are in effect'; do sleep 1; done
    start_service reloaded
    await_samples reloaded

    # A process has no name between joining the cgroup and exec, if it is past that by the time it is read.
    names='^\(?(first|restarted|reloaded|systemd|\[unknown\];)'
    [ "$(perfconvctl --socket $socket export --format folded | grep -cvE "$names")" = 0 ]
    systemctl stop comes-and-goes "scoped-$backend"
done
