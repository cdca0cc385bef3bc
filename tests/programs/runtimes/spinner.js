// Spends its time in outerLoop -> innerLoop.

/** @param {number} state */
function innerLoop(state) {
    for (let step = 0; step < 100000; step++)
        state = (state * 31 + step) | 0;
    return state;
}

function outerLoop() {
    let state = 1;
    for (const end = process.cpuUsage().user + 400000; process.cpuUsage().user < end;)
        state = innerLoop(state);
    return state;
}

outerLoop();
