# shellcheck shell=sh
# The group perfconv may read and name profiles. Other users may neither read nor sample, and are told why.
# shellcheck source=../guest/library.sh
. /src/tests/vm/guest/library.sh

install_perfconv
systemctl start perfconvd
[ "$(stat -c '%a %G' /run/perfconv/perfconvd.sock)" = "660 perfconv" ]
[ "$(stat -c %a /var/lib/perfconv)" = 700 ]

as_nobody() {
    setpriv --reuid=nobody --regid=nogroup "$@"
}

as_nobody --groups=perfconv perfconvctl status

stripped 1000
[ "$(perfconvctl export --format folded --comm stripped | weight ';main;')" = 0 ]
as_nobody --groups=perfconv perfconvctl symbolize /opt/stripped.debug
[ "$(perfconvctl export --format folded --comm stripped | weight ';main;a;b')" -gt 0 ]

status=0
as_nobody --clear-groups perfconvctl status 2>message || status=$?
[ "$status" = 1 ]
grep -i 'permission' message

status=0
as_nobody --clear-groups perfconvctl record --store /tmp/nobody.store -- true 2>message || status=$?
[ "$status" = 1 ]
grep 'perf_event_paranoid is 3' message
