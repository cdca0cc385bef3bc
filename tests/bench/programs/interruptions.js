// interruptions.js MILLISECONDS: as interruptions.c, under 30 calls of distinct functions from six scripts.
// With `fresh` in FUNCTIONS, they are made anew every few milliseconds, so that each sample meets only new ones.
"use strict";
const vm = require("vm");

const SHORTEST_GAP = 2000;
const isFresh = process.env.FUNCTIONS === "fresh";
/** @type {number[]} */
const gaps = [];
let made = 0;

/** @param {number} milliseconds */
function spin(milliseconds) {
    for (let last = performance.now(), end = last + milliseconds; last < end;) {
        const now = performance.now();
        if ((now - last) * 1e6 > SHORTEST_GAP) gaps.push(last, now - last);
        last = now;
    }
}

function makeChain() {
    let callee = spin;
    for (let script = 0; script < 6; script++) {
        const functions = [0, 1, 2, 3, 4].map((level) => `function handleRequest${level}(time) {
            ${"time = Math.abs(time);\n".repeat(10)} ${level ? `handleRequest${level - 1}` : "callee"}(time);
        }`);
        callee = vm.compileFunction(`${functions.join("\n")} return handleRequest4; // ${made++}`, ["callee"],
            { filename: `/srv/shop/node_modules/shop/lib/module_${script}.js` })(callee);
    }
    return callee;
}

// A warm chain has been called often enough for V8 to compile it.
let chain = makeChain();
for (let round = 0; !isFresh && round < 50000; round++) chain(0);
for (const end = performance.now() + Number(process.argv[2]); performance.now() < end; chain(8))
    if (isFresh) chain = makeChain();
for (let i = 0; i < gaps.length; i += 2) console.log(Math.round(gaps[i] * 1e6), Math.round(gaps[i + 1] * 1e6));
