// The filters in force, and the dialog that adds one, with suggestions from what the selection holds.
import { queryList } from "./api.js";
import { literalGlob } from "./controls.js";
import { ask, button, byId, element, fillSelect } from "./dom.js";
import { filtersOf, goTo, readState } from "./state.js";

/** @typedef {{label: string, hint: string, list?: string, values?: (row: any) => string[], repeats?: true}} Filter */

/** @type {Record<string, Filter>} */
const FILTERS = {
    comm: { label: "Process or thread", hint: "nginx*", list: "processes", values: row => [literalGlob(row.comm)] },
    pid: { label: "Process ID", hint: "1234", list: "processes", values: row => [String(row.pid)], repeats: true },
    tid: { label: "Thread ID", hint: "1235", repeats: true },
    binary: { label: "Binary", hint: "libc*", list: "binaries", values: row => [literalGlob(row.name)] },
    unit: { label: "systemd unit", hint: "nginx.service", list: "units", values: row => [row.name] },
    cgroup: { label: "cgroup", hint: "/system.slice/*", list: "processes", values: row => [literalGlob(row.cgroup)] },
    label: {
        label: "Label", hint: "host=web-1", list: "processes", repeats: true,
        values: row => Object.entries({ host: row.host, ...row.labels }).map(pair => pair.join("=")),
    },
};
const MOST_SUGGESTIONS = 500;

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
    const { list, values } = FILTERS[name];
    byId("filter-values").replaceChildren();
    if (!list || !values) return;
    const rows = await selection
        .then(params => queryList(list, new URLSearchParams([...params].filter(([key]) => key !== name)), signal))
        .catch(() => []); // the filter can still be typed
    if (signal.aborted) return;
    byId("filter-values").replaceChildren(...[...new Set(rows.flatMap(values))].filter(Boolean)
        .slice(0, MOST_SUGGESTIONS).map(value => element("option", { value })));
}

/** @param {Promise<URLSearchParams>} selection */
export async function addFilter(selection) {
    const name = byId("filter-name", HTMLSelectElement), value = byId("filter-value", HTMLInputElement);
    let controller = new AbortController();

    fillSelect(name, Object.entries(FILTERS).map(([key, { label }]) => [key, label]), "comm");
    name.onchange = () => {
        controller.abort();
        controller = new AbortController();
        Object.assign(value, { value: "", placeholder: FILTERS[name.value].hint });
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
 */
export function applyFilter(name, value) {
    const state = readState();
    if (value && !state.getAll(name).includes(value)) state[FILTERS[name].repeats ? "append" : "set"](name, value);
    goTo(state);
}
