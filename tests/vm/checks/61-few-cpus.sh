# shellcheck shell=sh
# A user records without root where few of the possible CPUs are online, as on many virtual machines.
# boot: possible_cpus=128
# shellcheck source=../guest/library.sh
. /src/tests/vm/guest/library.sh

install_perfconv
[ "$(cat /sys/devices/system/cpu/possible)" = 0-127 ]
trap 'sysctl kernel.perf_event_paranoid=3' EXIT
sysctl kernel.perf_event_paranoid=2
setpriv --reuid=nobody --regid=nogroup --clear-groups prlimit --memlock=$((8 << 20)) \
    perfconvctl --store /tmp/few.store record -- spinner 1000
[ "$(perfconvctl --store /tmp/few.store export --format folded | weight ';main;a;b')" -gt 0 ]
