// Spends its time in one function that V8 optimizes once.

/** @param {number} rounds */
function hot(rounds) {
    let state = 1;
    for (let i = 0; i < rounds; i++) {
        state = (Math.imul(state, 31) + i) | 0;
    }
    return state;
}

for (let i = 0; i < 3000; i++) {
    hot(100);
}
for (let i = 0; i < 200; i++) {
    hot(1000000);
}
