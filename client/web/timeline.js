// The timeline as a control: choosing the selection and the base, by pointer or keys. Ranges snap to buckets.
import { element, prepareCanvas, swatch } from "./dom.js";
import { MARGIN } from "./timeline_chart.js";
import { factTable, hideTooltip, showTooltip } from "./tooltip.js";
import { formatSpan } from "./units.js";

/**
 * @typedef {import("./state.js").Range} Range
 * @typedef {"selection" | "base"} Which
 * @typedef {{which: Which, mode: "draw" | "resize" | "move", anchor: number}} Grip anchor is a time
 */

const EDGE_PIXELS = 5;
const CLICK_PIXELS = 3;
const CURSORS = { draw: "", resize: "ew-resize", move: "grab" };

export class Timeline {
    /** @type {import("./timeline_chart.js").Chart | null} */
    #chart = null;
    /** @type {Record<Which, Range | null>} */
    #ranges = { selection: null, base: null };
    /** @type {Grip & {x: number, range: Range | null} | null} */
    #drag = null;
    /** The buckets that the keyboard has marked. */
    #caret = { anchor: -1, head: -1 };
    #canvas = element("canvas");
    #bands = {
        base: element("div", { class: "band base", hidden: "" }, element("span", {}, "Base")),
        selection: element("div", { class: "band selection", hidden: "" }, element("span", {}, "Selection")),
        peak: element("div", { class: "band peak", hidden: "" }, element("span", {}, "Peak")),
        caret: element("div", { class: "band caret", hidden: "" }),
    };
    #marks = element("div", { class: "marks" });
    #plot = element("div", { class: "plot" }, ...Object.values(this.#bands));
    #spoken = element("div", { class: "unseen", "aria-live": "polite" });

    /**
     * @param {HTMLElement} host
     * @param {(which: Which, range: Range | null) => void} choose
     */
    constructor(host, choose) {
        this.host = host;
        this.choose = choose;
        this.#plot.style.inset = [MARGIN.top, MARGIN.right, MARGIN.bottom, MARGIN.left].join("px ") + "px";
        this.#marks.style.inset = `0 ${MARGIN.right}px auto ${MARGIN.left}px`;
        this.#plot.addEventListener("pointerdown", event => this.#grab(event));
        this.#plot.addEventListener("pointermove", event => this.#move(event));
        this.#plot.addEventListener("pointerup", event => this.#release(event));
        this.#plot.addEventListener("pointercancel", () => this.#rest());
        this.#plot.addEventListener("pointerleave", () => this.#rest());
        host.addEventListener("blur", () => this.#rest());
        host.addEventListener("keydown", event => this.#press(event));
        new ResizeObserver(() => this.#paint()).observe(host);
        addEventListener("themechange", () => this.#paint());
    }

    /**
     * @param {import("./timeline_chart.js").Chart} chart
     * @param {Record<Which, Range | null>} ranges
     */
    show(chart, ranges) {
        if (chart !== this.#chart) {
            this.#chart = chart;
            this.#caret = { anchor: -1, head: -1 };
            this.#marks.replaceChildren();
            this.host.replaceChildren(this.#canvas, this.#plot, this.#marks, this.#spoken);
            this.#paint();
        }
        this.#ranges = ranges;
        this.#rest();
    }

    /** @param {number | null} time at which the heap is shown, if not at the selection's end */
    showPeak(time) {
        this.#place("peak", time && this.#chart ? [this.#chart.start, time] : null);
    }

    /** @param {[mark: HTMLElement, range: Range][]} marks to stand above the bars, the shortest on top */
    showMarks(marks) {
        const { start = 0, end = 1 } = this.#chart ?? {};
        /** @type {(range: Range) => number} */
        const length = ([from, to]) => to - from;
        for (const [mark, range] of marks) {
            const [left, right] = range.map(time => 100 * (time - start) / (end - start));
            const zIndex = marks.filter(([, other]) => length(other) > length(range)).length;
            Object.assign(mark.style, { left: `${left}%`, width: `${right - left}%`, zIndex });
        }
        this.#marks.replaceChildren(...marks.map(([mark]) => mark));
    }

    /** @param {HTMLElement} message */
    showInstead(message) {
        this.#chart = null;
        this.host.replaceChildren(message);
    }

    #paint() {
        const { clientWidth: width, clientHeight: height } = this.host;
        if (width > 0) this.#chart?.paint(prepareCanvas(this.#canvas, width, height), width, height);
    }

    #rest() {
        this.#drag = null;
        this.#place("base", this.#ranges.base);
        this.#place("selection", this.#ranges.selection);
        this.#place("caret", null);
        hideTooltip();
    }

    /**
     * @param {Which | "peak" | "caret"} name
     * @param {Range | null} range
     */
    #place(name, range) {
        const band = this.#bands[name], chart = this.#chart;
        band.hidden = !range;
        if (!range || !chart) return;
        const [left, right] = range.map(time => 100 * (time - chart.start) / (chart.end - chart.start));
        Object.assign(band.style, { left: `${left}%`, width: `${right - left}%` });
        band.classList.toggle("late", name === "base" ? right > 6 : left > 93);
        band.querySelector("span")?.toggleAttribute("hidden", !this.#ranges.base && name === "selection");
    }

    /** @param {number} x in the window */
    #timeAt(x) {
        const { left, width } = this.#plot.getBoundingClientRect(), { start = 0, end = 0 } = this.#chart ?? {};
        return start + (end - start) * Math.min(Math.max((x - left) / width, 0), 1);
    }

    /**
     * @param {PointerEvent} event
     * @returns {Grip}
     */
    #gripAt({ clientX, shiftKey }) {
        const [early, time, late] = [-EDGE_PIXELS, 0, EDGE_PIXELS].map(offset => this.#timeAt(clientX + offset));
        for (const which of /** @type {Which[]} */ (shiftKey ? [] : ["selection", "base"])) {
            const [from, to] = this.#ranges[which] ?? [NaN, NaN];
            if (early <= to && to <= late) return { which, mode: "resize", anchor: from };
            if (early <= from && from <= late) return { which, mode: "resize", anchor: to };
            if (from < time && time < to) return { which, mode: "move", anchor: time };
        }
        return { which: shiftKey ? "base" : "selection", mode: "draw", anchor: time };
    }

    /** @param {PointerEvent} event */
    #grab(event) {
        if (event.button !== 0) return;
        this.#drag = { ...this.#gripAt(event), x: event.clientX, range: null };
        this.#plot.setPointerCapture(event.pointerId);
    }

    /** @param {PointerEvent} event */
    #move(event) {
        const chart = this.#chart, drag = this.#drag, time = this.#timeAt(event.clientX);
        if (!chart) return;
        const { bucket_seconds: width, buckets } = chart.data;
        /** @type {(at: number) => number} */
        const edgeAt = at => (at - chart.start) / width;

        if (!drag) {
            const bucket = Math.min(Math.floor(edgeAt(time)), buckets - 1);
            this.#plot.style.cursor = CURSORS[this.#gripAt(event).mode];
            this.#describe(bucket, bucket + 1, event);
            return;
        }
        if (!drag.range && Math.abs(event.clientX - drag.x) < CLICK_PIXELS) return;

        let [first, last] = [drag.anchor, time].map(edgeAt).sort((a, b) => a - b).map(Math.round);
        if (drag.mode === "move") {
            const [from, to] = (this.#ranges[drag.which] ?? []).map(edgeAt).map(Math.round);
            const shift = Math.min(Math.max(Math.round((time - drag.anchor) / width), -from), buckets - to);
            [first, last] = [from + shift, to + shift];
        }
        first = Math.min(first, buckets - 1);
        last = Math.max(last, first + 1);
        drag.range = [chart.timeAt(first), chart.timeAt(last)];
        this.#describe(first, last, event);
        this.#place("caret", null);
        this.#place(drag.which, drag.range);
    }

    /**
     * A click beside the selection clears it.
     * @param {PointerEvent} event
     */
    #release(event) {
        const drag = this.#drag;
        this.#drag = null;
        if (drag?.range) this.choose(drag.which, drag.range);
        else if (drag?.mode === "draw" && !event.shiftKey) this.choose("selection", null);
    }

    /**
     * Marks some buckets, and shows their mean.
     * @param {number} first
     * @param {number} end
     * @param {PointerEvent} [pointer] absent for the keyboard
     */
    #describe(first, end, pointer) {
        const chart = this.#chart;
        if (!chart) return;
        /** @type {(values: number[]) => number} */
        const mean = values => chart.mean(values, first, end);
        const span = formatSpan(chart.timeAt(first), chart.timeAt(end));
        const sum = Number.isNaN(mean(chart.sums)) ? "not sampling" : chart.format(mean(chart.sums));
        const rows = chart.series.filter(({ values }) => mean(values) > 0)
            .sort((a, b) => mean(b.values) - mean(a.values))
            .map(({ name, color, values }) => [element("span", {}, swatch(color), name), chart.format(mean(values))]);

        this.#place("caret", [chart.timeAt(first), chart.timeAt(end)]);
        const { right, top } = this.#bands.caret.getBoundingClientRect();
        showTooltip(pointer?.clientX ?? right, pointer?.clientY ?? top,
            [element("strong", {}, span), factTable([...rows, [chart.quantity, element("b", {}, sum)]])]);
        if (!pointer) this.#spoken.textContent = `${span}: ${sum}`;
    }

    /** @param {KeyboardEvent} event */
    #press(event) {
        const chart = this.#chart, caret = this.#caret;
        if (!chart || event.altKey || event.metaKey || event.target !== this.host) return;
        const { buckets } = chart.data, stride = event.ctrlKey ? 10 : 1;
        /** @type {Record<string, number>} */
        const moves = { ArrowLeft: -stride, ArrowRight: stride, Home: -buckets, End: buckets };
        const marked = () => [Math.min(caret.anchor, caret.head), Math.max(caret.anchor, caret.head) + 1];

        if (event.key in moves) {
            // The first key lands on the peak, which is most often what is sought.
            if (caret.head < 0) caret.anchor = caret.head = chart.sums.indexOf(Math.max(...chart.sums));
            else caret.head = Math.min(Math.max(caret.head + moves[event.key], 0), buckets - 1);
            if (!event.shiftKey) caret.anchor = caret.head;
            this.#describe(marked()[0], marked()[1]);
        } else if ((event.key === "Enter" || event.key === "b") && caret.head >= 0) {
            const [from, to] = marked().map(edge => chart.timeAt(edge));
            this.choose(event.key === "b" ? "base" : "selection", [from, to]);
        } else if (event.key === "Escape") {
            this.choose("selection", null);
        } else {
            return;
        }
        event.preventDefault();
    }
}
