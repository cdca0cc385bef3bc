// The dialog that saves the selection in any format.
import { query, QueryError, warningsOf } from "./api.js";
import { ask, button, byId, element, fillSelect } from "./dom.js";
import { listBinaries } from "./heatmap.js";
import { withAllFrames } from "./state.js";

/**
 * @typedef {import("./selections.js").Selections} Selections
 * @typedef {object} Format
 * @property {string} name
 * @property {string} suffix
 * @property {string} about
 * @property {keyof Selections} [takes] if not what is shown
 * @property {true} [binary]
 * @property {string} [sideFile]
 */

/** @type {Format[]} */
const FORMATS = [
    { name: "flamegraph", suffix: "html", about: "One HTML page, to pass on", takes: "comparison" },
    { name: "pprof", suffix: "pb.gz", about: "For go tool pprof, and Go's -pgo" },
    { name: "otlp", suffix: "otlp.pb", about: "For an OpenTelemetry collector" },
    { name: "perfetto", suffix: "pftrace", about: "A trace for the Perfetto UI", takes: "history" },
    { name: "firefox", suffix: "firefox.json", about: "For the Firefox Profiler" },
    { name: "store", suffix: "tar", about: "For a colleague's perfconvctl --store", takes: "history" },
    { name: "heaptrack", suffix: "heaptrack", about: "For heaptrack_gui", takes: "history" },
    { name: "eventlog", suffix: "eventlog", about: "For ThreadScope and ghc-events" },
    { name: "folded", suffix: "folded", about: "A line of text for each stack" },
    { name: "sqlite", suffix: "db", about: "Plain tables, for sqlite3 or DuckDB", takes: "history" },
    { name: "heatmap", suffix: "svg", about: "Addresses against time, in", binary: true },
    { name: "bolt", suffix: "fdata", about: "A profile for llvm-bolt, of", binary: true },
    { name: "turbolizer", suffix: "json", about: "Adds counts to your turbo-*.json", sideFile: "turbo-json" },
];

/**
 * @param {string} text
 * @param {string} tone
 * @param {string[]} notes
 */
function report(text, tone, notes = []) {
    byId("download-notes").replaceChildren(...warningsOf(notes).map(note => element("li", {}, note)));
    Object.assign(byId("download-status"), { textContent: text, className: tone });
}

/**
 * @param {Format} format
 * @param {Promise<Selections>} selections
 * @param {Record<string, string>} options of the format
 * @param {RequestInit} settings
 */
async function save({ name, suffix, takes = "shown", binary, sideFile }, selections, options, settings) {
    report(`Making the ${name} file…`, "muted");
    try {
        const selection = (await selections)[takes];
        const params = new URLSearchParams([["format", name],
            ...binary || sideFile ? withAllFrames(selection) : selection]);
        for (const [key, value] of Object.entries(options)) params.set(key, value);
        const { body: blob, notes } = await query("export", params, settings);
        if (blob.size === 0) {
            report("Nothing was saved: nothing in the selection has a cost, so the file is empty.", "worse", notes);
            return;
        }
        // As a plain run of bytes: an address of this page's origin must not hold an export that could run.
        const href = URL.createObjectURL(blob.slice(0, blob.size, "application/octet-stream"));
        element("a", { href, download: `profile.${suffix}` }).click();
        setTimeout(() => URL.revokeObjectURL(href), 60e3);
        report(`Downloaded profile.${suffix}.`, "muted", notes);
    } catch (error) {
        if (error instanceof QueryError) report(error.message, "worse");
        else if (!settings.signal?.aborted) throw error;
    }
}

/**
 * @param {Format} format
 * @param {Promise<Selections>} selections
 * @param {Promise<string[][]>} binaries
 * @param {AbortSignal} signal
 */
function formatRow(format, selections, binaries, signal) {
    const about = element("span", { class: "row muted" }, format.about);
    const binary = element("select", { "aria-label": `Binary for ${format.name}` });
    const file = element("input", { type: "file", hidden: "" });

    if (format.binary) {
        about.append(binary);
        binaries.then(found => fillSelect(binary,
            found.map(([glob, path]) => [glob, path.slice(path.lastIndexOf("/") + 1)]), found[0]?.[0]));
    }
    if (format.sideFile) about.append(file);
    file.addEventListener("change", () => {
        const body = file.files?.[0];
        if (!body || !format.sideFile) return;
        save(format, selections, { [format.sideFile]: body.name }, { method: "POST", body, signal });
        file.value = "";
    });
    const start = () => {
        if (format.sideFile) file.click();
        else save(format, selections, binary.value ? { binary: binary.value } : {}, { signal });
    };
    return [button(format.name, start, { value: format.name }), about];
}

/**
 * Closing the dialog cancels what is not done.
 * @param {Promise<Selections>} selections which the page may still be working out
 */
export async function offerDownloads(selections) {
    const controller = new AbortController(), { signal } = controller;
    // If this fails, an export gives the reason.
    const binaries = selections.then(({ shown }) => listBinaries(shown, signal)).catch(() => []);

    report("", "");
    byId("formats").replaceChildren(...FORMATS.flatMap(format => formatRow(format, selections, binaries, signal)));
    await ask(byId("download-dialog", HTMLDialogElement));
    controller.abort();
}
