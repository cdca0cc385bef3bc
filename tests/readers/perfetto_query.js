// Usage: perfetto_query.js FOLDER TRACE SQL...
// Loads TRACE into the trace processor that make/unpack-perfetto put in FOLDER. Prints a JSON array with the rows
// of each statement, in which every value is text.
const { readFileSync } = require("node:fs");
const { resolve } = require("node:path");
const { pathToFileURL } = require("node:url");
const { compileFunction } = require("node:vm");
const { MessageChannel } = require("node:worker_threads");

/**
 * The processor is built as a browser's worker, so it is given a worker's globals.
 * @param {string} folder
 * @returns {import("node:worker_threads").MessagePort} the port that takes its requests
 */
function startProcessor(folder) {
    /** @type {any} */
    const self = { location: { href: "file:///" } };
    const globals = {
        self,
        WorkerGlobalScope: Object,
        XMLHttpRequest: class {
            response = readFileSync(resolve(folder, "trace_processor.wasm"));
            open() {}
            send() {}
        },
    };
    // Only the 32-bit build is there, also for a Node that could run the other.
    const source = readFileSync(resolve(folder, "engine_bundle.node.js"), "utf8")
        .replace("function hasMemory64Support() {", "$& return false;");
    compileFunction(source, Object.keys(globals))(...Object.values(globals));

    const channel = new MessageChannel();
    self.onmessage({ data: channel.port1 });
    return channel.port2;
}

async function main() {
    const [folder, trace, ...statements] = process.argv.slice(2);
    const { EngineBase } = await import(pathToFileURL(resolve(folder, "engine.mjs")).href);
    const port = startProcessor(folder);
    const engine = new EngineBase();

    engine.rpcSendRequestBytes = port.postMessage.bind(port);
    port.on("message", bytes => engine.onRpcResponseBytes(bytes));
    await engine.parse(readFileSync(trace));
    await engine.notifyEof();

    const results = [];
    for (const statement of statements) {
        const result = await engine.query(statement), rows = [];
        /** @type {string[]} */
        const columns = result.columns();

        for (const row = result.iter({}); row.valid(); row.next()) rows.push(columns.map(name => `${row.get(name)}`));
        results.push(rows);
    }
    console.log(JSON.stringify(results));
    port.close();
}

main();
