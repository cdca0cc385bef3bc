// From the page's state to the selections that its views ask for. That can take queries of its own: for the heap's
// peak, and for what a base holds.
import { QueryError, queryJson, queryList, settle, Slot } from "./api.js";
import { baseParams, cutTo, hasWaits, rangeOf, timeOf } from "./state.js";
import { Chart } from "./timeline_chart.js";

/**
 * @typedef {object} Selections
 * @property {URLSearchParams} history the window, cut to the selected range
 * @property {URLSearchParams} shown the same with the chosen frames, and cut at the heap's peak if that is shown
 * @property {URLSearchParams} comparison what is shown, with its base if that has samples
 *
 * @typedef {object} Findings
 * @property {number | null} peak the time at which the heap is shown, if not the end
 * @property {boolean} isNew whether there is a base, without samples
 * @property {number} samples about how many are selected
 * @property {string[]} remarks
 */

const TIMELINE_SIZE = [["buckets", "480"], ["limit", "100"]];

/** A run's heap opens at its peak if it ends with less than this part of that. */
const NEARLY_PEAK = 0.9;

/** @type {Slot<Chart>} */
const baseChart = new Slot();
/** @type {Slot<string[][]>} */
const baseEvents = new Slot();

/**
 * @param {Slot<Chart>} slot
 * @param {URLSearchParams} selection
 */
export function askChart(slot, selection) {
    const params = new URLSearchParams([...selection, ...TIMELINE_SIZE]);
    return slot.get(String(params), async signal => new Chart(await queryJson("timeline", params, signal)));
}

/**
 * @param {URLSearchParams} selection
 * @param {AbortSignal} signal
 * @returns {Promise<string[]>} the events that it could name
 */
export async function listEvents(selection, signal) {
    const params = new URLSearchParams(selection);
    params.delete("event");
    const names = (await queryList("events", params, signal)).map(event => event.name);
    return names.includes("off-cpu") ? [...names, "wall"] : names;
}

/**
 * @param {string[]} events
 * @param {string} name which may leave out a modifier, as cycles does of cycles:u
 */
export function hasEvent(events, name) {
    return events.some(event => event === name || event.startsWith(`${name}:`));
}

/**
 * @param {URLSearchParams} state
 * @param {Chart | null} chart
 * @param {boolean} isRun
 */
function findPeak(state, chart, isRun) {
    if (chart?.data.kind !== "heap" || state.get("at") === "end") return null;
    const range = rangeOf(state, "selection"), { time, height, last } = chart.peak(range);
    const wanted = state.get("at") === "peak" || (!range && last <= (isRun ? NEARLY_PEAK * height : 0));
    return wanted && height > 0 ? time : null;
}

/**
 * A base without samples makes everything new, but only if the event was recorded there.
 * @param {URLSearchParams} base
 * @param {AbortSignal} signal
 * @returns {Promise<{isEmpty: boolean, isNew: boolean, remarks: string[]}>}
 */
async function examineBase(base, signal) {
    const event = base.get("event") ?? "";
    const answer = await settle(baseEvents.get(String(base), async asking => {
        const filtered = await listEvents(base, asking);
        return [filtered, hasEvent(filtered, event) ? filtered : await listEvents(timeOf(base), asking)];
    }), signal);

    // The comparison itself then reports what is wrong.
    if (!event || answer instanceof QueryError || hasEvent(answer[0], event))
        return { isEmpty: false, isNew: false, remarks: [] };
    const isNew = answer[1].length === 0 || hasEvent(answer[1], event);
    return {
        isEmpty: true, isNew,
        remarks: [answer[1].length === 0 ? "The base has no samples at all: it was idle, or it was not sampled."
            : isNew ? "No samples of the base match the filters, so everything is new."
                : `Not compared: the base has no ${event}, only ${answer[1].join(", ")}.`],
    };
}

/**
 * @param {URLSearchParams} state
 * @param {URLSearchParams} window
 * @param {Chart | null} chart of the window
 * @param {boolean} isRun
 * @param {AbortSignal} signal
 * @returns {Promise<Selections & Findings>}
 */
export async function findSelections(state, window, chart, isRun, signal) {
    const range = rangeOf(state, "selection"), history = cutTo(window, range), peak = findPeak(state, chart, isRun);
    const shown = cutTo(history, chart && peak ? [range?.[0] ?? chart.start, peak] : null);
    const samples = !chart ? 0 : chart.data.samples * (range ? (range[1] - range[0]) / (chart.end - chart.start) : 1);
    let base = baseParams(state, history);

    // Every wait ends in the same few functions of the kernel.
    const frames = state.get("frames") ?? (hasWaits(window) ? "app" : "all");
    if (frames !== "all") shown.set("frames", frames);
    if (!base) return { history, shown, comparison: shown, peak, samples, isNew: false, remarks: [] };

    const { isEmpty, isNew, remarks } = await examineBase(base, signal);
    if (isEmpty) return { history, shown, comparison: shown, peak, samples, isNew, remarks };
    const other = peak ? await settle(askChart(baseChart, base), signal) : null;
    if (other instanceof Chart) base = cutTo(base, [other.start, other.peak(null).time]);

    const comparison = new URLSearchParams([...shown, ...[...state].filter(([name]) => name === "per"),
        ...[...base].map(([name, value]) => [`base.${name}`, value])]);
    return { history, shown, comparison, peak, samples, isNew, remarks };
}
