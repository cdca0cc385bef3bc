// One function in detail, below the flame graph: a sandwich of its callers and callees, and its source.
import { isNothing, QueryError, queryJson, settle, Slot, warningsOf } from "./api.js";
import { button, element, notice, shareCell } from "./dom.js";
import { applyFilter } from "./filters.js";
import { CODE_KINDS } from "./profile.js";
import { change, literalGlob } from "./state.js";
import { formatShare, replyFormat } from "./units.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {{name: string, full_name: string, function: string, binary: string, file: string}} Named
 * @typedef {Named & {cost: number}} Call
 * @typedef {Named & {unit: string, cost: number, self: number, total: number, notes: string[]}} Chosen
 * @typedef {Chosen & {callers: Call[], callees: Call[]}} Calls
 * @typedef {{line: number, self: number, total: number, text?: string}} Line
 * @typedef {{path: string, read_from: string | null, warning: string | null, lines: Line[]}} SourceFile
 * @typedef {Chosen & {files: SourceFile[]}} Source
 */

const MOST_CALLS = 100;

/**
 * The search that finds a function in the graph, where a script's has as much of its path as sets it apart.
 * @param {Profile} profile
 * @param {Named} named
 */
function searchFor(profile, { name, full_name: fullName, file, function: exact }) {
    const frame = profile.frames.find(one => one.name === fullName)
        ?? profile.frames.find(one => one.name.startsWith(`${name} (`)
            && `/${file}`.endsWith(`/${one.name.slice(name.length + 2, -1)}`));
    return `"${frame?.name ?? exact}"`;
}

/**
 * Callers stand above the function and callees below it, each with the costliest nearest.
 * @param {Calls} calls
 * @param {Profile} profile
 */
function drawSandwich(calls, profile) {
    const { total, self, callers, callees } = calls, format = replyFormat([total], calls.unit);
    /** @type {(kind: string, label: Node | string, cost: number) => HTMLElement} */
    const row = (kind, label, cost) =>
        element("tr", { class: kind }, element("td", {}, label), shareCell(format(cost), cost, total));
    /** @type {(text: string) => HTMLElement} */
    const remark = text => element("tr", {}, element("td", { class: "muted" }, text), element("td"));
    /** @type {(kind: string, list: Call[]) => HTMLElement[]} */
    const rows = (kind, list) => [
        ...list.slice(0, MOST_CALLS).map(call => row(kind, button(call.full_name,
            () => change({ search: searchFor(profile, call) }), { title: `${call.full_name}\n${call.binary}` }),
        call.cost)),
        ...list.length > MOST_CALLS ? [remark(`and ${list.length - MOST_CALLS} cheaper ${kind}s`)] : [],
    ];
    const below = rows("callee", callees);

    if (self > 0) below.splice(callees.filter(call => call.cost > self).length, 0, row("self", "in itself", self));
    return element("table", { "aria-label": "Callers, the function and its callees" },
        remark(callers.length > 0 ? "Callers above, callees below" : "No callers"),
        ...rows("caller", callers).reverse(),
        row("chosen", element("b", { title: calls.full_name }, calls.full_name), total), ...below);
}

/**
 * @param {SourceFile} file
 * @param {Source} source
 * @param {Line} hottest
 */
function drawFile({ path, read_from: readFrom, warning, lines }, { total, unit }, hottest) {
    const format = replyFormat([total], unit);
    const rows = lines.flatMap((one, index) => {
        const row = element("tr", one === hottest ? { class: "hottest" } : {},
            element("td", { class: "muted" }, one.self > 0 ? format(one.self) : ""),
            one.total > 0 ? shareCell(format(one.total), one.total, total) : element("td"),
            element("th", { scope: "row" }, one.line ? String(one.line) : "?"),
            element("td", { class: "code" }, one.text ?? ""));
        const follows = index === 0 || one.text === undefined || one.line === lines[index - 1].line + 1;
        return follows ? [row] : [element("tr", {}, element("td"), element("td"), element("th", {}, "⋯")), row];
    });
    return [
        element("h3", {}, readFrom ?? (path || "No source file is known: this code has no debug information")),
        ...warning ? [element("p", { class: readFrom ? "worse" : "muted" }, warning)] : [],
        element("table", { "aria-label": "Cost of each line" },
            element("thead", {}, element("tr", {},
                ...["Self", "Total", "Line", ""].map(text => element("th", { scope: "col" }, text)))),
            element("tbody", {}, ...rows)),
    ];
}

/** @param {Source} source */
function drawSource(source) {
    const hottest = source.files.flatMap(file => file.lines)
        .reduce((most, line) => (line.total > most.total ? line : most), { line: 0, self: 0, total: 0 });
    return source.files.flatMap(file => drawFile(file, source, hottest));
}

/**
 * @param {HTMLElement} pane
 * @param {string} selector of the row to bring to its middle
 */
function centre(pane, selector) {
    const row = pane.querySelector(selector)?.getBoundingClientRect(), { top, height } = pane.getBoundingClientRect();
    if (row) pane.scrollTop += row.top - top - (height - row.height) / 2;
}

export class Detail {
    /** @type {Slot<Calls>} */
    #calls = new Slot();
    /** @type {Slot<Source>} */
    #source = new Slot();
    /** @type {Calls | QueryError | null} */
    #shown = null;
    element = element("section", { class: "detail", "aria-label": "The chosen function", hidden: "" });

    /**
     * Shows the function that a search for a whole name has chosen, if there is one.
     * @param {string} search
     * @param {Profile} profile
     * @param {URLSearchParams} selection
     * @param {AbortSignal} signal
     * @returns {Promise<string[]>} notes
     */
    async render(search, profile, selection, signal) {
        const name = /^"(.+)"$/.exec(search)?.[1], kinds = profile.frames.filter(frame => frame.name === name);
        this.element.hidden = !name || (kinds.length > 0 && !kinds.some(({ kind }) => CODE_KINDS.has(kind)));
        if (!name || this.element.hidden) return [];

        /** @type {(route: string) => (asking: AbortSignal) => Promise<any>} */
        const ask = route => async asking => {
            /** @type {(text: string) => Promise<any>} */
            const askFor = text => queryJson(route, new URLSearchParams([["function", text], ...selection]), asking);
            // A comparison drops the compiler's suffixes, such as .isra.0.
            return askFor(name).catch(error => (profile.compared && isNothing(error)
                ? askFor(`${literalGlob(name)}.*`).catch(() => Promise.reject(error)) : Promise.reject(error)));
        };
        const question = `${selection} ${name}`;
        const [calls, source] = await Promise.all([settle(this.#calls.get(question, ask("calls")), signal),
            settle(this.#source.get(question, ask("source")), signal)]);

        if (calls !== this.#shown) this.#draw(name, calls, source, profile);
        this.#shown = calls;
        return calls instanceof QueryError ? [] : warningsOf(calls.notes);
    }

    /**
     * @param {string} name
     * @param {Calls | QueryError} calls
     * @param {Source | QueryError} source
     * @param {Profile} profile
     */
    #draw(name, calls, source, profile) {
        const close = button("Close", () => change({ search: null }));
        if (calls instanceof QueryError) {
            this.element.replaceChildren(notice(`No calls of ${name}`, calls.message, close));
            return;
        }
        // A script's function is told from its namesakes by its path.
        const glob = literalGlob(calls.function === `${calls.name} (${calls.file})` ? calls.function : calls.name);
        const sandwich = element("div", { class: "sandwich" }, drawSandwich(calls, profile));
        const lines = element("div", { class: "lines", tabindex: "0" },
            ...source instanceof QueryError ? [notice("No source", source.message)] : drawSource(source));

        this.element.replaceChildren(
            element("div", { class: "toolbar" },
                element("h2", {}, element("b", {}, formatShare(calls.total, calls.cost)),
                    ` of the selection is in ${calls.full_name}`,
                    element("span", { class: "muted" }, ` ${calls.binary}`)),
                button("Only through it", () => applyFilter("through", glob)),
                button("Without it", () => applyFilter("without", glob, { search: null })), close),
            element("div", { class: "halves" }, sandwich, lines));
        centre(sandwich, ".chosen");
        centre(lines, ".hottest");
    }
}
