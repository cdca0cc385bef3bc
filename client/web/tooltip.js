// The page's one tooltip.
import { element } from "./dom.js";

const tooltip = document.body.appendChild(element("div", { id: "tooltip", role: "tooltip", hidden: "" }));

/**
 * @param {number} x in the window
 * @param {number} y
 * @param {Node[]} content
 */
export function showTooltip(x, y, content) {
    const gap = 14;
    tooltip.replaceChildren(...content);
    tooltip.hidden = false;
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const left = x + gap + width < innerWidth ? x + gap : x - gap - width;
    const top = y + gap + height < innerHeight ? y + gap : y - gap - height;
    tooltip.style.transform = `translate(${Math.round(Math.max(left, 4))}px, ${Math.round(Math.max(top, 4))}px)`;
}

export function hideTooltip() {
    tooltip.hidden = true;
}

/** @param {(Node | string)[][]} rows a label, then values */
export function factTable(rows) {
    return element("table", {}, ...rows.map(([label, ...values]) =>
        element("tr", {}, element("th", {}, label), ...values.map(value => element("td", {}, value)))));
}
