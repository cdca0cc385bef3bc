<?php
// shop.php SCENE MILLISECONDS [wait]: spends that CPU time in Cart->total, by way of the scene and of C code.

class Cart
{
    public function total(float $seconds): void
    {
        $turns = 0;
        $start = ($used = getrusage())["ru_utime.tv_sec"] + $used["ru_utime.tv_usec"] / 1e6;
        while (++$turns % 65536 || ($used = getrusage())["ru_utime.tv_sec"] + $used["ru_utime.tv_usec"] / 1e6 < $start + $seconds / 2); // mark: first
        while (++$turns % 65536 || ($used = getrusage())["ru_utime.tv_sec"] + $used["ru_utime.tv_usec"] / 1e6 < $start + $seconds); // mark: second
    }

    public static function price(float $seconds): void
    {
        (new Cart())->total($seconds); // mark: price
    }
}

function checkout(): void
{
    array_map("Cart::price", [($_GET["milliseconds"] ?? $_SERVER["argv"][2]) / 1000]); // mark: checkout
}

function plain(): void
{
    checkout(); // mark: plain
}

function inner(): Generator
{
    yield checkout(); // mark: inner
}

function outer(): Generator
{
    yield from inner(); // mark: outer
}

function generator(): void
{
    iterator_to_array(outer()); // mark: generator
}

function fiber(): void
{
    (new Fiber("plain"))->start(); // mark: fiber
}

function nap(): void
{
    usleep(10000); // mark: nap
}

function doze(): void
{
    usleep(30000); // mark: doze
}

function sleeping(): void
{
    for ($i = 0; $i < 5; $i++) {
        nap();
        doze();
    }
}

if (($argv[3] ?? "") == "wait") {
    echo "ready\n";
    fgets(STDIN);
}
$scene = $argv[1] ?? "plain";
($scene == "sleep" ? "sleeping" : $scene)(); // mark: main
