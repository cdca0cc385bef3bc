# shellcheck shell=sh
# What the arm64 guest's checks share. Both daemons sample what `sampled` runs. Descriptor 3 is the console.
# shellcheck source=../guest/library.sh
. /src/tests/vm/guest/library.sh

sampled() {
    sh -c 'echo $$ >/sys/fs/cgroup/sampled/cgroup.procs && exec "$@"' sh "$@"
}

# folded BACKEND OPTION...: without the moments of exec and exit, in which a thread has no user stack.
folded() {
    socket=/run/$1.sock
    shift
    perfconvctl --socket "$socket" export --format folded "$@" 2>/dev/null | grep -vE '^[^;]*(;[^;]*_\[k\])+ [0-9]+$' || true
}

# profile COMM COUNT COMMAND...: leaves each backend's stacks in a file of its name, with at least COUNT samples.
profile() {
    comm=$1 count=$2
    shift 2
    sampled "$@" >/dev/null
    for backend in bpf perf; do
        folded $backend --comm "$comm" --event cpu-clock >$backend
        [ "$(weight . <$backend)" -ge "$count" ]
    done
}

# expect PERCENT FILE PATTERN CHAIN: of the samples that match PATTERN, so many are whole, have no unknown frame,
# and match CHAIN. Leaves the counts in good and all.
expect() {
    grep -E -- "$3" "$2" >matching || true
    all=$(weight . <matching)
    good=$(grep -vE '\[(truncated|unknown|kernel)\]' matching | weight "$4")
    at_least "$1" "$good" "$all" && return
    { grep -E '\[(truncated|unknown|kernel)\]' matching || true; grep -vE -- "$4" matching || true; } | head -n 12
    false
}

# expect_of_both LABEL PERCENT PATTERN CHAIN: and reports the counts.
expect_of_both() {
    for backend in bpf perf; do
        expect "$2" $backend "$3" "$4"
        echo "    $1, $backend: $good of $all" >&3
    done
}
