# shellcheck shell=sh
# Node and Java are not read, and status says so.
# packages: default-jre-headless nodejs
# shellcheck source=../library.sh
. /src/tests/vm/arm64/library.sh

profile node 300 node /src/tests/programs/interpreters/shop.js plain 2000
echo "    node, bpf: $(grep -vF '[truncated]' bpf | weight .) of $(weight . <bpf) are whole" >&3
java=$(echo /usr/lib/jvm/java-*-openjdk-arm64/bin/java | cut -d' ' -f2)
sampled "$java" -XX:+UseSerialGC --list-modules
perfconvctl --socket /run/bpf.sock status --json >status
grep -E 'libnode[^"]* \(js [0-9.]+ not read on arm64\)' status
grep -F 'libjvm.so (not read on arm64)' status
