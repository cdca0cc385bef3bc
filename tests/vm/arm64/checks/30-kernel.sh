# shellcheck shell=sh
# Kernel frames have names, the vDSO leads to its caller, and the PMU's cycles are sampled.
# shellcheck source=../library.sh
. /src/tests/vm/arm64/library.sh

profile system_calls 90 system_calls 500
expect_of_both kernel 99 'vfs_read_\[k\]' ';main;read_zeros;read;el0.*;__arm64_sys_read_\[k\];.*vfs_read_\[k\]'
expect_of_both vDSO 99 '__kernel_clock_gettime|vdso' ';main;'

for backend in bpf perf; do
    folded $backend --comm system_calls --event cycles >$backend
    [ "$(weight ';main;read_clock' <$backend)" -ge 10 ]
done
expect_of_both cycles 99 'vfs_read|clock_gettime' ';main;'
