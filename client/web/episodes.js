// The episodes of /v1/explain, as marks on the timeline. A click on one selects it, and compares it with its base.
import { queryJson, Slot } from "./api.js";
import { button, byId, element } from "./dom.js";
import { change, literalGlob, rangeChanges, rangeOf, withoutBase } from "./state.js";
import { hideTooltip, showTooltip } from "./tooltip.js";
import { formatCost, formatSpan, inLocalZone, parseTime } from "./units.js";

/**
 * @typedef {import("./state.js").Range} Range
 * @typedef {import("./timeline_chart.js").Chart} Chart
 * @typedef {object} Episode
 * @property {string} since
 * @property {string | null} until
 * @property {string} kind
 * @property {string} cause
 * @property {string} process
 * @property {string | null} unit
 * @property {string[]} app_path
 * @property {number} excess
 * @property {number} rate
 * @property {number | null} percent
 * @property {number} earlier_days
 * @property {string[]} changes
 * @property {string[]} hosts
 * @property {number} host_count
 * @property {{since: string, until: string, process: string} | null} base
 */

const PATH_NAMES = 4;
const HOSTS = 8;

/**
 * @param {Episode} episode
 * @param {Chart} chart
 * @returns {Range}
 */
function spanOf({ since, until }, chart) {
    return [parseTime(since), until ? parseTime(until) : chart.end];
}

/**
 * @param {Episode} episode
 * @param {Chart} chart
 * @returns {string[]} a heading, and what else there is to say
 */
function describe(episode, chart) {
    const { kind, cause, percent, hosts, earlier_days: days } = episode;
    const size = kind === "leak" ? formatCost(episode.excess, "bytes")
        : chart.format(episode.rate) + (chart.data.kind === "cpu" ? " cores" : "");
    return [
        `${kind[0].toUpperCase()}${kind.slice(1)} in ${episode.process}: +${size}`
            + (percent && cause !== "new" ? ` (+${percent.toFixed(0)}%)` : "") + (episode.until ? "" : ", still going"),
        cause === "load" ? "More load: its functions grew alike" : episode.app_path.slice(-PATH_NAMES).join(" > "),
        days > 0 ? `Daily, as on ${days > 1 ? `each of the last ${days} days` : "the day before"}` : "",
        episode.host_count > 1 && hosts.length > 0
            ? `On ${hosts.length} of ${episode.host_count} hosts: ${hosts.slice(0, HOSTS).join(", ")}` : "",
        ...episode.changes.map(sentence => `Coincides: ${inLocalZone(sentence)}`),
    ].filter(Boolean);
}

/**
 * @param {Episode} episode
 * @param {Chart} chart
 * @param {URLSearchParams} state
 */
function select(episode, chart, state) {
    const { process, unit } = episode, base = episode.cause === "new" ? null : episode.base;

    hideTooltip();
    change({
        ...withoutBase(state), ...rangeChanges("selection", spanOf(episode, chart)),
        ...base ? rangeChanges("base", [parseTime(base.since), parseTime(base.until)]) : {},
        ...base && base.process !== process && !state.has("comm") ? { "base.comm": literalGlob(base.process) } : {},
        ...unit?.endsWith(".service") ? { unit: literalGlob(unit) } : {},
        comm: state.get("comm") ?? literalGlob(process), zoom: null,
        at: chart.data.kind === "heap" && episode.until ? "peak" : state.get("at"),
    });
}

export class Episodes {
    /** @type {Slot<Episode[]>} */
    #slot = new Slot();

    /** @param {import("./timeline.js").Timeline} timeline */
    constructor(timeline) {
        this.timeline = timeline;
    }

    /**
     * Nothing waits for this, and the page is of use without it, so a failure only leaves the marks out.
     * @param {URLSearchParams} window
     * @param {Chart | null} chart
     * @param {URLSearchParams} state
     * @param {AbortSignal} signal
     */
    async show(window, chart, state, signal) {
        const params = new URLSearchParams(window);

        byId("episode").textContent = "";
        if (!chart) return;
        const episodes = await this.#slot.get(String(params),
            async asking => (await queryJson("explain", params, asking)).episodes).catch(() => []);
        if (signal.aborted) return;
        this.timeline.showMarks(episodes.map(one => [this.#mark(one, chart, state), spanOf(one, chart)]));

        // A filter changes the samples a little, and with them the episode's edges.
        const [from, to] = rangeOf(state, "selection") ?? [NaN, NaN], slack = 2 * chart.data.bucket_seconds;
        const chosen = episodes.find(one =>
            Math.abs(spanOf(one, chart)[0] - from) <= slack && Math.abs(spanOf(one, chart)[1] - to) <= slack);
        if (chosen) byId("episode").textContent = `${describe(chosen, chart).join(". ")}.`;
    }

    /**
     * @param {Episode} episode
     * @param {Chart} chart
     * @param {URLSearchParams} state
     */
    #mark(episode, chart, state) {
        const [heading, ...rest] = describe(episode, chart), lines = [formatSpan(...spanOf(episode, chart)), ...rest];
        const mark = button("", () => select(episode, chart, state), {
            "class": episode.earlier_days > 0 ? "recurs" : episode.cause, "aria-label": [heading, ...lines].join(". "),
        });

        for (const type of ["pointerenter", "focus"])
            mark.addEventListener(type, () => {
                const { left, bottom } = mark.getBoundingClientRect();
                showTooltip(left, bottom,
                    [element("strong", {}, heading), ...lines.map(line => element("div", {}, line))]);
            });
        for (const type of ["pointerleave", "blur"]) mark.addEventListener(type, hideTooltip);
        return mark;
    }
}
