// Usage: churn.js MILLISECONDS, with --expose-gc
// Makes look-alike functions, runs each for a moment and drops it. The name, the line and the callers of each
// all follow from its number.
"use strict";

/** @type {((made: Function, rounds: number) => unknown)[]} */
const callers = [
    function caller_0(made, rounds) { return made(rounds); },
    function caller_1(made, rounds) { return made(rounds); },
    function caller_2(made, rounds) { return made(rounds); },
];

for (let number = 0; process.cpuUsage().user < Number(process.argv[2]) * 1000; number++) {
    const made = new Function("\n".repeat(number % 7) +
        `function inner_${number}(seed) { for (let i = 0; i < 50; i++) seed = seed * 31 & 255; return seed; }
        return function outer_${number}(rounds) { let sum = 0; while (rounds--) sum ^= inner_${number}(rounds); };`)();

    // Some stay interpreted, and some are compiled once or twice.
    callers[number % 3](made, number % 50 === 0 ? 30000 : number % 2 ? 300 : 3);
    if (number % 200 === 0) global.gc?.();
}
