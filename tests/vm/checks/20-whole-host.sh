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
timeout 3 dd if=/dev/urandom of=/dev/null bs=1M || [ $? = 124 ]
perfconvctl export --format folded >stacks

spinner=$(weight '^spinner;' <stacks)
[ "$spinner" -ge 40 ]
at_least 80 "$(weight '^spinner;_start;.*;main;a;b[; ]' <stacks)" "$spinner"
at_least 50 "$(weight '^dd;.*read.*;vfs_read_\[k\];' <stacks)" "$(weight '^dd;' <stacks)"
[ "$(weight '^swapper' <stacks)" = 0 ]
