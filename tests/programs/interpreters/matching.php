<?php
// matching.php MILLISECONDS: spends that CPU time in two regular expressions, whose compiled frames differ in size.

function scan(string $pattern, string $text): void
{
    preg_match_all($pattern, $text);
}

$text = str_repeat("lorem ipsum dolor sit amet consectetur a@b.c ", 300);
while (($used = getrusage()["ru_utime.tv_sec"] * 1e3 + getrusage()["ru_utime.tv_usec"] / 1e3) < $argv[1]) {
    if ($used < $argv[1] / 2)
        scan('/(\w+)@(\w+)\.(com|org)\b/', $text);
    else
        array_map("scan", ["/" . str_repeat('(\w+ )?', 3) . str_repeat("(x|y)?", 40) . '@\d/'], [$text]);
}
