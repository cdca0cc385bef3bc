# shellcheck shell=sh
# The calls of Ruby and PHP are read too.
# packages: php-cli ruby
# shellcheck source=../library.sh
. /src/tests/vm/arm64/library.sh

scripts=/src/tests/programs/interpreters

profile ruby 300 ruby --disable-gems $scripts/shop.rb plain 2000
expect 99 bpf 'total \(shop' '^ruby;_start;.*plain \(shop.rb\);checkout \(shop.rb\);.+;price \(shop.rb\);total \(shop.rb\)'
expect_of_both ruby 99 rb_ary_each .

# Debian's build has the compiler from 3.3 on.
if ruby --disable-gems --yjit -e 'exit RubyVM::YJIT.enabled?'; then
    cp /usr/bin/ruby ruby_jit
    profile ruby_jit 300 ./ruby_jit --disable-gems --yjit-call-threshold=1 $scripts/shop.rb plain 2000
    expect 95 bpf 'total \(shop' 'plain \(shop.rb\);checkout \(shop.rb\);.+;price \(shop.rb\);total \(shop.rb\)'
    echo "    ruby with YJIT, bpf: $good of $all" >&3
fi

cp /usr/bin/php[0-9]* php
profile php 300 ./php -n $scripts/shop.php generator 2000
expect 99 bpf 'total \(shop' '^php;_start;.*inner \(shop.php\);checkout \(shop.php\);array_map;.+;Cart->total \(shop.php\)'
expect_of_both php 99 php_execute_script .
