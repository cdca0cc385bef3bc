// The page of `perfconvctl ui`. Every change goes through the address, and render() makes the page match it.
import { forgetAnswers, QueryError, queryJson, queryList, settle, Slot, warningsOf } from "./api.js";
import { Controls } from "./controls.js";
import { Detail } from "./detail.js";
import { ask, button, byId, fillSelect, isShortcut, notice, Switch } from "./dom.js";
import { offerDownloads } from "./downloads.js";
import { Episodes } from "./episodes.js";
import { addFilter, showFilters } from "./filters.js";
import { Groups } from "./groups.js";
import { drawHeatMap, listBinaries } from "./heatmap.js";
import { Profile } from "./profile.js";
import { askChart, findSelections, hasEvent, listEvents } from "./selections.js";
import { baseOf, change, currentRun, filtersOf, NO_WINDOW, rangeChanges, rangeOf, readState, timeOf, windowParams,
    withoutBase } from "./state.js";
import { setUpTheme } from "./theme.js";
import { Timeline } from "./timeline.js";
import { Viewer } from "./viewer.js";

/**
 * @typedef {{status: import("./state.js").Status, runs: import("./controls.js").Run[]}} Store
 * @typedef {import("./selections.js").Selections & import("./selections.js").Findings} Selections
 * @typedef {Promise<QueryError | string[]>} Drawn the daemon's notes, or why there is nothing to draw
 * @typedef {(state: URLSearchParams, selections: Selections, signal: AbortSignal) => Drawn} View draws one tab
 */

/** A selection of more samples than this first gets a rough graph, of so many stacks. */
const MOST_SAMPLES_AT_ONCE = 500000, ROUGH_STACKS = 10000;

const slots = {
    /** @type {Slot<Store>} */ store: new Slot(),
    /** @type {Slot<string[]>} */ events: new Slot(),
    /** @type {Slot<import("./timeline_chart.js").Chart>} */ chart: new Slot(),
    /** @type {Slot<{profile: Profile, notes: string[]}>} */ profile: new Slot(),
    /** @type {Slot<{profile: Profile, notes: string[]}>} */ roughProfile: new Slot(),
    /** @type {Slot<string[][]>} */ binaries: new Slot(),
    /** @type {Slot<{picture: HTMLElement, notes: string[]}>} */ heatmap: new Slot(),
};
/** @type {Record<string, {section: string, label: string, render: View}>} by the value of tab */
const TABS = {
    "": { section: "viewer", label: "Flame graph", render: renderProfile },
    "groups": { section: "groups", label: "Groups", render: renderGroups },
    "heatmap": { section: "heatmap", label: "Heat map", render: renderHeatMap },
};
const SECTIONS = ["overview", ...Object.values(TABS).map(({ section }) => section)];

const controls = new Controls();
const timeline = new Timeline(byId("timeline"), (which, range) => change(rangeChanges(which, range)));
const framesShown = new Switch("Frames", [["all", "All frames"], ["app", "Application"]],
    frames => change({ frames, zoom: null }));
/** @type {HTMLButtonElement} */
const openZoomed = button("Calls and source", () => change({ search: `"${viewer.flame.zoomedFunction}"` }));
const viewer = new Viewer(byId("viewer"), change, openZoomed, framesShown.element);
const detail = new Detail(), groups = new Groups(), episodes = new Episodes(timeline);
const tabs = new Switch("View", Object.entries(TABS).map(([tab, { label }]) => [tab, label]), tab => change({ tab }));
const scope = new Switch("Samples of", [["", "This host"], ["true", "Fleet"]], fleet => change({ fleet, zoom: null }));
const heatmapBinary = byId("heatmap-binary", HTMLSelectElement);

/** @type {Selections | QueryError | null} null while those of the present state are worked out */
let selections = null;
let rendering = new AbortController();
/** The time that was shown last. If dropStale() changed the state there, the new address and a remark on why. */
let visit = { time: timeKey(readState()), address: "", remark: "" };

/** @param {URLSearchParams} state */
function timeKey(state) {
    return `${timeOf(state)} ${state.get("last")}`;
}

/** @param {Selections | QueryError} found */
function announce(found) {
    selections = found;
    dispatchEvent(new Event("selected"));
}

function refresh() {
    forgetAnswers();
    render();
}

/** @returns {Promise<Selections>} those of the present state, once they are known */
async function awaitSelections() {
    while (!selections) await new Promise(resolve => addEventListener("selected", resolve, { once: true }));
    if (selections instanceof QueryError) throw selections;
    return selections;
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

/** @param {string[]} ids of the sections to show */
function showSections(ids) {
    for (const id of ["trouble", ...SECTIONS]) byId(id).hidden = !ids.includes(id);
}

/** @param {string} title */
function showTitle(title) {
    byId("title").textContent = byId("title").title = title;
    document.title = title ? `${title} – perfconv` : "perfconv";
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
 * @param {AbortSignal} signal
 */
async function readEvents(window, signal) {
    const params = new URLSearchParams([...window].filter(([name]) => name !== "event"));
    const events = await settle(slots.events.get(String(params), asking => listEvents(params, asking)), signal);
    return events instanceof QueryError ? [] : events;
}

/**
 * @param {Slot<{profile: Profile, notes: string[]}>} slot
 * @param {URLSearchParams} params
 * @param {boolean} isNew
 */
function askProfile(slot, params, isNew) {
    return slot.get(`${params} ${isNew}`, async asking => {
        const { graph, notes } = await queryJson("flamegraph", params, asking);
        return { profile: new Profile(graph, isNew), notes };
    });
}

/**
 * Shows a rough graph until the whole one has come.
 * @param {URLSearchParams} state
 * @param {URLSearchParams} params
 * @param {AbortSignal} signal
 */
async function renderRoughProfile(state, params, signal) {
    const rough = new URLSearchParams([...params, ["rough", String(ROUGH_STACKS)]]);
    const answer = await settle(askProfile(slots.roughProfile, rough, false), signal);
    if (answer instanceof QueryError) return;
    showSections(["overview", "viewer"]);
    viewer.show(answer.profile, state);
    byId("notes").textContent = "This graph is rough, and its costs are estimates. The whole one is on its way.";
    byId("viewer").classList.add("rough");
}

/** @type {View} */
async function renderProfile(state, { shown, comparison, isNew, samples }, signal) {
    framesShown.show(shown.get("frames") ?? "all");
    openZoomed.hidden = true;
    if (samples > MOST_SAMPLES_AT_ONCE && comparison === shown && !isNew && !shown.has("fleet")
        && !slots.profile.has(`${shown} ${isNew}`))
        await renderRoughProfile(state, shown, signal);

    const answer = await settle(askProfile(slots.profile, comparison, isNew), signal);
    byId("viewer").classList.remove("rough");
    if (answer instanceof QueryError) {
        viewer.showInstead(explain(answer));
        return answer;
    }
    showSections(["overview", "viewer"]); // the graph needs its size
    viewer.show(answer.profile, state);
    const zoomed = viewer.flame.zoomedFunction;
    openZoomed.hidden = !zoomed || state.get("search") === `"${zoomed}"`;
    controls.showScaling(answer.profile.data.per);
    showTitle(answer.profile.data.selection.title);
    return [...answer.notes, ...await detail.render(state.get("search") ?? "", answer.profile, shown, signal)];
}

/** @type {View} */
async function renderGroups(state, found, signal) {
    const answer = await groups.render(state, found, signal);
    if (answer instanceof QueryError) {
        byId("group-rows").replaceChildren(explain(answer));
        return answer;
    }
    controls.showScaling(answer.per);
    return answer.notes;
}

/** @type {View} */
async function renderHeatMap(state, { shown }, signal) {
    const found = await settle(slots.binaries.get(String(shown), asking => listBinaries(shown, asking)), signal);
    const binaries = found instanceof QueryError ? [] : found, wanted = state.get("heatmap");
    const isAbsent = wanted !== null && !binaries.some(([glob]) => glob === wanted);
    let binary = wanted ?? binaries[0]?.[0] ?? "", answer = await draw(binary);

    /** @param {string} glob */
    function draw(glob) {
        return settle(slots.heatmap.get(`${shown} ${glob}`, asking => drawHeatMap(shown, glob, asking)), signal);
    }

    // The wanted one may be a pattern, so only the daemon can tell that it matches nothing.
    const givesWay = isAbsent && binaries.length > 0 && answer instanceof QueryError && answer.status === 404;
    if (givesWay) answer = await draw(binary = binaries[0][0]);
    fillSelect(heatmapBinary, isAbsent && !givesWay ? [[binary, binary], ...binaries] : binaries, binary);
    byId("heatmap-picture").replaceChildren(answer instanceof QueryError ? explain(answer) : answer.picture);
    if (answer instanceof QueryError) return answer;
    return givesWay ? [`No samples here are in ${wanted}, so this shows the busiest binary.`, ...answer.notes]
        : answer.notes;
}

/**
 * Gives up what makes no sense in the time that is shown, by going to another state.
 * @param {URLSearchParams} state
 * @param {Store} store
 * @param {AbortSignal} signal
 */
async function dropStale(state, store, signal) {
    const time = timeKey(state), event = state.get("event");
    const events = event && time !== visit.time ? await readEvents(windowParams(state, store.status), signal) : [];
    const isOwnBase = baseOf(state).length === 1 && !state.has("from") && !state.has("since") && !state.has("until")
        && Number(state.get("base.run") ?? NaN) === currentRun(state, store.runs);
    const lacksEvent = event && events.length > 0 && !hasEvent(events, event);

    visit.time = time;
    if (!lacksEvent && !isOwnBase) return;
    change({ ...lacksEvent ? { event: null } : {}, ...isOwnBase ? withoutBase(state) : {} }, true);
    visit = {
        time, address: location.search,
        remark: lacksEvent ? `There is no ${event} here, so this shows another event.`
            : "A run is not compared with itself.",
    };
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
        showTitle("");
        showTrouble(store);
        announce(store);
        return;
    }
    byId("scope").hidden = !state.has("fleet") && !store.status.shipping.some(one => one.destination === "clickhouse");
    await dropStale(state, store, signal);
    signal.throwIfAborted();
    const window = windowParams(state, store.status), run = currentRun(state, store.runs);
    const tab = TABS[Object.keys(TABS).find(key => key === state.get("tab")) ?? ""];
    const outcome = await settle(askChart(slots.chart, window), signal);
    const chart = outcome instanceof QueryError ? null : outcome;

    controls.show(state, store.runs, chart);
    if (run || tab.render !== renderProfile || !chart) showTitle(store.runs.find(one => one.run === run)?.title ?? "");
    if (outcome instanceof QueryError) {
        timeline.showInstead(notice("No timeline", outcome.message));
    } else {
        showSections(["overview", tab.section]);
        timeline.show(outcome, { selection: rangeOf(state, "selection"), base: rangeOf(state, "base") });
        window.set("event", outcome.data.event); // a part of the window may have another by default
    }
    byId("overview").ariaBusy = "false";

    const found = await findSelections(state, window, chart, Boolean(run), signal);
    signal.throwIfAborted();
    announce(found);
    timeline.showPeak(found.peak);
    controls.showMoment(found.peak !== null);

    // Samples without times have no timeline, but they do have a flame graph.
    const [notes] = await Promise.all([
        tab.render(state, found, signal),
        readEvents(window, signal).then(events => controls.showEvents(events, window.get("event") ?? "")),
    ]);
    if (notes instanceof QueryError && outcome instanceof QueryError) {
        showTrouble(outcome);
        return;
    }
    showSections(["overview", tab.section]);
    episodes.show(window, chart, state, signal); // only now, as it reads every sample and would hold up the rest
    byId("notes").textContent = [...visit.address === location.search ? [visit.remark] : [], ...found.remarks,
        ...notes instanceof QueryError ? [] : new Set(warningsOf(notes))].filter(Boolean).join("\n");
}

async function render() {
    const state = readState(), sections = SECTIONS.map(id => byId(id));
    rendering.abort();
    rendering = new AbortController();
    const { signal } = rendering;

    selections = null;
    showFilters(state);
    scope.show(state.has("fleet") ? "true" : "");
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
viewer.column.append(detail.element);
byId("scope").append(scope.element);
byId("tabs").append(tabs.element);
byId("refresh").addEventListener("click", refresh);
byId("add-filter").addEventListener("click", () => addFilter(awaitSelections().then(({ history }) => history)));
byId("download").addEventListener("click", () => offerDownloads(awaitSelections()));
byId("help").addEventListener("click", () => ask(byId("help-dialog", HTMLDialogElement)));
heatmapBinary.addEventListener("change", () => change({ heatmap: heatmapBinary.value }));
addEventListener("keydown", pressShortcut);
addEventListener("popstate", render);
addEventListener("statechange", render);
controls.show(readState(), [], null);
render();
