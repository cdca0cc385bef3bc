// Costs, shares and times as text. Times are seconds since 1970, shown in the browser's zone.

/** @typedef {"nanoseconds" | "bytes" | "count"} Unit */

/** @type {Record<Unit, [size: number, suffix: string][]>} */
const SCALES = {
    nanoseconds: [[3600e9, " h"], [1e9, " s"], [1e6, " ms"], [1e3, " µs"], [1, " ns"]],
    bytes: [[2 ** 40, " TiB"], [2 ** 30, " GiB"], [2 ** 20, " MiB"], [2 ** 10, " KiB"], [1, " B"]],
    count: [[1e12, " T"], [1e9, " G"], [1e6, " M"], [1e3, " k"], [1, ""]],
};

/**
 * @param {number} cost
 * @param {Unit} unit
 */
export function formatCost(cost, unit) {
    const [size, suffix] = SCALES[unit].find(([least]) => Math.abs(cost) >= least) ?? [1, ""];
    const value = cost / size, magnitude = Math.abs(value);
    return value.toFixed(size === 1 || magnitude >= 100 ? 0 : magnitude >= 10 ? 1 : 2) + suffix;
}

/**
 * One unit and one number of decimals for all costs of a column, so that they can be compared at a glance.
 * @param {number[]} costs
 * @param {Unit} unit
 * @returns {(cost: number) => string}
 */
export function columnFormat(costs, unit) {
    const largest = costs.reduce((most, cost) => Math.max(most, Math.abs(cost)), 0);
    const room = unit === "bytes" ? 1 : 10; // so that small costs keep a digit
    const [size, suffix] = SCALES[unit].find(([least]) => largest >= room * least) ?? SCALES[unit].at(-1) ?? [1, ""];
    const decimals = size === 1 || largest >= 1000 * size ? 0 : largest >= 100 * size ? 1 : 2, step = 10 ** -decimals;
    return cost => (cost > 0 && cost / size < step / 2 ? `<${step.toFixed(decimals)}` : (cost / size).toFixed(decimals))
        + suffix;
}

/**
 * The same for the costs in a reply of top, calls and the like, whose times are seconds.
 * @param {number[]} costs
 * @param {string} unit
 * @returns {(cost: number) => string}
 */
export function replyFormat(costs, unit) {
    if (unit !== "seconds") return columnFormat(costs, unit === "bytes" ? unit : "count");
    const format = columnFormat(costs.map(cost => cost * 1e9), "nanoseconds");
    return cost => format(cost * 1e9);
}

/** @param {number} seconds */
export function formatDuration(seconds) {
    return seconds >= 120 && seconds < 3600 ? `${Number((seconds / 60).toFixed(1))} min`
        : formatCost(seconds * 1e9, "nanoseconds");
}

/**
 * @param {number} change
 * @param {Unit} unit
 * @param {(cost: number) => string} format
 */
export function formatChange(change, unit, format = cost => formatCost(cost, unit)) {
    return Math.abs(change) < 1 ? "0" : (change < 0 ? "−" : "+") + format(Math.abs(change));
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
    const percent = whole > 0 ? 100 * part / whole : 0;
    return percent > 0 && percent < 0.05 ? "<0.1%" : `${percent.toFixed(1)}%`;
}

/**
 * @param {number} before
 * @param {number} after
 */
export function formatGrowth(before, after) {
    if (before === 0) return after > 0 ? "new" : "";
    if (after === 0) return "gone";
    if (after >= 2 * before) return `×${(after / before).toFixed(after < 10 * before ? 1 : 0)}`;
    return (after < before ? "−" : "+") + formatShare(Math.abs(after - before), before);
}

/** @param {string} text RFC 3339 */
export function parseTime(text) {
    const fraction = /\.\d+/.exec(text)?.[0] ?? "";
    return Date.parse(text.replace(fraction, "")) / 1000 + Number(`0${fraction}`);
}

/**
 * @param {number} time
 * @returns {string} such as 2026-12-24T03:10:05.250
 */
export function localTime(time) {
    const milliseconds = Math.round(time * 1000);
    return new Date(milliseconds - new Date(milliseconds).getTimezoneOffset() * 60e3).toISOString().slice(0, -1);
}

/** @param {string} text in which the daemon has written times in UTC */
export function inLocalZone(text) {
    return text.replace(/\b(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d) UTC\b/g, (whole, day, clock) => {
        const time = parseTime(`${day}T${clock}Z`);
        return Number.isNaN(time) ? whole : localTime(time).slice(0, 19).replace("T", " ");
    });
}

/**
 * @param {number} from
 * @param {number} to
 */
export function formatSpan(from, to) {
    const [first, last] = [from, to].map(time => localTime(time).slice(0, to - from < 10 ? 23 : 19).split("T"));
    return `${first.join(" ")} – ${first[0] === last[0] ? last[1] : last.join(" ")}`;
}
