<?php
// interruptions.php MILLISECONDS: as interruptions.c, under 30 calls of distinct methods of six classes.
const SHORTEST_GAP = 2000;

function spin(): void
{
    $gaps = [];
    for ($last = hrtime(true), $end = $last + $_SERVER["argv"][1] * 1000000; $last < $end; $last = $now) {
        $now = hrtime(true);
        if ($now - $last > SHORTEST_GAP) {
            $gaps[] = $last . " " . ($now - $last) . "\n";
        }
    }
    echo implode($gaps);
}

$callee = "spin";
foreach (array_chunk(range(0, 27), 5) as $class => $levels) {
    $methods = "";
    foreach ($levels as $level) {
        $methods .= "static function handleRequest$level() {\n" . str_repeat("\$x = 1;\n", 10) . "$callee();\n}\n";
        $callee = "Module$class::handleRequest$level";
    }
    eval("class Module$class { $methods }");
}
$callee();
