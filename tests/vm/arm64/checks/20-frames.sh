# shellcheck shell=sh
# A build with branch protection has whole stacks, through every unusual kind of frame.
# shellcheck source=../library.sh
. /src/tests/vm/arm64/library.sh

kinds='signalled vforked realigned never_returns coroutine forked_by_thread other_stack'
sampled sh -c "for kind in $kinds; do protected 300 \$kind; done"
profile protected 90 protected 700 stub

expect_of_both 'branch protection' 99 ';(signalled|vforked|realigned|last_words|stub)[; ]|^protected;[^;]*;burn' .
for backend in bpf perf; do
    for chain in 'signalled;.*;__kernel_rt_sigreturn;handler;burn' 'vforked;burn' 'realigned;burn' \
        'never_returns;last_words;burn' 'stub;labs@plt'; do
        expect 99 $backend ";$chain" "^protected;_start;.*;main;$chain"
    done
    expect 99 $backend '^protected;[^;]*;burn' .
done

# perf's copy holds neither 128 KiB nor a second stack.
expect 99 bpf ';burn' .
expect 99 bpf ';fat;burn' ';fork_in_thread;fat;burn'
expect 99 bpf ';handler;' ';main;(signalled|other_stack);.*;__kernel_rt_sigreturn;handler'
[ "$(weight ';other_stack;.*;handler;burn' <bpf)" -gt 0 ]

# musl has no unwind tables.
profile on_musl 90 on_musl 500 signalled
expect_of_both musl 99 ';handler;burn' ';main;signalled;raise;.*;handler;burn'
