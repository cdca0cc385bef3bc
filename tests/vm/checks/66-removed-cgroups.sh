# shellcheck shell=sh
# The kernel stays up through 200 removals of a cgroup that is being sampled, on each backend.
# needs: cgroup v2
# shellcheck source=../guest/library.sh
. /src/tests/vm/guest/library.sh

socket=/run/removals.sock
top=/sys/fs/cgroup/removals

# The daemon looks for its cgroups twice a second, so each round removes many.
rounds=8
cgroups=$(seq -f "$top/%g" 25)

await_attachment() {
    until [ "$(find "/proc/$1/fd" -lname "$top/*[0-9]" | wc -l)" = 25 ]; do sleep 0.2; done
    perfconvctl --socket $socket status >/dev/null
}

# Each cgroup goes as soon as its program has ended, while those beside it are still busy.
use_and_remove() {
    sh -c 'echo $$ >"$0/cgroup.procs" && exec spinner 60' "$1"
    rmdir "$1"
}

install_perfconv
mkdir $top
for backend in bpf perf; do
    # shellcheck disable=SC2086 # the list is meant to split
    mkdir $cgroups
    # shellcheck disable=SC2046,SC2086
    systemd-run --unit="removals-$backend" --service-type=notify perfconvd --backend $backend --frequency 99 \
        --store "$PWD/$backend" --socket $socket $(printf -- '--cgroup %s ' $cgroups)
    child=$(pgrep --parent "$(systemctl show --value --property=MainPID "removals-$backend")" --newest)

    for _ in $(seq $rounds); do
        # shellcheck disable=SC2086
        mkdir -p $cgroups
        await_attachment "$child"
        for cgroup in $cgroups; do use_and_remove "$cgroup" & done
        wait
        [ -z "$(find $top -mindepth 1 -type d)" ]
    done

    # Under emulation, a program can run for some periods without a sample.
    at_least 90 "$(perfconvctl --socket $socket list processes --comm spinner | grep -c spinner)" 200
    systemctl stop "removals-$backend"
done
rmdir $top
[ "$(dmesg | grep -cE 'BUG|Oops|WARNING:|Call Trace')" = 0 ]
