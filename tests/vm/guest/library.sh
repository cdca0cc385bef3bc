# shellcheck shell=sh
# What the checks share. They sample and change the whole machine, so they refuse to run anywhere else.

grep -qE 'systemd.wants=checks.service|perfconv_checks=1' /proc/cmdline || {
    echo "this script is for the guest of \`make test-vm\`" >&2
    exit 1
}

# Any check can be run by itself.
install_perfconv() {
    [ -e /usr/local/bin/perfconvctl ] || make -C /src install
}

# weight PATTERN <FOLDED: the samples in the stacks that match.
weight() {
    grep -E -- "$1" | awk '{ sum += $NF } END { print sum + 0 }'
}

# at_least PERCENT PART WHOLE
at_least() {
    [ "$3" -gt 0 ] && [ $((100 * $2)) -ge $(($1 * $3)) ]
}
