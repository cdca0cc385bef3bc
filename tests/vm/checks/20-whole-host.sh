# shellcheck shell=sh
# The service sees processes older than itself, names kernel frames, and leaves out idle time.
# shellcheck source=../guest/library.sh
. /src/tests/vm/guest/library.sh

install_perfconv
mkfifo go ready
spinner 2000 wait <go >ready &
exec 3>go
read -r _ <ready

systemctl start perfconvd
exec 3>&-
wait
# A limit on CPU time ends it, however slow the emulation is.
prlimit --cpu=3 dd if=/dev/urandom of=/dev/null bs=1M || true
perfconvctl export --format folded >stacks

[ "$(weight '^spinner;_start;.*;main;a;b[; ]' <stacks)" -ge 30 ]
at_least 95 "$(weight '^spinner;[^[]' <stacks)" "$(weight '^spinner;' <stacks)"
[ "$(weight '^dd;.*read.*;vfs_read_\[k\];' <stacks)" -ge 10 ]
[ "$(weight '^swapper' <stacks)" = 0 ]
