// The filters in force, and the dialog that adds one, with suggestions from what the selection holds.
import { queryJson, queryList } from "./api.js";
import { ask, button, byId, element, fillSelect } from "./dom.js";
import { change, filtersOf, goTo, literalGlob, readState } from "./state.js";

/**
 * @typedef {object} Filter
 * @property {string} label
 * @property {string} hint
 * @property {(selection: URLSearchParams, signal: AbortSignal) => Promise<string[]>} suggest
 */

/** @type {(what: string, value: (row: any) => string) => Filter["suggest"]} */
const listed = (what, value) => async (selection, signal) => (await queryList(what, selection, signal)).map(value);

/** @type {(key: string) => Filter["suggest"]} */
const labelValues = key => listed("labels", row => (row.key === key ? literalGlob(row.value) : ""));

/** @type {Filter["suggest"]} */
async function costliestFunctions(selection, signal) {
    const params = new URLSearchParams([["sort", "total"], ["limit", String(MOST_SUGGESTIONS)], ...selection]);
    return (await queryJson("top", params, signal)).rows.map((/** @type {any} */ row) => literalGlob(row.full_name));
}

/** @type {Record<string, Filter>} */
const FILTERS = {
    comm: { label: "Process or thread", hint: "nginx*", suggest: listed("processes", row => literalGlob(row.comm)) },
    pid: { label: "Process ID", hint: "1234", suggest: listed("processes", row => String(row.pid)) },
    tid: { label: "Thread ID", hint: "1235", suggest: listed("threads", row => String(row.tid ?? "")) },
    through: { label: "Stacks through a function", hint: "parse_*", suggest: costliestFunctions },
    without: { label: "Stacks without a function", hint: "epoll_wait", suggest: costliestFunctions },
    binary: { label: "Binary", hint: "libc*", suggest: listed("binaries", row => literalGlob(row.name)) },
    unit: { label: "systemd unit", hint: "nginx.service", suggest: listed("units", row => literalGlob(row.name)) },
    cgroup: { label: "cgroup", hint: "/system.slice/*", suggest: listed("processes", row => literalGlob(row.cgroup)) },
    container: { label: "Container", hint: "web*", suggest: listed("containers", row => literalGlob(row.name)) },
    pod: { label: "Pod", hint: "web-*", suggest: labelValues("pod") },
    namespace: { label: "Namespace", hint: "default", suggest: labelValues("namespace") },
    label: { label: "Label", hint: "version=1.5", suggest: listed("labels", row => row.name) },
};
const MOST_SUGGESTIONS = 500;
const REPEATABLE = ["pid", "tid", "through", "without"];

/**
 * Whether a filter in force must give way to a new one: the daemon takes most of them once, and a label has one value.
 * @param {string[]} old
 * @param {string} name
 * @param {string} value
 */
function givesWay([oldName, oldValue], name, value) {
    if (oldName !== name) return false;
    if (name === "label") return oldValue.split("=")[0] === value.split("=")[0];
    return !REPEATABLE.includes(name) || oldValue === value;
}

/** @param {URLSearchParams} state */
export function showFilters(state) {
    byId("filters").replaceChildren(...filtersOf(state).map(([name, value]) => {
        const text = value ? `${name}: ${value}` : name;
        const remove = () => {
            goTo(new URLSearchParams([...readState()].filter(pair => pair[0] !== name || pair[1] !== value)));
            byId("add-filter").focus();
        };
        return button(text, remove, { class: "chip", title: `Remove the filter ${text}` });
    }));
}

/**
 * @param {string} name
 * @param {Promise<URLSearchParams>} selection
 * @param {AbortSignal} signal
 */
async function suggest(name, selection, signal) {
    byId("filter-values").replaceChildren();
    const values = await selection
        .then(params => FILTERS[name].suggest(new URLSearchParams([...params].filter(([key]) => key !== name)), signal))
        .catch(() => []); // the filter can still be typed
    if (signal.aborted) return;
    byId("filter-values").replaceChildren(...[...new Set(values)].filter(Boolean)
        .slice(0, MOST_SUGGESTIONS).map(value => element("option", { value })));
}

/** @param {Promise<URLSearchParams>} selection */
export async function addFilter(selection) {
    const name = byId("filter-name", HTMLSelectElement), value = byId("filter-value", HTMLInputElement);
    let controller = new AbortController();

    value.oninput = () => {
        const old = filtersOf(readState()).find(pair => givesWay(pair, name.value, value.value.trim()));
        byId("filter-remark").textContent = old ? `This takes the place of ${old.join(": ")}.` : "";
    };
    fillSelect(name, Object.entries(FILTERS).map(([key, { label }]) => [key, label]), "comm");
    name.onchange = () => {
        controller.abort();
        controller = new AbortController();
        Object.assign(value, { value: "", placeholder: FILTERS[name.value].hint });
        value.dispatchEvent(new Event("input"));
        suggest(name.value, selection, controller.signal);
    };
    name.dispatchEvent(new Event("change"));

    const confirmed = await ask(byId("filter-dialog", HTMLDialogElement));
    controller.abort();
    if (confirmed) applyFilter(name.value, value.value.trim());
}

/**
 * @param {string} name
 * @param {string} value
 * @param {import("./state.js").Changes} changes to make with it
 */
export function applyFilter(name, value, changes = {}) {
    const others = [...readState()].filter(pair => !givesWay(pair, name, value));
    if (value) change(changes, false, new URLSearchParams([...others, [name, value]]));
}
