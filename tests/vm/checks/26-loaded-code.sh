# shellcheck shell=sh
# A module and a BPF program that are loaded while the service runs get their names.
# shellcheck source=../guest/library.sh
. /src/tests/vm/guest/library.sh

install_perfconv
systemctl start perfconvd
insmod /brd.ko rd_nr=1 rd_size=16384
sh -c 'while :; do dd if=/dev/zero of=/dev/ram0 bs=1M count=16 oflag=direct status=none; done' &
bpf_burner 2000
kill $! || true

perfconvctl export --format folded >stacks
[ "$(weight '^dd;.*;submit_bio.*;brd_submit_bio_\[k\]' <stacks)" -ge 3 ]
[ "$(weight '^bpf_burner;.*bpf_prog_[0-9a-f]+_burner_\[k\]' <stacks)" -ge 20 ]
perfconvctl list binaries | grep -F '[bpf]'
