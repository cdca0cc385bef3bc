# shellcheck shell=sh
# Rules that are read from instructions agree with the C library's tables.
# shellcheck source=../library.sh
. /src/tests/vm/arm64/library.sh

arm64_rules /usr/lib/aarch64-linux-gnu/libc.so.6 23 >counts
read -r tried inferred right <counts
at_least 90 "$inferred" "$tried"
at_least 99 "$right" "$inferred"
