// Draws the boxes of a flame graph on a canvas.
import { hashText } from "./boxes.js";
import { CODE_KINDS, Kind } from "./profile.js";
import { isDark, themeValue } from "./theme.js";

/**
 * @typedef {import("./boxes.js").Box} Box
 * @typedef {object} Scene
 * @property {Box} root
 * @property {Box} zoomed
 * @property {number} start the cost at the left edge
 * @property {number} span the cost across the canvas
 * @property {number} width in pixels, as are the rest
 * @property {number} height
 * @property {number} top how far it is scrolled
 */

export const ROW_HEIGHT = 20;
const NARROWEST_BOX = 2.5;
export const NARROWEST_LABEL = 28;
const TRAIL_HEIGHT = 4;
const NARROWEST_TRAIL = 3;
const HUES = [212, 152, 268, 52, 334, 184, 96, 240];
const KIND_HUES = new Map([
    [Kind.KERNEL, 28], [Kind.PYTHON, 130], [Kind.RUBY, 350], [Kind.PHP, 275], [Kind.JVM, 178], [Kind.JS, 58],
]);

/**
 * @param {number} hue
 * @param {number} lighter from 0 to 8
 */
function shadeOf(hue, lighter) {
    return isDark() ? `hsl(${hue} 42% ${29 + lighter}%)` : `hsl(${hue} 68% ${75 + lighter}%)`;
}

/** @param {number} kind of code; native code gets the hue of its costliest binary */
export function kindColor(kind) {
    return shadeOf(KIND_HUES.get(kind) ?? HUES[0], 0);
}

/**
 * A kind of code has a hue, and its functions are shades of that. Without runtimes there are hues to spare, so each
 * native binary has one.
 * @param {import("./profile.js").Profile} profile
 * @param {import("./profile.js").Frame} frame
 */
export function frameColor(profile, frame) {
    if (!CODE_KINDS.has(frame.kind)) return isDark() ? "#3a4252" : "#d5dae3";
    const shade = hashText(frame.name);
    const family = KIND_HUES.get(frame.kind) ?? HUES[profile.hasRuntimes ? 0 : frame.rank % HUES.length];
    return shadeOf(family + shade % 25 - 12, (shade >>> 8) % 9);
}

/**
 * Red for more and blue for less, deepest from a doubling or halving on, and pale where the function as a whole
 * did not change significantly.
 * @param {Box} box
 */
function changeColor({ baseTotal: before, total: after, profile, frame }) {
    const size = Math.sqrt(Math.min(1, Math.abs(Math.log2(after / before))));
    const strength = profile.changed(frame) ? size : size / 4;
    const hue = after > before ? 4 : 214;
    return isDark() ? `hsl(${hue} ${strength * 66}% ${28 + strength * 14}%)`
        : `hsl(${hue} ${strength * 90}% ${88 - strength * 18}%)`;
}

export class Painter {
    /** @type {string[]} */
    #colors = [];
    /** @type {number[]} */
    #labelWidths = [];

    /** Good for one profile in one theme. */
    constructor() {
        this.font = `12px ${themeValue("font")}`;
        this.ink = themeValue("text");
        this.faintInk = themeValue("muted");
        this.faint = themeValue("sunken");
        this.crowd = themeValue("line");
        this.match = themeValue("match");
        this.trail = themeValue("trail");
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Scene} scene
     * @param {number} rowsAhead how far to look below the canvas
     * @returns {number} how many rows it found
     */
    paint(context, scene, rowsAhead) {
        const scale = scene.width / scene.span;
        const lastRow = (scene.top + scene.height) / ROW_HEIGHT + rowsAhead;
        const pending = [scene.root];
        let rows = 0;

        context.font = this.font;
        context.textRendering = "optimizeSpeed"; // also keeps ligatures out of names
        context.textBaseline = "middle";
        for (let box; (box = pending.pop());) {
            rows = Math.max(rows, box.depth + 1);
            this.#paintBox(context, scene, box);
            if (box.depth >= lastRow) continue;

            const { children } = box;
            for (const [index, child] of children.entries()) {
                const left = (child.start - scene.start) * scale, width = child.width * scale;
                if (left >= scene.width - 0.01) break;
                if (width < NARROWEST_BOX) {
                    this.#paintCrowd(context, scene, children, index);
                    break;
                }
                if (left + width > 0.01) pending.push(child);
            }
        }
        return rows;
    }

    /**
     * One bar for the boxes that are too narrow to draw, with a mark for each that is or leads to a match.
     * @param {CanvasRenderingContext2D} context
     * @param {Scene} scene
     * @param {Box[]} siblings
     * @param {number} first of those
     */
    #paintCrowd(context, scene, siblings, first) {
        const { found, merged } = scene.root.shape, last = siblings[siblings.length - 1];
        const { left, top } = boxBounds(scene, siblings[first]), scale = scene.width / scene.span;

        context.fillStyle = this.crowd;
        context.fillRect(left, top, (last.start + last.width - scene.start) * scale - left, ROW_HEIGHT - 1);
        if (!found || merged) return;
        context.fillStyle = this.trail;
        for (let i = first, marked = -Infinity; i < siblings.length; i++) {
            const x = Math.round((siblings[i].start - scene.start) * scale);
            if (siblings[i].matched === 0 || x < marked + NARROWEST_TRAIL) continue;
            context.fillRect(x, top, NARROWEST_TRAIL, ROW_HEIGHT - 1);
            marked = x;
        }
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Scene} scene
     * @param {Box} box
     */
    #paintBox(context, scene, box) {
        const { left, top, width } = boxBounds(scene, box);
        if (top < -ROW_HEIGHT || top > scene.height) return;
        const { found, merged } = box.shape, marks = merged ? null : found?.marks;
        const faint = marks ? !marks[box.frame] : box.depth < scene.zoomed.depth;

        context.fillStyle = faint ? this.faint
            : box.profile.compared ? changeColor(box)
                : marks ? this.match
                    : this.#colors[box.frame] ??= frameColor(box.profile, box.profile.frames[box.frame]);
        context.fillRect(left, top, Math.max(width - 1, 1), ROW_HEIGHT - 1);
        if (marks && (faint ? box.matched > 0 : width < NARROWEST_LABEL)) {
            // Matches are often too small to see, so each caller shows how much of it leads to them.
            const height = faint && width >= NARROWEST_LABEL ? TRAIL_HEIGHT : ROW_HEIGHT - 1;
            const length = Math.max((width - 1) * (faint ? box.matched / box.width : 1), NARROWEST_TRAIL);
            context.fillStyle = this.trail;
            context.fillRect(left, top + ROW_HEIGHT - 1 - height, length, height);
        }
        if (width < NARROWEST_LABEL) return;
        context.fillStyle = faint ? this.faintInk : this.ink;
        const text = !box.parent && scene.span < 0.99 * box.width && scene.zoomed === box
            ? `${box.name} (magnified: scroll sideways for the cheaper functions)`
            : this.#label(context, box, width - 9);
        context.fillText(text, left + 4, top + ROW_HEIGHT / 2, width - 7);
    }

    /**
     * Shortens by proportion, since measuring each attempt would take most of a frame's time.
     * @param {CanvasRenderingContext2D} context
     * @param {Box} box
     * @param {number} room
     */
    #label(context, { name, frame }, room) {
        const whole = this.#labelWidths[frame] ??= context.measureText(name).width;
        return whole <= room ? name : `${name.slice(0, Math.max(1, name.length * (room - 9) / whole))}…`;
    }
}

/**
 * In whole pixels, cut to the canvas.
 * @param {Scene} scene
 * @param {Box} box
 */
export function boxBounds(scene, box) {
    const scale = scene.width / scene.span;
    const left = Math.max(0, Math.round((box.start - scene.start) * scale));
    const right = Math.min(scene.width, Math.round((box.start + box.width - scene.start) * scale));
    return { left, top: box.depth * ROW_HEIGHT - scene.top, width: right - left };
}
