# shellcheck shell=sh
# Debian's own programs have whole stacks, with the names that they export.
# packages: sqlite3 xz-utils
# shellcheck source=../library.sh
. /src/tests/vm/arm64/library.sh

entry=';(__libc_start_main|_dl_[a-z_]+|ld-linux[^;]*|libc.so.6\+0x[0-9a-f]+;libc.so.6\+0x[0-9a-f]+)[; ]'

profile sqlite3 300 sqlite3 :memory: 'CREATE TABLE t AS SELECT value * 7919 % 50021 AS k, hex(value * value) AS v
    FROM generate_series(1, 60000); CREATE INDEX by_k ON t (k, v); SELECT count(DISTINCT v) FROM t'
expect_of_both sqlite3 99 . "$entry"
expect 99 bpf sqlite3VdbeExec ';__libc_start_main;.*;sqlite3_step;sqlite3VdbeExec'

profile xz 300 /usr/bin/xz --threads=2 --block-size=300K -3 --stdout /usr/lib/aarch64-linux-gnu/libc.so.6 /usr/bin/sqlite3
expect_of_both xz 99 . "$entry"
