// A profile with its controls: search, direction, the table and the flame graph. Its state is its page's to keep.
import { button, element, isShortcut, notice, swatch, Switch } from "./dom.js";
import { Flame } from "./flame.js";
import { kindColor } from "./painter.js";
import { CODE_KINDS, Kind } from "./profile.js";
import { FunctionTable } from "./table.js";
import { formatChange, formatCost, formatGrowth, formatShare, formatSpan, parseTime } from "./units.js";

/** @typedef {import("./profile.js").Profile} Profile */

export const VIEWER_KEYS = ["search", "inverted", "zoom", "sort", "layout", "merged"];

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
    const { data, unit, total } = profile;
    const cost = element("span", {}, element("b", {}, formatCost(total[0], unit)),
        ` ${data.event === "heap" ? "still allocated" : `of ${data.event}`} · ${describeSide(data.selection)}`);
    if (!profile.compared) return [cost, makeLegend(profile)];
    return [cost, element("span", {}, `Base: ${data.base ? describeSide(data.base) : "no samples"}`),
        element("span", { class: "scale" }, "less", element("i"), "more")];
}

/**
 * Both totals as they were measured, and how the base was scaled. Scaling to equal work takes most of a change
 * away, so there the plain totals lead.
 * @param {Profile} profile
 */
function describeTotals({ data, unit, total: [total], baseTotal: [scaled] }) {
    const scale = data.base?.scale ?? 1, plain = scaled / scale, isScaled = Math.abs(scale - 1) >= 0.005;
    const perSecond = isScaled && data.per === "second";
    const growth = perSecond ? `${formatGrowth(scaled, total)} a second` : formatGrowth(plain, total);
    const scaling = `; the base is scaled ×${Number(scale.toPrecision(3))} to equal `
        + (perSecond ? "time" : `work, which leaves ${formatGrowth(scaled, total)}`);
    return element("span", {}, element("b", {}, growth),
        ` · ${formatCost(total, unit)} against ${formatCost(plain, unit)}${isScaled ? scaling : ""}`);
}

/**
 * The first row of perfconvctl diff.
 * @param {Profile} profile
 */
function describeLeader(profile) {
    const [frame] = profile.functions().sort((a, b) => profile.compareRanks(a, b) || b.self - a.self);
    if (!frame || !profile.changed(frame.number)) return element("span", {}, "No function changed significantly.");
    const [before, after] = profile.excuse(frame.number, "self") ? [frame.baseTotal, frame.total]
        : [frame.baseSelf, frame.self];
    return element("span", { class: "leader" }, element("b", { class: after > before ? "worse" : "better" },
        `${formatChange(after - before, profile.unit)} (${formatGrowth(before, after)})`), ` in ${frame.name}`);
}

export class Viewer {
    /** @type {Profile | null} */
    #profile = null;
    /** @type {import("./profile.js").Found | null} */
    #found = null;
    #searched = "";
    #search = element("input", {
        type: "search", placeholder: "Search functions  ( / )", "aria-label": "Search functions", spellcheck: "false",
        title: 'Part of a name, "a whole name" or /a regular expression/',
    });
    #matched = element("output", { class: "matched" });
    #headline = element("div", { class: "headline" });
    #summary = element("footer", { class: "summary" });

    /**
     * @param {HTMLElement} host
     * @param {(changes: Record<string, string>, replace?: boolean) => void} change asks for other VIEWER_KEYS;
     *     replace says that this is no step for the back button
     * @param {HTMLElement[]} controls that its page adds
     */
    constructor(host, change, ...controls) {
        this.flame = new Flame(zoom => change({ zoom }), name => change({ search: `"${name}"` }));
        this.table = new FunctionTable(change);
        this.direction = new Switch("Direction", [["", "Top down"], ["1", "Inverted"]],
            inverted => change({ inverted, zoom: "" }));
        this.layout = new Switch("Layout", [["table", "Table"], ["", "Both"], ["graph", "Graph"]],
            layout => change({ layout }));
        this.reset = button("Reset zoom", () => change({ zoom: "" }));
        this.merge = button("Merge matches",
            () => change({ merged: this.merge.ariaPressed === "true" ? "" : "1", zoom: "" }),
            { title: "Show only the matches with what they call, or inverted with what calls them" });
        this.panes = element("div", { class: "panes" });
        /** The graph, and whatever its page puts below that. */
        this.column = element("div", { class: "column" }, this.flame.element);
        host.append(element("div", { class: "toolbar" }, this.#search, this.#matched, this.reset, this.merge,
            ...controls, this.direction.element, this.layout.element), this.#headline, this.panes, this.#summary);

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
        const [search, inverted, zoom, sort, layout, merge] = VIEWER_KEYS.map(key => state.get(key) ?? "");
        const isNewSearch = profile !== this.#profile || search !== this.#searched;

        if (isNewSearch) this.#runSearch(profile, search);
        if (profile !== this.#profile) {
            this.#summary.replaceChildren(...summarize(profile));
            this.#headline.replaceChildren();
            if (profile.compared) this.#headline.append(describeTotals(profile), describeLeader(profile));
        }
        const found = this.#found, hasMatches = Boolean(found?.below[0]), merged = merge !== "" && hasMatches;
        this.#profile = profile;
        this.merge.hidden = !hasMatches;
        this.merge.ariaPressed = String(merged);
        this.direction.show(inverted);
        this.layout.show(layout);
        this.reset.hidden = !zoom;
        if (profile.total[0] + profile.baseTotal[0] === 0) {
            this.showInstead(notice("Nothing to draw", profile.data.event === "heap"
                ? "All that was allocated had been freed by the end of the selection."
                : "These samples weigh nothing."));
            return;
        }
        if (!this.flame.element.isConnected) this.panes.replaceChildren(this.table.element, this.column);
        this.panes.dataset.layout = layout;
        this.table.show(profile, sort, found?.marks ?? null, search);
        this.flame.show({ profile, found, inverted: inverted !== "", merged }, zoom);
        if (isNewSearch && found && search.startsWith('"') && !inverted && !merged && !zoom) this.flame.revealMatch();
    }

    /** @param {HTMLElement} message */
    showInstead(message) {
        this.#profile = null;
        this.#summary.replaceChildren();
        this.#headline.replaceChildren();
        this.merge.hidden = true;
        this.#matched.replaceChildren();
        this.panes.replaceChildren(message);
    }

    /**
     * @param {Profile} profile
     * @param {string} search
     */
    #runSearch(profile, search) {
        this.#searched = search;
        if (this.#search.value !== search) this.#search.value = search;
        this.#found = null;
        this.#matched.replaceChildren();
        if (!search) return;
        try {
            this.#found = profile.search(search);
            const { total, baseTotal } = this.#found;
            this.#matched.append(element("b", {}, formatShare(total, profile.total[0])),
                ` matched · ${formatCost(total, profile.unit)}`,
                profile.compared ? ` · base ${formatShare(baseTotal, profile.baseTotal[0])}` : "");
        } catch (error) {
            if (!(error instanceof SyntaxError)) throw error;
            this.#matched.append(element("span", { class: "worse" }, "Not a valid regular expression"));
        }
    }
}
