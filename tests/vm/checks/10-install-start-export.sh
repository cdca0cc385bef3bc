# shellcheck shell=sh
# On stock Debian, three commands give a heaptrack file that holds a known program's stacks.
# shellcheck source=../guest/library.sh
. /src/tests/vm/guest/library.sh

[ "$(cat /proc/sys/kernel/perf_event_paranoid)" = 3 ]

make -C /src install
systemctl start perfconvd
three_to_one 5000
perfconvctl export --format heaptrack >profile.heaptrack

heaptrack_print --file profile.heaptrack --flamegraph-cost-type allocations --print-flamegraph stacks >report
heavy=$(weight '^main \(three_to_one.c\);heavy ' <stacks)
light=$(weight '^main \(three_to_one.c\);light ' <stacks)
# Five seconds at 49 Hz are 245 samples, of which heavy has 75%, give or take 3.
[ $((heavy + light)) -ge 120 ]
at_least 60 "$heavy" $((heavy + light))
at_least 10 "$light" $((heavy + light))
grep -q 'three_to_one\.c:[1-9]' report
