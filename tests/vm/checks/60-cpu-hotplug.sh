# shellcheck shell=sh
# With either backend, a CPU is sampled when it comes back, whether it left before or after the start.
# shellcheck source=../guest/library.sh
. /src/tests/vm/guest/library.sh

online=/sys/devices/system/cpu/cpu1/online
trap 'echo 1 >$online' EXIT

# await_samples NAME: a program of that name, on CPU 1 alone, is seen by both daemons.
await_samples() {
    cp /usr/local/bin/spinner "/tmp/$1"
    taskset -c 1 "/tmp/$1" 200000 &
    for socket in /run/perfconv/perfconvd.sock /run/perf.sock; do
        until [ "$(perfconvctl --socket $socket export --format folded --comm "$1" | weight ';main;a;b')" -ge 10 ]; do
            sleep 1
        done
    done
    kill $!
}

install_perfconv
echo 0 >$online
systemctl start perfconvd
systemd-run --unit=perfconv-second --service-type=notify \
    perfconvd --backend perf --store "$PWD/store" --socket /run/perf.sock
echo 1 >$online
await_samples added

echo 0 >$online
echo 1 >$online
await_samples returned
systemctl stop perfconv-second
