# shellcheck shell=sh
# Both backends sample the whole host on this kernel, and BPF also sees time spent blocked.
# shellcheck source=../guest/library.sh
. /src/tests/vm/guest/library.sh

install_perfconv
systemd-run --unit=sleeper --service-type=exec tail -f /etc/passwd
for backend in bpf perf; do
    extra=
    [ $backend = perf ] || extra=--off-cpu
    systemd-run --unit="perfconv-$backend" --service-type=notify --setenv=PERFCONV_BPF_LOG=1 \
        perfconvd --backend $backend --store "$PWD/$backend" --socket "/run/$backend.sock" $extra ||
        { journalctl --quiet --unit="perfconv-$backend" | tail -n 30 && false; }
done
spinner 3000
sleep 2

for backend in bpf perf; do
    perfconvctl --socket "/run/$backend.sock" status --json | grep "\"backend\": *\"$backend\""
    perfconvctl --socket "/run/$backend.sock" export --format folded >stacks
    [ "$(weight '^spinner;_start;.*;main;a;b[; ]' <stacks)" -ge 70 ]
    at_least 95 "$(weight '^spinner;[^[]' <stacks)" "$(weight '^spinner;' <stacks)"
    [ "$(weight '_\[k\] [0-9]+$' <stacks)" -gt 0 ]
    [ "$(weight '^swapper' <stacks)" = 0 ]
done

perfconvctl --socket /run/bpf.sock export --format folded --event off-cpu --comm sleep >blocked
slept=$(weight 'nanosleep.*;schedule_\[k\]' <blocked)
[ "$slept" -ge 1800000 ]
[ "$slept" -le 2600000 ]
perfconvctl --socket /run/bpf.sock top --by wait --comm sleep --limit 1 | grep ' sleep$'

# This one has been asleep since before the daemon.
perfconvctl --socket /run/bpf.sock export --format folded --event off-cpu --unit sleeper >blocked
[ "$(weight '^tail;[^[].*_\[k\]' <blocked)" -ge 2000000 ]
perfconvctl --socket /run/bpf.sock top --by wait --unit sleeper --limit 1 | grep ' poll$'
systemctl stop perfconv-bpf perfconv-perf sleeper
