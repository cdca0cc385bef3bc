# shellcheck shell=sh
# The service, with the unit's privileges and this kernel's verifier, reads the calls of Python, Ruby and PHP.
# shellcheck source=../guest/library.sh
. /src/tests/vm/guest/library.sh

install_perfconv
systemctl start perfconvd
perfconvctl status --json | grep '"backend": *"bpf"'

# check COMM CHAIN COMMAND...: nearly all of the samples in the hot function are whole, and have the chain.
check() {
    comm=$1 chain=$2
    shift 2
    # A guest that waits for its host's CPUs gets fewer samples in the same time.
    for _ in 1 2 3 4 5 6 7 8; do
        "$@" 4000
        perfconvctl export --format folded --comm "$comm" >stacks
        hot=$(weight 'total \(shop' <stacks)
        [ "$hot" -lt 150 ] || break
    done
    [ "$hot" -ge 150 ]
    at_least 99 "$(weight "^$comm;_start;.*;$chain" <stacks)" "$hot"
}

scripts=/src/tests/programs/interpreters
check python3 'fork \(shop.py\);checkout \(shop.py\);.+;price \(shop.py\);Cart.total \(shop.py\)' \
    python3 -S $scripts/shop.py fork
check ruby 'plain \(shop.rb\);checkout \(shop.rb\);.+;price \(shop.rb\);total \(shop.rb\)' \
    ruby --disable-gems $scripts/shop.rb plain
check php 'outer \(shop.php\);inner \(shop.php\);checkout \(shop.php\);array_map;.+;Cart->total \(shop.php\)' \
    php -n $scripts/shop.php generator
