# shellcheck shell=sh
# Makes tests/recordings/arm64.tar.xz, and prints it; see docs/development.md.
# packages: linux-perf
# shellcheck source=../library.sh
. /src/tests/vm/arm64/library.sh

record() {
    name=$1
    shift
    perf record --no-buildid-cache --no-bpf-event --event cpu-clock:u --freq 199 --output "$name.data" "$@"
}

cp /usr/local/bin/on_musl .
record copies --call-graph dwarf,16384 -- ./on_musl 300 signalled
record links --call-graph fp -- ./on_musl 200 stub
for name in copies links; do
    perf script --input $name.data --hide-call-graph --fields ip,sym | awk '{ print $NF }' >$name.leaves
done
tar -c on_musl ./*.data ./*.leaves | /usr/bin/xz -9e | base64 | sed 's/^/recording: /' >&3
