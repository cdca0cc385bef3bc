# shellcheck shell=sh
# Go's stacks are whole in a leaf, in C, in the vDSO and on the thread's own stack.
# shellcheck source=../library.sh
. /src/tests/vm/arm64/library.sh

profile go_program 90 go_program 500
for backend in bpf perf; do
    expect 99 $backend 'main.leaf [0-9]' 'runtime.goexit;runtime.main;main.main;main.compute;main.leaf'
done

# Only BPF copies the goroutine's stack beside the thread's.
expect 99 bpf ';burn_in_c' 'runtime.main;main.main;main.callC;.*;burn_in_c'
expect 90 bpf 'runtime.walltime' 'runtime.main;main.main;.*time.Now'
expect 80 bpf 'runtime.copystack' 'runtime.goexit;.*;runtime.morestack;runtime.newstack'
expect 90 bpf . .
echo "    Go, bpf: $good of $all" >&3
