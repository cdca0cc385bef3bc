// Usage: shop.js SCENE MILLISECONDS [wait]
// Runs a known chain of calls for that much CPU time. Then it prints V8's own trace of that chain, as JSON.
"use strict";
const fs = require("fs");
const { Worker, isMainThread, workerData } = require("worker_threads");

/** @type {string[]} */
const [scene, milliseconds, wait] = isMainThread ? process.argv.slice(2) : workerData;
const sleeper = new Int32Array(new SharedArrayBuffer(4));
let isTracing = false;

function printTrace() {
    Error.stackTraceLimit = 100;
    Error.prepareStackTrace = (_, sites) =>
        sites.slice(1).reverse().map((site) => [site.getFunctionName(), site.getFileName(), site.getLineNumber()]);
    fs.writeSync(1, JSON.stringify(new Error().stack) + "\n");
}

/** @param {number} seed */
function price(seed) {
    if (isTracing) printTrace();
    for (let i = 0; i < 2000; i++) seed = (seed * 31 + i) & 0xffff; // mark: price
    return seed;
}

class Cart {
    /** @param {number} seed */
    total(seed) {
        const sum = price(seed);
        return sum + 1;
    }
}

const cart = new Cart();
const prüfen_価格 = (/** @type {number} */ seed) => cart.total(seed) + 1;

/** @param {number} rounds */
function checkout(rounds) {
    let sum = 0;
    for (let round = 0; round < rounds; round++)
        sum ^= prüfen_価格(round);
    return sum;
}

/** @param {number} rounds */
function nested(rounds) {
    return [rounds].map(function each(count) {
        return JSON.stringify({ toJSON: () => checkout(count) });
    });
}

/** @type {(rounds: number, depth?: number) => number} */
function deep(rounds, depth = 300) {
    return depth > 0 ? deep(rounds, depth - 1) + 1 : checkout(rounds);
}

/** @param {number} rounds */
function bottomless(rounds) {
    return deep(rounds, 1500);
}

/**
 * Has a function compiled at its next call.
 * @param {Function} target
 * @param {Function[]} callees that may be inlined
 * @param {() => void} warmUp
 */
function compile(target, callees, warmUp) {
    for (const each of [target, ...callees]) askV8("PrepareFunctionForOptimization", each);
    warmUp();
    askV8(scene.startsWith("maglev") ? "OptimizeMaglevOnNextCall" : "OptimizeFunctionOnNextCall", target);
}

/** @type {(request: string, target: Function) => void} */
function askV8(request, target) {
    require("v8").setFlagsFromString("--allow-natives-syntax");
    new Function("target", `%${request}(target)`)(target);
}

// V8 drops the code of relay(), which has forward() inlined, while it is running.
function dropped() {
    const hot = () => {
        askV8("DeoptimizeFunction", relay);
        run(checkout);
        return 0;
    };
    const forward = (/** @type {() => number} */ work) => work() + 1;
    function relay(/** @type {() => number} */ work) {
        let sum = 0;
        for (let round = 0; round < 2; round++) {
            sum += Math.round(round / 3);
            sum += forward(round ? work : () => 0);
        }
        return sum + JSON.stringify(sum).length;
    }

    askV8("NeverOptimizeFunction", price);
    compile(relay, [forward], () => [() => 1, () => 2, () => 3].forEach(relay));
    relay(hot);
}

function nap() {
    Atomics.wait(sleeper, 0, 0, 50); // mark: nap
}

function doze() {
    Atomics.wait(sleeper, 0, 0, 150); // mark: doze
}

/** @param {(rounds: number) => unknown} work */
function run(work) {
    const start = process.cpuUsage();
    for (let isDone = false; !isDone; ) {
        const used = process.cpuUsage(start);
        isDone = isTracing = used.user + used.system >= Number(milliseconds) * 1000;
        work(isDone ? 1 : 200);
    }
}

if (wait) {
    fs.writeSync(1, "ready\n");
    fs.readSync(0, Buffer.alloc(1));
}
if (scene === "workers") {
    // Each has a heap of its own, in which other functions have the same numbers.
    for (const its of ["plain", "nested"]) new Worker(__filename, { workerData: [its, milliseconds] });
} else if (scene === "sleep") {
    nap();
    doze();
} else if (scene.endsWith("-dropped")) {
    dropped();
} else if (scene.endsWith("-inlined")) {
    compile(prüfen_価格, [cart.total, price], () => checkout(1));
    run(checkout);
} else {
    run([checkout, nested, deep, bottomless].find((work) => work.name === scene) ?? checkout);
}
