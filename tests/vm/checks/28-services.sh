# shellcheck shell=sh
# The service, with the unit's privileges, reads the labels and the functions of a Java and a Node service.
# shellcheck source=../guest/library.sh
. /src/tests/vm/guest/library.sh

install_perfconv
systemctl start perfconvd

# check NAME HOT CHAIN COMMAND...: runs a service as a user of its own. Nearly all of its samples in the hot
# function are whole, have the chain, and are found by the label.
check() {
    name=$1 hot=$2 chain=$3
    shift 3
    # A guest that waits for its host's CPUs gets fewer samples in the same time.
    for _ in 1 2 3 4 5 6 7 8; do
        systemd-run --unit="$name" --service-type=oneshot --property=DynamicUser=yes \
            --setenv="PERFCONV_LABELS=shop=$name" "$@"
        perfconvctl export --format folded --unit "$name" --label "shop=$name" >stacks
        count=$(weight "$hot" <stacks)
        [ "$count" -lt 150 ] || break
    done
    [ "$count" -ge 150 ]
    at_least 95 "$(grep -vF '[truncated]' stacks | weight "$chain")" "$count"
}

check node 'price \(shop' ';run \(shop.js\);checkout \(shop.js\);.+;total \(shop.js\);price \(shop.js\)' \
    node /src/tests/programs/interpreters/shop.js plain 4000
check java 'Shop.spin' ';com.shop.Shop.main;.+;com.shop.Shop.total;com.shop.Shop.price;com.shop.Shop.spin' \
    /opt/jdk/bin/java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -cp /opt/classes com.shop.Shop plain 4000 /tmp/trace

# Only cgroup v2 has a cgroup that perf can sample for each unit.
[ -e /sys/fs/cgroup/cgroup.controllers ] || exit 0

# The program is a child, and is there before the recording begins.
systemd-run --unit=busy sh -c 'spinner 600000; true'
until pgrep -x spinner; do sleep 0.2; done
perfconvctl --store store record --unit busy --duration 3s
systemctl stop busy
perfconvctl --store store export --format folded >stacks
at_least 90 "$(weight '^spinner;_start;.*;main;' <stacks)" "$(weight . <stacks)"
