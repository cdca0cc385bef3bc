// A profile with its controls: search, direction, the table and the flame graph. Its state is its page's to keep.
import { button, element, isShortcut, notice, swatch, Switch } from "./dom.js";
import { Flame } from "./flame.js";
import { kindColor } from "./painter.js";
import { CODE_KINDS, Kind } from "./profile.js";
import { FunctionTable } from "./table.js";
import { formatCost, formatGrowth, formatShare, formatSpan, parseTime } from "./units.js";

/** @typedef {import("./profile.js").Profile} Profile */

export const VIEWER_KEYS = ["search", "inverted", "zoom", "sort", "layout"];

/** @param {import("./profile.js").Side} side */
function describeSide({ samples, first, last }) {
    const count = `${samples.toLocaleString("en")} sample${samples === 1 ? "" : "s"}`;
    return first && last ? `${count}, ${formatSpan(parseTime(first), parseTime(last))}` : count;
}

/** @param {Profile} profile */
function makeLegend({ codeKinds, hasRuntimes }) {
    return element("span", { class: "kinds" }, ...codeKinds.map(kind => element("span", {}, swatch(kindColor(kind)),
        kind === Kind.FUNCTION && !hasRuntimes ? "native, with a hue for each binary" : CODE_KINDS.get(kind) ?? "")));
}

/** @param {Profile} profile */
function summarize(profile) {
    const { data, unit, total, baseTotal } = profile;
    const cost = element("span", {}, element("b", {}, formatCost(total[0], unit)),
        ` ${data.event === "heap" ? "still allocated" : `of ${data.event}`} · ${describeSide(data.selection)}`);
    if (!data.base) return [cost, makeLegend(profile)];
    const scaled = Math.abs(data.base.scale - 1) < 0.005 ? ""
        : `, scaled ×${Number(data.base.scale.toPrecision(3))} to equal ${data.per === "work" ? "work" : "time"}`;
    return [cost,
        element("span", {}, element("b", {}, formatGrowth(baseTotal[0], total[0])),
            ` against the base · ${describeSide(data.base)}${scaled}`),
        element("span", { class: "scale" }, "less", element("i"), "more")];
}

export class Viewer {
    /** @type {Profile | null} */
    #profile = null;
    /** @type {Uint8Array | null} */
    #marks = null;
    #searched = "";
    #search = element("input", {
        type: "search", placeholder: "Search functions  ( / )", "aria-label": "Search functions", spellcheck: "false",
        title: 'Part of a name, "a whole name" or /a regular expression/',
    });
    #matched = element("output", { class: "matched" });
    #summary = element("footer", { class: "summary" });

    /**
     * @param {HTMLElement} host
     * @param {(changes: Record<string, string>, replace?: boolean) => void} change asks for other VIEWER_KEYS;
     *     replace says that this is no step for the back button
     */
    constructor(host, change) {
        this.flame = new Flame(zoom => change({ zoom }));
        this.table = new FunctionTable(change);
        this.direction = new Switch("Direction", [["", "Top down"], ["1", "Inverted"]],
            inverted => change({ inverted, zoom: "" }));
        this.layout = new Switch("Layout", [["table", "Table"], ["", "Both"], ["graph", "Graph"]],
            layout => change({ layout }));
        this.reset = button("Reset zoom", () => change({ zoom: "" }));
        this.panes = element("div", { class: "panes" });
        host.append(element("div", { class: "toolbar" }, this.#search, this.#matched, this.reset,
            this.direction.element, this.layout.element), this.panes, this.#summary);

        this.#search.addEventListener("input", () => change({ search: this.#search.value }, this.#searched !== ""));
        addEventListener("themechange", () => {
            if (this.#profile) this.#summary.replaceChildren(...summarize(this.#profile));
        });
        addEventListener("keydown", event => {
            if (event.key !== "/" || !isShortcut(event)) return;
            event.preventDefault();
            this.#search.focus();
            this.#search.select();
        });
    }

    /**
     * @param {Profile} profile
     * @param {URLSearchParams} state
     */
    show(profile, state) {
        const [search, inverted, zoom, sort, layout] = VIEWER_KEYS.map(key => state.get(key) ?? "");

        const depth = profile !== this.#profile || search !== this.#searched ? this.#runSearch(profile, search) : 0;
        if (profile !== this.#profile) this.#summary.replaceChildren(...summarize(profile));
        this.#profile = profile;
        this.direction.show(inverted);
        this.layout.show(layout);
        this.reset.hidden = !zoom;
        if (profile.total[0] + profile.baseTotal[0] === 0) {
            this.showInstead(notice("Nothing to draw", profile.data.event === "heap"
                ? "All that was allocated had been freed by the end of the selection."
                : "These samples weigh nothing."));
            return;
        }
        if (!this.flame.element.isConnected) this.panes.replaceChildren(this.table.element, this.flame.element);
        this.panes.dataset.layout = layout;
        this.table.show(profile, sort, this.#marks, search);
        this.flame.show(profile, inverted !== "", zoom, this.#marks);
        if (depth > 0 && search.startsWith('"') && !inverted && !zoom) this.flame.reveal(depth);
    }

    /** @param {HTMLElement} message */
    showInstead(message) {
        this.#profile = null;
        this.#summary.replaceChildren();
        this.#matched.replaceChildren();
        this.panes.replaceChildren(message);
    }

    /**
     * @param {Profile} profile
     * @param {string} search
     * @returns {number} the depth of the costliest match, or 0
     */
    #runSearch(profile, search) {
        this.#searched = search;
        if (this.#search.value !== search) this.#search.value = search;
        this.#marks = null;
        this.#matched.replaceChildren();
        if (!search) return 0;
        try {
            const { marks, total, baseTotal, depth } = profile.search(search);
            this.#marks = marks;
            this.#matched.append(element("b", {}, formatShare(total, profile.total[0])),
                ` matched · ${formatCost(total, profile.unit)}`,
                profile.compared ? ` · base ${formatShare(baseTotal, profile.baseTotal[0])}` : "");
            return depth;
        } catch (error) {
            if (!(error instanceof SyntaxError)) throw error;
            this.#matched.append(element("span", { class: "worse" }, "Not a valid regular expression"));
            return 0;
        }
    }
}
