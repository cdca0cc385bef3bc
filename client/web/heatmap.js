// The heat map of one binary. It is shown as an image, in which nothing can run.
import { query, queryList } from "./api.js";
import { element } from "./dom.js";
import { literalGlob, withAllFrames } from "./state.js";
import { inLocalZone } from "./units.js";

/** The notes that repeat the picture's tables for a terminal. */
const REPORT = /^(?:\w+ text: |runs in \w+ text: |\d+% of the samples lie in )/;

/**
 * The binaries that samples end in, busiest first, as values of the binary filter and their labels.
 * @param {URLSearchParams} selection
 * @param {AbortSignal} signal
 */
export async function listBinaries(selection, signal) {
    const rows = (await queryList("binaries", withAllFrames(selection), signal))
        .filter(row => row.path !== "[unknown]");
    const byPath = new Map(rows.map(row => [literalGlob(row.path), row.path]));
    return [...byPath];
}

/**
 * @param {URLSearchParams} selection
 * @param {string} binary
 * @param {AbortSignal} signal
 */
export async function drawHeatMap(selection, binary, signal) {
    const params = new URLSearchParams([["format", "heatmap"], ...withAllFrames(selection)]);
    if (binary) params.set("binary", binary);

    const { body, notes } = await query("export", params, { signal });
    const address = URL.createObjectURL(new Blob([inLocalZone(await body.text())], { type: body.type }));
    if (signal.aborted) URL.revokeObjectURL(address);
    signal.addEventListener("abort", () => URL.revokeObjectURL(address));
    return {
        picture: element("img", { src: address, alt: `Heat map of ${binary}: addresses against time` }),
        notes: notes.filter(note => !REPORT.test(note)),
    };
}
