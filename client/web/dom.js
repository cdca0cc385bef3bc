// Building elements. Text only ever becomes a text node, so no name can become markup.
import { formatShare } from "./units.js";

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} attributes
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, attributes = {}, ...children) {
    const made = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children);
    return made;
}

/**
 * @template {HTMLElement} [Type=HTMLElement]
 * @param {string} id
 * @param {new () => Type} [type]
 */
export function byId(id, type) {
    const found = document.getElementById(id);
    if (!(found instanceof (type ?? HTMLElement))) throw new Error(`the page has no fitting #${id}`);
    return /** @type {Type} */ (found);
}

/**
 * @param {string} label
 * @param {() => void} action
 * @param {Record<string, string>} attributes
 */
export function button(label, action, attributes = {}) {
    const made = element("button", { type: "button", ...attributes }, label);
    made.addEventListener("click", action);
    return made;
}

/** @param {string} color */
export function swatch(color) {
    const made = element("span", { class: "swatch" });
    made.style.background = color;
    return made;
}

/**
 * A table's cell with a cost, its share, and a bar as long as that.
 * @param {string} text
 * @param {number} cost
 * @param {number} whole
 */
export function shareCell(text, cost, whole) {
    const cell = element("td", { class: cost > 0 ? "cost" : "cost muted" }, text,
        element("small", {}, formatShare(cost, whole)));
    cell.style.setProperty("--share", `${100 * cost / whole}%`);
    return cell;
}

/** A row of buttons of which one is pressed. */
export class Switch {
    /**
     * @param {string} label
     * @param {[value: string, label: string][]} choices
     * @param {(value: string) => void} choose
     */
    constructor(label, choices, choose) {
        this.buttons = choices.map(([value, text]) => button(text, () => choose(value), { value }));
        this.element = element("div", { class: "switch", role: "group", "aria-label": label }, ...this.buttons);
    }

    /** @param {string} value */
    show(value) {
        for (const choice of this.buttons) choice.setAttribute("aria-pressed", String(choice.value === value));
    }
}

/**
 * What stands in for a view that has nothing to show.
 * @param {string} heading
 * @param {string} text
 * @param {HTMLElement[]} actions
 */
export function notice(heading, text, ...actions) {
    return element("div", { class: "notice", role: "status" },
        element("h2", {}, heading), element("p", {}, text), element("div", { class: "row" }, ...actions));
}

/**
 * Gives a canvas as many pixels as the screen has for it, and clears it. Drawing is in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 * @param {number} width
 * @param {number} height
 */
export function prepareCanvas(canvas, width, height) {
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const columns = Math.round(width * devicePixelRatio), rows = Math.round(height * devicePixelRatio);
    if (canvas.width !== columns || canvas.height !== rows) {
        Object.assign(canvas, { width: columns, height: rows });
        Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    }
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, width, height);
    return context;
}

/**
 * Whether a key is free to be a shortcut. In a list it is, since a list keeps the focus after a choice.
 * @param {KeyboardEvent} event
 */
export function isShortcut(event) {
    const typing = event.target instanceof HTMLInputElement;
    return !typing && !document.querySelector("dialog[open]") && !event.ctrlKey && !event.metaKey && !event.altKey;
}

/**
 * @param {HTMLSelectElement} select
 * @param {string[][]} choices values and their labels
 * @param {string} value
 */
export function fillSelect(select, choices, value) {
    const key = JSON.stringify(choices);
    if (select.dataset.choices !== key) // replacing the options would close an open list
        select.replaceChildren(...choices.map(([choice, label]) => element("option", { value: choice }, label)));
    select.dataset.choices = key;
    select.value = value;
}

/**
 * @param {HTMLDialogElement} dialog
 * @returns {Promise<boolean>} whether it was closed by its button of value "yes"
 */
export function ask(dialog) {
    dialog.returnValue = "";
    dialog.showModal();
    return new Promise(resolve =>
        dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}
