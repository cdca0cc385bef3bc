// The table of functions: their self and total cost, or in a comparison how those changed.
import { button, element, shareCell, swatch } from "./dom.js";
import { frameColor } from "./painter.js";
import { columnFormat, formatChange, formatCost, formatGrowth } from "./units.js";

/**
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./profile.js").Frame} Frame
 * @typedef {"self" | "total"} Column
 * @typedef {Record<Column, (cost: number) => string>} Formats
 */

const PAGE_ROWS = 200;
const BASE_COLUMN = /** @type {const} */ ({ self: "baseSelf", total: "baseTotal" });

/** @type {(frame: Frame, column: Column) => number} */
const changeOf = (frame, column) => frame[column] - frame[BASE_COLUMN[column]];

export class FunctionTable {
    /** @type {{profile: Profile, sort: string, marks: Uint8Array | null, search: string} | null} */
    #shown = null;
    #limit = PAGE_ROWS;

    /** @param {(changes: Record<string, string>) => void} change */
    constructor(change) {
        this.change = change;
        this.element = element("div", { class: "functions" });
        this.element.addEventListener("keydown", event => this.#press(event));
        addEventListener("themechange", () => this.#draw());
    }

    /**
     * @param {Profile} profile
     * @param {string} sort
     * @param {Uint8Array | null} marks
     * @param {string} search
     */
    show(profile, sort, marks, search) {
        const old = this.#shown;
        // A click on a row searches for its whole name, which must not take the other rows away.
        if (search.startsWith('"')) marks = null;
        this.#shown = { profile, sort, marks, search };
        if (old?.profile !== profile || old.sort !== sort || old.marks !== marks) {
            this.#limit = PAGE_ROWS;
            this.element.scrollTop = 0;
            this.#draw();
        }
        this.#markChosen();
    }

    #draw() {
        if (!this.#shown) return;
        const { profile, sort, marks } = this.#shown;
        const column = sort === "total" ? "total" : "self";
        const frames = profile.functions().filter(frame => !marks || marks[frame.number]);
        /** @type {(frame: Frame) => number} Significant rises, then falls, then the rest. */
        const group = frame => profile.excuse(frame.number, column) ? 2 : Number(changeOf(frame, column) < 0);
        frames.sort(sort === "name" ? (a, b) => (a.name < b.name ? -1 : 1) : (a, b) =>
            (sort ? 0 : profile.compareRanks(a, b)) || group(a) - group(b) ||
            Math.abs(changeOf(b, column)) - Math.abs(changeOf(a, column)) || b.total - a.total);

        const suffix = profile.compared ? " change" : "", focus = this.element.contains(document.activeElement);
        const order = sort === "name" ? "ascending" : "descending";
        const headings = [["name", "Function"], ["", `Self${suffix}`], ["total", `Total${suffix}`]].map(([key, text]) =>
            element("th", { scope: "col", "aria-sort": key === sort ? order : "none" },
                button(text, () => this.change({ sort: key }))));
        /** @type {(key: Column) => (cost: number) => string} */
        const formatOf = key => columnFormat(frames.map(frame => changeOf(frame, key)), profile.unit);
        const formats = { self: formatOf("self"), total: formatOf("total") };
        const rows = frames.slice(0, this.#limit).map((frame, index) => this.#row(profile, frame, index, formats));

        this.element.replaceChildren(element("table", { "aria-label": "Functions" },
            element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...rows)));
        if (frames.length === 0) this.element.append(element("p", { class: "muted" }, "No function matches."));
        if (frames.length > this.#limit)
            this.element.append(button(`Show more of ${frames.length.toLocaleString("en")} functions`, () => {
                this.#limit *= 3;
                this.#draw();
            }, { class: "more" }));
        this.#markChosen();
        if (focus) headings.find(heading => heading.getAttribute("aria-sort") !== "none")
            ?.querySelector("button")?.focus({ preventScroll: true });
    }

    #markChosen() {
        for (const name of this.element.querySelectorAll("tbody button"))
            name.setAttribute("aria-pressed", String(`"${name.textContent}"` === this.#shown?.search));
    }

    /**
     * @param {Profile} profile
     * @param {Frame} frame
     * @param {number} index
     * @param {Formats} formats
     */
    #row(profile, frame, index, formats) {
        const search = `"${frame.name}"`;
        const name = element("button", { type: "button", tabindex: index === 0 ? "0" : "-1" },
            profile.compared ? "" : swatch(frameColor(profile, frame)), frame.name);
        const row = element("tr", {}, element("td", { title: `${frame.name}\n${frame.binary}` }, name),
            this.#cell(profile, frame, "self", formats), this.#cell(profile, frame, "total", formats));
        row.addEventListener("click", () => this.change({ search: this.#shown?.search === search ? "" : search }));
        return row;
    }

    /**
     * @param {Profile} profile
     * @param {Frame} frame
     * @param {Column} column
     * @param {Formats} formats
     */
    #cell(profile, frame, column, formats) {
        const { compared, unit, total } = profile;
        const after = frame[column], before = frame[BASE_COLUMN[column]];
        if (!compared) return shareCell(formats[column](after), after, total[0]);
        const excuse = profile.excuse(frame.number, column);
        const tone = excuse || Math.abs(after - before) < 1 ? "muted" : after > before ? "worse" : "better";
        const growth = formatGrowth(before, after) || "none";
        const title = `${formatCost(before, unit)} → ${formatCost(after, unit)} (${growth})`;
        return element("td", { class: tone, title }, formatChange(after - before, unit, formats[column]),
            element("small", {}, before + after === 0 ? "" : excuse || growth));
    }

    /**
     * The rows are one stop for Tab; arrows move among them.
     * @param {KeyboardEvent} event
     */
    #press(event) {
        const row = event.target instanceof Element ? event.target.closest("tbody tr") : null;
        if (!row || (event.key !== "ArrowDown" && event.key !== "ArrowUp")) return;
        (event.key === "ArrowDown" ? row.nextElementSibling : row.previousElementSibling)
            ?.querySelector("button")?.focus();
        event.preventDefault();
    }
}
