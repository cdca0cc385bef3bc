# shellcheck shell=sh
# Time spent blocked is split between callers that look alike, and is seen of a thread that was asleep.
# packages: dash
# shellcheck source=../library.sh
. /src/tests/vm/arm64/library.sh

sampled waits sleeps >measured
folded bpf --comm waits --event off-cpu >blocked
expect 99 blocked _sleep ';main;.*(long|short)_sleep;usleep;.*;__arm64_sys_clock_nanosleep_\[k\];.*schedule_\[k\]'
cat measured
for place in long_sleep short_sleep; do
    measured=$(awk -v place=$place '$1 == place { print $2 }' measured)
    at_least 70 "$(weight ";$place;" <blocked)" "$measured"
    at_least 70 "$measured" "$(weight ";$place;" <blocked)"
done

folded bpf --comm dash --event off-cpu >blocked
expect 99 blocked . ';__libc_start_main;.*;read;.*pipe_read_\[k\]'
