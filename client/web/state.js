// The page's state, which is the query of its address. The keys in PAGE_KEYS are the page's own, and those that
// start with "base." describe the base. All others go to the daemon as they are, whether the page knows them or not.
import { parseTime } from "./units.js";
import { VIEWER_KEYS } from "./viewer.js";

/**
 * @typedef {[from: number, to: number]} Range
 * @typedef {Record<string, string | null>} Changes null or "" removes a key
 * @typedef {object} Status
 * @property {string | null} backend
 * @property {{destination: string}[]} shipping
 * @property {{path: string, runs: number, oldest: string | null, newest: string | null}} store
 */

const PAGE_KEYS = [...VIEWER_KEYS, "from", "to", "last", "tab", "heatmap", "per", "at", "by", "frames"];
const TIME_KEYS = ["since", "until", "all", "run"];

/** @type {Changes} */
export const NO_WINDOW = { since: null, until: null, all: null, run: null, last: null, from: null, to: null };

/** @type {(time: number) => string} */
export const exactTime = time => `@${time.toFixed(6)}`;

export const readState = () => new URLSearchParams(location.search);

/**
 * Goes to a state, and announces it with the event "statechange".
 * @param {URLSearchParams} state
 * @param {boolean} replace whether this is no step for the back button
 */
export function goTo(state, replace = false) {
    const query = String(state).replaceAll("%40", "@");
    if (String(state) !== String(readState()))
        history[replace ? "replaceState" : "pushState"](null, "", query ? `?${query}` : location.pathname);
    dispatchEvent(new Event("statechange"));
}

/**
 * @param {Changes} changes
 * @param {boolean} [replace]
 * @param {URLSearchParams} state to start from
 */
export function change(changes, replace, state = readState()) {
    for (const [name, value] of Object.entries(changes)) {
        if (value) state.set(name, value);
        else state.delete(name);
    }
    goTo(state, replace);
}

/**
 * @param {URLSearchParams} state
 * @param {"selection" | "base"} which
 * @returns {Range | null}
 */
export function rangeOf(state, which) {
    const [from, to] = (which === "base" ? ["base.since", "base.until"] : ["from", "to"])
        .map(key => Number(state.get(key)?.match(/^@([\d.]+)$/)?.[1]));
    return from < to ? [from, to] : null;
}

/**
 * @param {"selection" | "base"} which
 * @param {Range | null} range
 * @returns {Changes}
 */
export function rangeChanges(which, range) {
    const [from, to] = range ? range.map(exactTime) : [null, null];
    return which === "base" ? { "base.since": from, "base.until": to, "base.run": null } : { from, to };
}

/** @param {URLSearchParams} state */
export function baseOf(state) {
    return [...state].filter(([name]) => name.startsWith("base."));
}

/**
 * @param {URLSearchParams} state
 * @returns {Changes}
 */
export function withoutBase(state) {
    return Object.fromEntries(baseOf(state).map(([name]) => [name, null]));
}

/**
 * The run that is shown, also by default.
 * @param {URLSearchParams} state
 * @param {{run: number}[]} runs
 */
export function currentRun(state, runs) {
    if (state.has("run")) return Number(state.get("run"));
    return ["since", "last", "all"].some(key => state.has(key)) ? undefined : runs.at(-1)?.run;
}

/**
 * What narrows the selection, other than time and event.
 * @param {URLSearchParams} state
 */
export function filtersOf(state) {
    return [...state].filter(([name]) =>
        ![...PAGE_KEYS, ...TIME_KEYS, "event", "fleet"].includes(name) && !name.startsWith("base."));
}

/**
 * The selection that the timeline shows.
 * @param {URLSearchParams} state
 * @param {Status} status
 */
export function windowParams(state, status) {
    const params = new URLSearchParams([...state].filter(([name]) =>
        !PAGE_KEYS.includes(name) && !name.startsWith("base.")));
    const seconds = Number(state.get("last")), { newest } = status.store;

    // A store that no longer grows counts back from its newest sample, or it would soon seem empty.
    if (seconds > 0)
        params.set("since", status.backend || state.has("fleet") || !newest ? `${seconds}s`
            : exactTime(Math.max(parseTime(newest) - seconds, 0)));
    return params;
}

/**
 * @param {URLSearchParams} window
 * @param {Range | null} range to cut it to
 */
export function cutTo(window, range) {
    const params = new URLSearchParams(window);
    if (range) {
        params.delete("all");
        params.set("since", exactTime(range[0]));
        params.set("until", exactTime(range[1]));
    }
    return params;
}

/**
 * The base as a selection of its own, with the same event, filters and run unless it names its own.
 * @param {URLSearchParams} state
 * @param {URLSearchParams} selection
 */
export function baseParams(state, selection) {
    const own = baseOf(state).map(([name, value]) => [name.slice("base.".length), value]);
    const inherited = [...selection].filter(([name]) =>
        !state.has(`base.${name}`) && !["since", "until", "all"].includes(name));
    return own.length > 0 ? new URLSearchParams([...own, ...inherited]) : null;
}

/** @param {URLSearchParams} selection that names its event */
export function hasWaits(selection) {
    return ["off-cpu", "wall"].includes(selection.get("event") ?? "");
}

/**
 * The selection with every frame, for what is about sampled instructions.
 * @param {URLSearchParams} selection
 */
export function withAllFrames(selection) {
    return new URLSearchParams([...selection].filter(([name]) => name !== "frames"));
}

/**
 * The selection's time, with all events and without filters.
 * @param {URLSearchParams} selection
 */
export function timeOf(selection) {
    return new URLSearchParams([...selection].filter(([name]) => [...TIME_KEYS, "fleet"].includes(name)));
}

/**
 * A glob that matches only this name, for the value of a filter.
 * @param {string} name
 */
export function literalGlob(name) {
    return name.replace(/[*?[\\]/g, "\\$&");
}
