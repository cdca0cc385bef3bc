// The page of `perfconvctl ui`. Every change goes through the address, and render() makes the page match it.
import { QueryError, queryJson, queryList, Slot } from "./api.js";
import { Controls } from "./controls.js";
import { ask, button, byId, fillSelect, isShortcut, notice, Switch } from "./dom.js";
import { offerDownloads } from "./downloads.js";
import { addFilter, showFilters } from "./filters.js";
import { drawHeatMap, listBinaries } from "./heatmap.js";
import { Profile } from "./profile.js";
import { baseOf, change, comparisonParams, filtersOf, NO_WINDOW, rangeChanges, rangeOf, readState, selectionParams,
    windowParams } from "./state.js";
import { setUpTheme } from "./theme.js";
import { Timeline } from "./timeline.js";
import { Chart } from "./timeline_chart.js";
import { Viewer } from "./viewer.js";

/** @typedef {{status: import("./state.js").Status, runs: import("./controls.js").Run[]}} Store */

const TIMELINE_SIZE = [["buckets", "480"], ["limit", "100"]];

const slots = {
    /** @type {Slot<Store>} */ store: new Slot(),
    /** @type {Slot<any[]>} */ events: new Slot(),
    /** @type {Slot<Chart>} */ chart: new Slot(),
    /** @type {Slot<{profile: Profile, notes: string[]}>} */ profile: new Slot(),
    /** @type {Slot<string[][]>} */ binaries: new Slot(),
    /** @type {Slot<HTMLElement>} */ heatmap: new Slot(),
};
const controls = new Controls();
const timeline = new Timeline(byId("timeline"), (which, range) => change(rangeChanges(which, range)));
const viewer = new Viewer(byId("viewer"), change);
const tabs = new Switch("View", [["", "Flame graph"], ["heatmap", "Heat map"]], tab => change({ tab }));
const heatmapBinary = byId("heatmap-binary", HTMLSelectElement);

let selection = new URLSearchParams();
let rendering = new AbortController();

function refresh() {
    for (const slot of Object.values(slots)) slot.clear();
    render();
}

/**
 * Says what went wrong, and offers what may help.
 * @param {QueryError} error
 */
function explain({ status, message }) {
    const state = readState(), actions = [];
    /** @type {(pairs: string[][]) => () => void} */
    const removing = pairs => () => change(Object.fromEntries(pairs.map(([name]) => [name, null])));

    if (status === 401)
        return notice("This page needs its token", "Open the whole address that perfconvctl ui printed.");
    if (status === 400 || status === 404 || status === 422) {
        if (baseOf(state).length > 0) actions.push(button("Stop comparing", removing(baseOf(state))));
        if (state.has("from")) actions.push(button("Clear the range", removing([["from"], ["to"]])));
        if (filtersOf(state).length > 0) actions.push(button("Remove the filters", removing(filtersOf(state))));
        if (!state.has("all") || state.has("event"))
            actions.push(button("Show all of the store", () => change({ ...NO_WINDOW, event: null, all: "true" })));
    }
    return notice(status === 404 ? "Nothing to show" : "That did not work", message, ...actions,
        button("Try again", refresh));
}

/**
 * Waits for an answer, or for why there is none. Throws if the state has changed meanwhile.
 * @template T
 * @param {Promise<T>} answer
 * @param {AbortSignal} signal
 */
async function settle(answer, signal) {
    const outcome = await answer.catch(error => {
        if (error instanceof QueryError) return error;
        throw error;
    });
    signal.throwIfAborted();
    return outcome;
}

/** @param {string[]} ids of the sections to show */
function showSections(ids) {
    for (const id of ["trouble", "overview", "viewer", "heatmap"]) byId(id).hidden = !ids.includes(id);
}

/** @param {QueryError} error */
function showTrouble(error) {
    byId("trouble").replaceChildren(explain(error));
    byId("notes").textContent = "";
    showSections(["trouble"]);
}

/** @param {AbortSignal} signal */
async function readStore(signal) {
    const status = await queryJson("status", new URLSearchParams(), signal);
    return { status, runs: status.store.runs > 0 ? await queryList("runs", new URLSearchParams(), signal) : [] };
}

/**
 * @param {URLSearchParams} window
 * @param {string} current
 * @param {AbortSignal} signal
 */
async function renderEvents(window, current, signal) {
    const params = new URLSearchParams(window);
    params.delete("event");
    const events = await settle(
        slots.events.get(String(params), asking => queryList("events", params, asking)), signal);
    controls.showEvents(events instanceof QueryError ? [] : events.map(event => event.name), current);
}

/**
 * @param {URLSearchParams} state
 * @param {AbortSignal} signal
 * @returns {Promise<QueryError | void>}
 */
async function renderProfile(state, signal) {
    const params = comparisonParams(state, selection);
    const answer = await settle(slots.profile.get(String(params), async asking => {
        const { graph, notes } = await queryJson("flamegraph", params, asking);
        return { profile: new Profile(graph), notes };
    }), signal);

    if (answer instanceof QueryError) {
        viewer.showInstead(explain(answer));
        byId("notes").textContent = "";
        return answer;
    }
    showSections(["overview", "viewer"]);
    viewer.show(answer.profile, state);
    byId("title").textContent = byId("title").title = answer.profile.data.selection.title;
    document.title = `${answer.profile.data.selection.title} – perfconv`;
    // The summary already gives the spans.
    byId("notes").textContent = answer.notes.filter(note => !/ samples? from /.test(note)).join("\n");
}

/**
 * @param {URLSearchParams} state
 * @param {AbortSignal} signal
 * @returns {Promise<QueryError | void>}
 */
async function renderHeatMap(state, signal) {
    const params = selection;
    const found = await settle(slots.binaries.get(String(params), asking => listBinaries(params, asking)), signal);
    const binaries = found instanceof QueryError ? [] : found;
    const binary = state.get("heatmap") ?? binaries[0]?.[0] ?? "";

    const absent = binaries.some(([glob]) => glob === binary) ? [] : [[binary, binary]];
    fillSelect(heatmapBinary, [...absent, ...binaries], binary);
    const picture = await settle(
        slots.heatmap.get(`${params} ${binary}`, asking => drawHeatMap(params, binary, asking)), signal);
    byId("heatmap-picture").replaceChildren(picture instanceof QueryError ? explain(picture) : picture);
    byId("notes").textContent = "";
    if (picture instanceof QueryError) return picture;
    showSections(["overview", "heatmap"]);
}

/**
 * @param {URLSearchParams} state
 * @param {AbortSignal} signal
 */
async function renderViews(state, signal) {
    const store = await settle(slots.store.get("", readStore), signal);
    if (store instanceof QueryError) {
        controls.show(state, [], null);
        controls.showEvents([], "");
        showTrouble(store);
        return;
    }
    const window = windowParams(state, store.status), view = state.get("tab") === "heatmap" ? "heatmap" : "viewer";
    const params = new URLSearchParams([...window, ...TIMELINE_SIZE]);
    const chart = await settle(
        slots.chart.get(String(params), async asking => new Chart(await queryJson("timeline", params, asking))),
        signal);

    controls.show(state, store.runs, chart instanceof QueryError ? null : chart);
    if (chart instanceof QueryError) {
        timeline.showInstead(notice("No timeline", chart.message));
    } else {
        showSections(["overview", view]);
        timeline.show(chart, { selection: rangeOf(state, "selection"), base: rangeOf(state, "base") });
        window.set("event", chart.data.event); // a part of the window may have another by default
    }
    byId("overview").ariaBusy = "false";
    selection = selectionParams(state, window);

    // Samples without times have no timeline, but they do have a flame graph.
    const [failure] = await Promise.all([
        view === "heatmap" ? renderHeatMap(state, signal) : renderProfile(state, signal),
        renderEvents(window, window.get("event") ?? "", signal),
    ]);
    if (failure && chart instanceof QueryError) showTrouble(chart);
}

async function render() {
    const state = readState(), sections = ["overview", "viewer", "heatmap"].map(id => byId(id));
    rendering.abort();
    rendering = new AbortController();
    const { signal } = rendering;

    showFilters(state);
    tabs.show(state.get("tab") ?? "");
    for (const section of sections) section.ariaBusy = "true";
    try {
        await renderViews(state, signal);
    } catch (error) {
        if (signal.aborted) return;
        showTrouble(new QueryError(0, String(error)));
        reportError(error);
    }
    for (const section of sections) section.ariaBusy = "false";
}

/** @param {KeyboardEvent} event */
function pressShortcut(event) {
    /** @type {Record<string, string>} */
    const buttons = { "r": "refresh", "f": "add-filter", "d": "download", "c": "compare", "z": "zoom-in", "?": "help" };
    if (!isShortcut(event)) return;
    if (event.key === "t") byId("timeline").focus();
    else if (event.key === "g") viewer.flame.element.focus();
    else if (event.key in buttons) byId(buttons[event.key]).click();
    else return;
    event.preventDefault();
}

setUpTheme(byId("theme"));
byId("tabs").append(tabs.element);
byId("refresh").addEventListener("click", refresh);
byId("add-filter").addEventListener("click", () => addFilter(selection));
byId("download").addEventListener("click", () => offerDownloads(selection, comparisonParams(readState(), selection)));
byId("help").addEventListener("click", () => ask(byId("help-dialog", HTMLDialogElement)));
heatmapBinary.addEventListener("change", () => change({ heatmap: heatmapBinary.value }));
addEventListener("keydown", pressShortcut);
addEventListener("popstate", render);
addEventListener("statechange", render);
controls.show(readState(), [], null);
render();
