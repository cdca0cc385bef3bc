# shellcheck shell=sh
# The heap library walks whole stacks: signed, through a signal, in a coroutine, and from C into Go.
# shellcheck source=../library.sh
. /src/tests/vm/arm64/library.sh

preloaded() {
    LD_PRELOAD=/usr/local/lib/libperfconv-heap.so PERFCONV_HEAP_SOCKET=/run/bpf.sock.heap PERFCONV_HEAP_INTERVAL=1 \
        sampled "$@"
}

printf 'signal\ncoroutine\n' | preloaded puppet
preloaded go_program 0
preloaded sqlite3 :memory: 'SELECT 1'
folded bpf --event heap >heap
[ "$(weight '^puppet;_start;.*;main;obey;.*;__kernel_rt_sigreturn;handle_signal;' <heap)" = 1000 ]
[ "$(weight '^puppet;[^[;]*;coroutine;' <heap)" = 1000 ]
[ "$(weight 'runtime.goexit;runtime.main;main.main;.*hold_in_c' <heap)" = 1000 ]
expect 100 heap '^(puppet|sqlite3);' .
