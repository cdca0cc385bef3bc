// The flame graph as a control: scrolling, zooming, pointing and keys. The canvas is only as tall as what is seen.
import { Box } from "./boxes.js";
import { element, prepareCanvas } from "./dom.js";
import { boxBounds, NARROWEST_LABEL, Painter, ROW_HEIGHT } from "./painter.js";
import { CODE_KINDS, Kind } from "./profile.js";
import { factTable, hideTooltip, showTooltip } from "./tooltip.js";
import { formatChange, formatCost, formatGrowth, formatShare } from "./units.js";

const ZOOM_MILLISECONDS = 180;
const ROWS_AHEAD = 60;
const READABLE_PIXELS = 200;
const MOST_MAGNIFICATION = 200;

/**
 * Where cost is spread over many functions, none has room for its name. The graph is then wider than its window.
 * @param {Box} zoomed
 * @param {number} width in pixels
 */
function magnification(zoomed, width) {
    const { inverted, merged } = zoomed.shape, widest = !zoomed.parent && (inverted || merged) && zoomed.children[0];
    const needed = widest ? READABLE_PIXELS / (width * widest.width / zoomed.width) : 1;
    return needed > 2 ? Math.min(needed, MOST_MAGNIFICATION) : 1;
}

/** @param {Box} box */
function describeBox(box) {
    const { profile, inverted, merged } = box.shape, { unit } = profile, { kind } = profile.frames[box.frame];
    const lines = [element("strong", {}, box.name)];
    /** @type {(label: string, after: number, before: number) => string[]} */
    const row = (label, after, before) => profile.compared
        ? [label, formatCost(before, unit), formatCost(after, unit), formatChange(after - before, unit),
            formatGrowth(before, after)]
        : [label, formatCost(after, unit), formatShare(after, profile.total[0])];

    if (CODE_KINDS.has(kind)) {
        const { file, line, binary, inlined } = profile.placeOf(box.node);
        if (file) lines.push(element("div", { class: "source" }, line ? `${file}:${line}` : file));
        const home = kind > Kind.KERNEL ? CODE_KINDS.get(kind) ?? "" : binary;
        lines.push(element("div", { class: "muted" }, inlined ? `inlined, in ${home}` : home));
    } else if (kind === Kind.PROCESS || kind === Kind.THREAD) {
        lines.push(element("div", { class: "muted" }, kind === Kind.PROCESS ? "process" : "thread"));
    }
    const rows = profile.compared ? [["", "Base", "Selection", "Change", ""]] : [];
    rows.push(row(inverted && !merged && box.depth === 1 ? "Self" : "Total", box.total, box.baseTotal));
    if (!inverted && CODE_KINDS.has(kind)) rows.push(row("Self", box.self, box.baseSelf));
    lines.push(factTable(rows));
    if (CODE_KINDS.has(kind) && !profile.changed(box.frame))
        lines.push(element("div", { class: "muted" }, "The function as a whole has no significant change."));
    return lines;
}

export class Flame {
    /** @type {import("./painter.js").Scene | null} */
    #scene = null;
    /** @type {Box | null} */
    #pointed = null;
    /** @type {{since: number, start: number, span: number} | null} */
    #zooming = null;
    #painter = new Painter();
    #frameRequest = 0;
    #canvas = element("canvas");
    #outline = element("div", { class: "outline", hidden: "" });
    #spacer = element("div", { class: "spacer" }, this.#canvas, this.#outline);
    #spoken = element("div", { class: "unseen", "aria-live": "polite" });

    /**
     * @param {(path: string) => void} zoom asks for another box to fill the width
     * @param {(name: string) => void} choose asks for a function to be found
     */
    constructor(zoom, choose) {
        this.zoom = zoom;
        this.choose = choose;
        this.element = element("div", {
            class: "flame", tabindex: "0", role: "application",
            "aria-label": "Flame graph. Arrow keys move, Enter zooms in, Escape zooms out.",
        }, this.#spacer, this.#spoken);

        this.#canvas.addEventListener("pointermove", event => this.#point(this.#boxAt(event), event));
        this.#canvas.addEventListener("pointerleave", () => this.#point(null));
        this.#canvas.addEventListener("click", event => {
            const box = this.#boxAt(event);
            if (box && (event.ctrlKey || event.metaKey)) choose(box.name);
            else if (box) zoom(box.path);
        });
        this.element.addEventListener("keydown", event => this.#press(event));
        this.element.addEventListener("blur", () => this.#point(null));
        this.element.addEventListener("scroll", () => this.#draw());
        new ResizeObserver(() => this.#draw()).observe(this.element);
        addEventListener("themechange", () => {
            this.#painter = new Painter();
            this.#draw();
        });
    }

    /**
     * @param {import("./boxes.js").Shape} shape
     * @param {string} path of the box to zoom to
     */
    show(shape, path) {
        const old = this.#scene, was = old?.root.shape;
        const alike = was?.profile === shape.profile && was.inverted === shape.inverted && was.merged === shape.merged;
        const same = old && alike && was.found === shape.found;
        const root = same ? old.root : Box.root(shape), zoomed = root.find(path);

        if (!alike || (shape.merged && !same)) {
            this.#painter = new Painter();
            this.#zooming = null;
            this.element.scrollTo(0, 0);
        } else if (same && zoomed !== old.zoomed && !matchMedia("(prefers-reduced-motion)").matches) {
            this.#zooming = { since: performance.now(), start: old.start, span: old.span };
        }
        this.#point(null);
        this.#scene = { root, zoomed, start: 0, span: 1, width: 0, height: 0, top: 0 };
        this.#draw();
        if (!alike || zoomed.path !== old?.zoomed.path) this.#reveal(zoomed.depth);
    }

    /** The name of the function that fills the width, if one does. */
    get zoomedFunction() {
        const box = this.#scene?.zoomed;
        return box && CODE_KINDS.has(box.profile.frames[box.frame].kind) ? box.name : null;
    }

    #draw() {
        const scene = this.#scene, { clientWidth: width, clientHeight: height, scrollTop: top } = this.element;
        cancelAnimationFrame(this.#frameRequest);
        if (!scene || width === 0) return;

        const times = magnification(scene.zoomed, width), span = scene.zoomed.width / times;
        this.#spacer.style.width = `${100 * times}%`;
        const start = scene.zoomed.start + span * this.element.scrollLeft / width;
        Object.assign(scene, { width, height, top, start, span });
        const progress = this.#zooming ? (performance.now() - this.#zooming.since) / ZOOM_MILLISECONDS : 1;
        if (this.#zooming && progress < 1) {
            const left = (1 - progress) ** 3;
            scene.start += (this.#zooming.start - scene.start) * left;
            scene.span += (this.#zooming.span - scene.span) * left;
            this.#frameRequest = requestAnimationFrame(() => this.#draw());
        } else {
            this.#zooming = null;
        }

        const context = prepareCanvas(this.#canvas, width, height);
        const rows = this.#painter.paint(context, scene, this.#zooming ? 0 : ROWS_AHEAD);
        if (!this.#zooming) this.#spacer.style.height = `${Math.max((rows + 1) * ROW_HEIGHT, height)}px`;
    }

    /** @param {MouseEvent} event */
    #boxAt({ offsetX, offsetY }) {
        const scene = this.#scene;
        if (!scene) return null;
        const cost = scene.start + scene.span * offsetX / scene.width;
        /** @type {Box | undefined} */
        let box = scene.root;
        for (let rows = Math.floor((offsetY + scene.top) / ROW_HEIGHT); box && rows > 0; rows--)
            box = box.width / scene.span * scene.width < 1 ? undefined
                : box.children.find(child => cost < child.start + child.width);
        return box ?? null;
    }

    /**
     * @param {Box | null} box
     * @param {MouseEvent} [pointer] absent for the keyboard
     */
    #point(box, pointer) {
        this.#pointed = box;
        this.#outline.hidden = !box;
        this.#canvas.style.cursor = box ? "pointer" : "";
        if (!box || !this.#scene) {
            hideTooltip();
            return;
        }
        const { left, width } = boxBounds(this.#scene, box);
        Object.assign(this.#outline.style, {
            left: `${left + this.element.scrollLeft}px`, top: `${box.depth * ROW_HEIGHT}px`,
            width: `${Math.max(width - 1, 2)}px`,
        });
        const { x, bottom } = this.#outline.getBoundingClientRect();
        showTooltip(pointer?.clientX ?? x, pointer?.clientY ?? bottom - 8, describeBox(box));
        if (!pointer) this.#spoken.textContent = `${box.name}, ${formatCost(box.total, box.profile.unit)}`;
    }

    /** Scrolls to the costliest match, or to the last of its callers that is wide enough for a name. */
    revealMatch() {
        const { root, span = 1, width = 0 } = this.#scene ?? {}, marks = root?.shape.found?.marks;
        let box = root;
        while (box && marks && !marks[box.frame] && box.matched > 0 && box.width / span * width >= NARROWEST_LABEL)
            box = box.children.reduce((most, child) => (child.matched > most.matched ? child : most));
        this.#reveal(box?.depth ?? 0);
    }

    /** @param {number} row to scroll into view */
    #reveal(row) {
        const top = row * ROW_HEIGHT, { scrollTop, clientHeight, scrollHeight } = this.element;
        if (top >= scrollTop && top + 2 * ROW_HEIGHT <= scrollTop + clientHeight) return;
        this.#spacer.style.height = `${Math.max(scrollHeight, top + clientHeight)}px`;
        this.element.scrollTop = top - clientHeight / 3;
    }

    /** @param {Box} box to scroll to in a magnified graph */
    #revealAcross(box) {
        const { start = 0, span = 1, width = 0 } = this.#scene ?? {};
        if (box.start + box.width > start && box.start + Math.min(box.width, span / 4) < start + span) return;
        this.element.scrollLeft += (box.start - start) / span * width - width / 3;
        this.#draw();
    }

    /** @param {KeyboardEvent} event */
    #press(event) {
        if (!this.#scene || event.altKey || event.ctrlKey || event.metaKey) return;
        const { zoomed } = this.#scene, box = this.#pointed ?? zoomed;
        const siblings = box.parent && box.depth > zoomed.depth ? box.parent.children : [box];
        const towardsZoomed = box.children.find(child => zoomed.start < child.start + child.width);
        /** @type {Record<string, Box | null | undefined>} */
        const moves = {
            ArrowUp: box.parent,
            ArrowDown: towardsZoomed,
            ArrowLeft: siblings[siblings.indexOf(box) - 1],
            ArrowRight: siblings[siblings.indexOf(box) + 1],
        };

        if (event.key in moves) {
            const next = moves[event.key] ?? box;
            this.#reveal(next.depth);
            this.#revealAcross(next);
            this.#point(next);
        } else if (event.key === "Enter" || event.key === " ") {
            this.zoom(box.path);
        } else if (event.key === "s") {
            this.choose(box.name);
        } else if (event.key === "Escape") {
            this.zoom("");
        } else {
            return;
        }
        event.preventDefault();
    }
}
