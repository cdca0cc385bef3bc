# shellcheck shell=sh
# A Python script has its functions among the native ones, in its first thread and in another.
# packages: python3-minimal
# shellcheck source=../library.sh
. /src/tests/vm/arm64/library.sh

cat >trees.py <<'END'
def tree(depth):
    return {"name": f"node {depth}", "children": [tree(depth - 1) for _ in range(2)] if depth else []}

for _ in range(100):
    sorted(repr(tree(9)).split())
END
profile python3 300 python3 -S trees.py
expect_of_both python3 99 . .
[ "$(weight '<module> \(trees.py\);tree \(trees.py\);.*tree \(trees.py\)' <bpf)" -ge 50 ]

profile python3 300 sh -c 'for way in plain thread; do python3 -S /src/tests/programs/interpreters/shop.py $way 800; done'
expect 99 bpf 'total \(shop' '(plain|work) \(shop.py\);checkout \(shop.py\);.+;price \(shop.py\);Cart.total \(shop.py\)'
echo "    its functions, bpf: $good of $all" >&3
[ "$(weight 'plain \(shop.*total \(shop' <bpf)" -gt 0 ]
[ "$(weight 'work \(shop.*total \(shop' <bpf)" -gt 0 ]
