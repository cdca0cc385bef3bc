# shellcheck shell=sh
# The unit is rated as well confined, and still names what is in /tmp and /home; it reloads, and its
# watchdog is fed.
# shellcheck source=../guest/library.sh
. /src/tests/vm/guest/library.sh

install_perfconv
systemctl start perfconvd
systemd-analyze security perfconvd.service | grep -v '^✓' >rating || true
cat rating
systemd-analyze security --threshold=30 perfconvd.service >/dev/null

parent=$(systemctl show --property=MainPID --value perfconvd)
child=$(pgrep --parent "$parent")
grep -E '^CapPrm:\s0+$' "/proc/$child/status"
[ "$(ps -o user= -p "$parent")" = perfconv ]
perfconvctl status --json | grep '"backend": *"bpf"'

cp /usr/local/bin/spinner /tmp/in_tmp
cp /usr/local/bin/spinner /root/in_home
systemctl reload perfconvd
until [ "$(pgrep --parent "$parent")" != "$child" ] && perfconvctl status >/dev/null; do sleep 1; done
/tmp/in_tmp 1000
/root/in_home 1000
perfconvctl export --format folded >stacks
[ "$(weight '^in_tmp;_start;.*;main;a;b[; ]' <stacks)" -ge 20 ]
[ "$(weight '^in_home;_start;.*;main;a;b[; ]' <stacks)" -ge 20 ]
perfconvctl list units | grep 'check-50-hardening.scope'
[ "$(systemctl show --property=WatchdogTimestampMonotonic --value perfconvd)" -gt 0 ]
[ "$(systemctl show --property=MainPID --value perfconvd)" = "$parent" ]
