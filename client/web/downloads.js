// The dialog that saves the selection in any format.
import { queryBlob, QueryError } from "./api.js";
import { ask, button, byId, element, fillSelect } from "./dom.js";
import { listBinaries } from "./heatmap.js";

/**
 * @typedef {{name: string, suffix: string, about: string, binary?: true, sideFile?: string, compares?: true}} Format
 */

/** @type {Format[]} */
const FORMATS = [
    { name: "flamegraph", suffix: "html", about: "One HTML page, to pass on", compares: true },
    { name: "pprof", suffix: "pb.gz", about: "For go tool pprof, and Go's -pgo" },
    { name: "perfetto", suffix: "pftrace", about: "A trace for the Perfetto UI" },
    { name: "heaptrack", suffix: "heaptrack", about: "For heaptrack_gui" },
    { name: "eventlog", suffix: "eventlog", about: "For ThreadScope and ghc-events" },
    { name: "folded", suffix: "folded", about: "A line of text for each stack" },
    { name: "sqlite", suffix: "db", about: "Plain tables, for sqlite3 or DuckDB" },
    { name: "heatmap", suffix: "svg", about: "Addresses against time, in", binary: true },
    { name: "bolt", suffix: "fdata", about: "A profile for llvm-bolt, of", binary: true },
    { name: "turbolizer", suffix: "json", about: "Adds counts to your turbo-*.json", sideFile: "turbo-json" },
];

/**
 * @param {string} text
 * @param {string} tone
 */
function report(text, tone) {
    Object.assign(byId("download-status"), { textContent: text, className: tone });
}

/**
 * @param {Format} format
 * @param {URLSearchParams} params
 * @param {RequestInit} settings
 */
async function save({ name, suffix }, params, settings) {
    report(`Making the ${name} file…`, "muted");
    try {
        const blob = await queryBlob("export", new URLSearchParams([["format", name], ...params]), settings);
        // As a plain run of bytes: an address of this page's origin must not hold an export that could run.
        const href = URL.createObjectURL(blob.slice(0, blob.size, "application/octet-stream"));
        element("a", { href, download: `profile.${suffix}` }).click();
        setTimeout(() => URL.revokeObjectURL(href), 60e3);
        report(`Downloaded profile.${suffix}.`, "muted");
    } catch (error) {
        if (error instanceof QueryError) report(error.message, "worse");
        else if (!settings.signal?.aborted) throw error;
    }
}

/**
 * @param {Format} format
 * @param {URLSearchParams} selection
 * @param {Promise<string[][]>} binaries
 * @param {AbortSignal} signal
 */
function formatRow(format, selection, binaries, signal) {
    const params = new URLSearchParams(selection);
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
        params.set(format.sideFile, body.name);
        save(format, params, { method: "POST", body, signal });
        file.value = "";
    });
    const start = () => {
        if (binary.value) params.set("binary", binary.value);
        if (format.sideFile) file.click();
        else save(format, params, { signal });
    };
    return [button(format.name, start, { value: format.name }), about];
}

/**
 * Closing the dialog cancels what is not done.
 * @param {URLSearchParams} selection
 * @param {URLSearchParams} comparison the same, with its base if it has one
 */
export async function offerDownloads(selection, comparison) {
    const controller = new AbortController(), { signal } = controller;
    const binaries = listBinaries(selection, signal).catch(() => []); // an export then gives the reason

    report("", "");
    byId("formats").replaceChildren(...FORMATS.flatMap(format =>
        formatRow(format, format.compares ? comparison : selection, binaries, signal)));
    await ask(byId("download-dialog", HTMLDialogElement));
    controller.abort();
}
