# shellcheck shell=sh
# The service stops cleanly, and its samples outlive it.
# shellcheck source=../guest/library.sh
. /src/tests/vm/guest/library.sh

install_perfconv
systemctl start perfconvd
spinner 1000 &
pid=$!
wait
perfconvctl export --format folded --pid "$pid" | sort >before
grep -q ';main;a;b' before

systemctl stop perfconvd
[ "$(systemctl show --value --property=Result perfconvd)" = success ]
[ ! -e /run/perfconv/perfconvd.sock ]

systemctl start perfconvd
perfconvctl export --format folded --pid "$pid" | sort >after
cmp before after
