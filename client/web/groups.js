// The tab that sums the selection by process, container, label and so on. A click on a row filters by it.
import { QueryError, queryJson, queryList, settle, Slot } from "./api.js";
import { button, byId, element, fillSelect, shareCell } from "./dom.js";
import { applyFilter } from "./filters.js";
import { change, hasWaits, literalGlob } from "./state.js";
import { formatGrowth, replyFormat } from "./units.js";

/**
 * @typedef {{base: number, current: number, change: number, verdict: string}} Change
 * @typedef {object} Grouping
 * @property {string} label
 * @property {(row: any) => string[] | null} [filter] its name and value, for the samples of one row
 * @property {(row: any) => string} [about]
 */

const MOST_ROWS = 500;

/** @type {(filter: string) => (row: any) => string[]} */
const byName = filter => row => [filter, literalGlob(row.name)];

/** @type {Record<string, Grouping>} */
const GROUPINGS = {
    process: {
        label: "Process", filter: row => (row.pid ? ["pid", String(row.pid)] : byName("comm")(row)),
        about: row => `${row.pid ?? ""} ${row.command_line ?? ""}`,
    },
    thread: {
        label: "Thread", filter: row => (row.tid ? ["tid", String(row.tid)] : byName("comm")(row)),
        about: row => `${row.tid ?? ""} ${row.command_line ?? ""}`,
    },
    comm: { label: "Thread name", filter: byName("comm") },
    unit: { label: "systemd unit", filter: byName("unit") },
    cgroup: { label: "cgroup", filter: byName("cgroup") },
    container: { label: "Container", filter: byName("container") },
    pod: { label: "Pod", filter: byName("pod"), about: row => row.namespace },
    namespace: { label: "Namespace", filter: byName("namespace") },
    host: { label: "Host", filter: row => ["label", `host=${row.name}`] },
    binary: { label: "Binary", filter: byName("binary"), about: row => row.path ?? "" },
    line: { label: "Source line", about: row => (row.file ? `${row.file}:${row.line}` : row.binary) },
    wait: { label: "Kind of wait" },
};

/**
 * @param {string} by
 * @returns {Grouping}
 */
function groupingOf(by) {
    const key = /^label:(.*)/.exec(by)?.[1];
    return key ? { label: `Label ${key}`, filter: row => ["label", `${key}=${row.name}`] }
        : Object.hasOwn(GROUPINGS, by) ? GROUPINGS[by] : { label: by };
}

/**
 * @param {any} reply of top
 * @returns {[heading: string, cell: (row: any) => HTMLElement][]}
 */
function costColumns({ rows, cost, unit }) {
    const format = replyFormat(rows.map((/** @type {any} */ row) => row.self), unit);
    /** @type {(key: string, text: (value: number) => string) => (row: any) => HTMLElement} */
    const plain = (key, text) => row => element("td", {}, text(row[key]));
    /** @type {[key: string, heading: string, text: (value: number) => string][]} */
    const extras = [["user", "User", format], ["kernel", "Kernel", format],
        ["self_cores", "Cores", cores => cores.toFixed(3)]];
    return [["Cost", row => shareCell(format(row.self), row.self, cost)],
        ...extras.filter(([key]) => typeof rows[0]?.[key] === "number").map(([key, heading, text]) =>
            /** @type {[string, (row: any) => HTMLElement]} */ ([heading, plain(key, text)]))];
}

/**
 * @param {any} reply of diff
 * @returns {[heading: string, cell: (row: any) => HTMLElement][]}
 */
function changeColumns({ rows, unit, scale }) {
    const format = replyFormat(rows.flatMap((/** @type {any} */ { self }) => [self.base, self.current]), unit);
    /** @type {(one: Change) => HTMLElement} */
    const changeCell = ({ base, current, change: rise, verdict }) => {
        const tone = { higher: "worse", lower: "better" }[verdict];
        return element("td", { class: tone ?? "muted" }, (rise < 0 ? "−" : "+") + format(Math.abs(rise)),
            element("small", {}, tone ? formatGrowth(base, current) : verdict));
    };
    return [[scale === 1 ? "Base" : `Base ×${Number(scale.toPrecision(3))}`,
        row => element("td", {}, format(row.self.base))],
    ["Selection", row => element("td", {}, format(row.self.current))], ["Change", row => changeCell(row.self)]];
}

/**
 * @param {any} reply of top or diff
 * @param {Grouping} grouping
 */
function drawGroups(reply, { label, filter, about }) {
    const columns = reply.base ? changeColumns(reply) : costColumns(reply);
    /** @param {any} row */
    const nameOf = row => {
        const [name, value] = (row.name && filter?.(row)) || [];
        const changes = { tab: null, ...(row.namespace && { namespace: literalGlob(row.namespace) }) };
        return name ? button(row.name, () => applyFilter(name, value, changes), { title: "Show only this" })
            : row.full_name ? button(row.full_name, () => change({ tab: null, search: `"${row.full_name}"` }))
                : element("span", { class: row.name ? "" : "muted" }, row.name || "none");
    };
    const table = element("table", { "aria-label": "Groups" },
        element("thead", {}, element("tr", {}, element("th", { scope: "col" }, label), element("th"),
            ...columns.map(([heading]) => element("th", { scope: "col" }, heading)))),
        element("tbody", {}, ...reply.rows.map((/** @type {any} */ row) => element("tr", {},
            element("td", {}, nameOf(row)),
            element("td", { class: "muted", title: about?.(row) ?? "" }, about?.(row) ?? ""),
            ...columns.map(([, cell]) => cell(row))))));
    const left = reply.row_count - reply.rows.length;
    return left > 0 ? [table, element("p", { class: "muted" }, `and ${left.toLocaleString("en")} more`)] : [table];
}

export class Groups {
    /** @type {Slot<any>} */
    #costs = new Slot();
    /** @type {Slot<any[]>} */
    #labels = new Slot();
    #by = byId("group-by", HTMLSelectElement);

    constructor() {
        this.#by.addEventListener("change", () => change({ by: this.#by.value }));
    }

    /**
     * @param {URLSearchParams} state
     * @param {import("./selections.js").Selections} selections
     * @param {AbortSignal} signal
     * @returns {Promise<QueryError | {notes: string[], per?: string}>}
     */
    async render(state, { shown, comparison }, signal) {
        const offered = Object.keys(GROUPINGS).filter(key => key !== "wait" || hasWaits(shown));
        const wanted = state.get("by"), by = wanted && (wanted !== "wait" || hasWaits(shown)) ? wanted : "process";
        const route = String(comparison) === String(shown) ? "top" : "diff";
        const params = new URLSearchParams([["by", by], ["limit", String(MOST_ROWS)], ...comparison]);
        const [reply, labels] = await Promise.all([
            settle(this.#costs.get(String(params), asking => queryJson(route, params, asking)), signal),
            settle(this.#labels.get(String(shown), asking => queryList("labels", shown, asking)), signal)]);
        const keys = (labels instanceof QueryError ? [] : labels).map(({ key }) => key)
            .filter(key => !Object.hasOwn(GROUPINGS, key));
        const choices = new Set([...offered, ...keys.sort().map(key => `label:${key}`), by]);

        fillSelect(this.#by, [...choices].map(choice => [choice, groupingOf(choice).label]), by);
        if (!(reply instanceof QueryError)) byId("group-rows").replaceChildren(...drawGroups(reply, groupingOf(by)));
        return reply;
    }
}
