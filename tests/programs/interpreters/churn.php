<?php
// churn.php SECONDS FOLDER: includes, runs and frees code of one shape, so that it reuses addresses.
// call_N includes the file that is given by the second bit of N, with the line that is given by the third.
// Only code without a name is ever freed.

for ($number = 0; $number < 8; $number++) {
    $path = "$argv[2]/$number/file_" . ($number >> 1 & 1);
    @mkdir(dirname($path));
    file_put_contents($path, "<?php \$n = 20000;\n" . ($number & 4 ? "\nwhile (--\$n);\n" : "while (--\$n);\n\n") . "return;");
    eval("function call_$number() { include '$path'; }");
}
while (($used = getrusage())["ru_utime.tv_sec"] + $used["ru_utime.tv_usec"] / 1e6 < $argv[1]) {
    foreach ([0, 1, 3, 2, 6, 7, 5, 4] as $number) { // one bit changes at a time
        "call_$number"();
    }
}
