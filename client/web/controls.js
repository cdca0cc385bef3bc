// The controls around the timeline: the event, the time shown, the legend, zooming and comparing.
import { ask, button, byId, fillSelect, swatch, Switch } from "./dom.js";
import { baseOf, change, currentRun, exactTime, literalGlob, NO_WINDOW, rangeChanges, rangeOf, readState,
    withoutBase } from "./state.js";
import { formatDuration, formatSpan, localTime } from "./units.js";

/**
 * @typedef {import("./timeline_chart.js").Chart} Chart
 * @typedef {import("./state.js").Range} Range
 * @typedef {{run: number, title: string}} Run
 */

const WINDOWS = [["last=900", "Last 15 minutes"], ["last=3600", "Last hour"], ["last=21600", "Last 6 hours"],
    ["last=86400", "Last 24 hours"], ["last=604800", "Last 7 days"], ["all=true", "Everything"]];

/** @type {Record<string, string>} */
const EVENT_LABELS = {
    "cpu-clock": "CPU", "task-clock": "CPU (task-clock)", "off-cpu": "Off-CPU", "wall": "Wall time", "heap": "Heap",
};

/** @type {(run: Run) => string} */
const runLabel = ({ run, title }) => `Run ${run}: ${title.slice(0, 80)}`;

/**
 * @param {Run[]} runs
 * @param {number | undefined} run
 * @returns {string | null} the run before it, or else the first other
 */
function likeliestBase(runs, run) {
    const others = runs.filter(other => other.run !== run);
    return (others.filter(other => other.run < (run ?? 0)).at(-1) ?? others[0])?.run.toString() ?? null;
}

export class Controls {
    /** @type {Chart | null} */
    #chart = null;
    /** @type {Run[]} */
    #runs = [];
    #event = byId("event", HTMLSelectElement);
    #window = byId("window", HTMLSelectElement);
    #baseRun = byId("base-run", HTMLSelectElement);
    #per = byId("per", HTMLSelectElement);
    #moment = new Switch("Moment", [["peak", "At the peak"], ["end", "At the end"]], at => change({ at }));

    constructor() {
        byId("moment").append(this.#moment.element);
        this.#per.addEventListener("change", () => change({ per: this.#per.value }));
        this.#event.addEventListener("change", () => change({ event: this.#event.value, zoom: null }));
        this.#window.addEventListener("change", () => this.#chooseWindow(this.#window.value));
        this.#baseRun.addEventListener("change", () =>
            change({ ...withoutBase(readState()), "base.run": this.#baseRun.value }));
        byId("clear").addEventListener("click", () => change(rangeChanges("selection", null)));
        byId("compare").addEventListener("click", () => this.#toggleComparison());
        byId("zoom-in").addEventListener("click", () => this.#zoomTo(rangeOf(readState(), "selection")));
        byId("zoom-out").addEventListener("click", () => {
            if (!this.#chart) return;
            const { start, end } = this.#chart;
            this.#zoomTo([Math.max(2 * start - end, 0), 2 * end - start]);
        });
    }

    /**
     * @param {string[]} names
     * @param {string} current "" if it is not known
     */
    showEvents(names, current) {
        const all = [...new Set([current, ...names])].filter(Boolean).sort();
        fillSelect(this.#event, all.map(name => [name, EVENT_LABELS[name] ?? name]), current || all[0]);
        this.#event.hidden = all.length === 0;
    }

    /**
     * @param {URLSearchParams} state
     * @param {Run[]} runs
     * @param {Chart | null} chart
     */
    show(state, runs, chart) {
        const range = rangeOf(state, "selection"), comparing = baseOf(state).length > 0;
        if (chart !== this.#chart) this.#showLegend(chart);
        this.#chart = chart;
        this.#runs = runs;
        this.#showWindow(state);

        byId("range").textContent = range ? `${formatSpan(...range)} (${formatDuration(range[1] - range[0])})`
            : chart ? "Drag to select a range" : "";
        byId("zoom-in").hidden = byId("clear").hidden = !range;
        byId("zoom-out").hidden = !chart || Boolean(range) || !state.has("since");
        byId("compare").hidden = !chart && !comparing && runs.length < 2;
        byId("compare").setAttribute("aria-pressed", String(comparing));
        this.#baseRun.hidden = !state.has("base.run");
        fillSelect(this.#baseRun, runs.map(run => [String(run.run), `with ${runLabel(run)}`])
            .filter(([run]) => Number(run) !== currentRun(state, runs) || run === state.get("base.run")),
        state.get("base.run") ?? "");
        this.#per.hidden = !comparing;
        this.showScaling(state.get("per"));
        byId("moment").hidden = chart?.data.kind !== "heap";
    }

    /** @param {string | null | undefined} per if it is known */
    showScaling(per) {
        if (per) this.#per.value = per;
    }

    /** @param {boolean} atPeak */
    showMoment(atPeak) {
        this.#moment.show(atPeak ? "peak" : "end");
    }

    /** @param {Chart | null} chart */
    #showLegend(chart) {
        byId("quantity").textContent = chart?.quantity ?? "Timeline";
        byId("legend").replaceChildren(...(chart?.series ?? []).map(({ name, other, color }) => {
            const entry = button(name, () => change({ comm: literalGlob(name) }), { class: "quiet" });
            entry.title = other ? "All other processes" : `Show only ${name}`;
            entry.disabled = other;
            entry.prepend(swatch(color));
            return entry;
        }));
    }

    /** @param {URLSearchParams} state */
    #showWindow(state) {
        const choices = [...this.#runs.map(run => [`run=${run.run}`, runLabel(run)]).reverse(), ...WINDOWS];
        const run = currentRun(state, this.#runs);
        let value = run ? `run=${run}` : state.has("all") ? "all=true" : `last=${state.get("last") ?? 900}`;

        if (state.has("since") || state.has("until") || !choices.some(([choice]) => choice === value)) {
            value = "";
            choices.unshift([value, this.#chart ? formatSpan(this.#chart.start, this.#chart.end) : "Custom range"]);
        }
        fillSelect(this.#window, [...choices, ["custom", "Choose a range…"]], value);
    }

    /** @param {string} choice */
    async #chooseWindow(choice) {
        const state = readState();
        if (choice !== "custom") {
            const [name, value] = choice.split("=");
            const baseStays = name === "run" ? state.has("base.run") : !state.has("base.run");
            /** @type {import("./state.js").Changes} */
            const base = name === "run" && value === state.get("base.run")
                ? { "base.run": likeliestBase(this.#runs, Number(value)) } : {};
            change({ ...NO_WINDOW, ...baseStays ? base : { ...withoutBase(state), per: null }, [name]: value });
            return;
        }
        const [since, until] = ["window-since", "window-until"].map(id => byId(id, HTMLInputElement));
        const { start, end } = this.#chart ?? { start: Date.now() / 1000 - 3600, end: Date.now() / 1000 };
        since.value = localTime(start).slice(0, 19);
        until.value = localTime(Math.ceil(end)).slice(0, 19);
        this.#showWindow(state);
        if (!await ask(byId("window-dialog", HTMLDialogElement))) return;
        const [from, to] = [since, until].map(input => new Date(input.value).getTime() / 1000).sort((a, b) => a - b);
        change({
            ...NO_WINDOW, ...state.has("base.run") ? withoutBase(state) : {},
            since: exactTime(from), until: exactTime(Math.max(to, from + 1)),
        });
    }

    /** @param {Range | null} range */
    #zoomTo(range) {
        const run = currentRun(readState(), this.#runs);
        if (!range) return;
        const [since, until] = range.map(exactTime);
        change({ ...NO_WINDOW, run: run ? String(run) : null, since, until });
    }

    /** Starts with the likeliest base: the run before, the time just before the selection, or the first half. */
    #toggleComparison() {
        const state = readState(), range = rangeOf(state, "selection"), chart = this.#chart;
        const run = currentRun(state, this.#runs), other = likeliestBase(this.#runs, run);

        if (baseOf(state).length > 0) {
            change({ ...withoutBase(state), per: null, zoom: null });
        } else if (run && !range && other) {
            change({ "base.run": other, zoom: null });
        } else if (chart) {
            const [from, to] = range ?? [chart.timeAt(Math.floor(chart.data.buckets / 2)), chart.end];
            const before = from - chart.start >= Math.min(to - from, chart.end - to);
            /** @type {Range} */
            const base = before ? [Math.max(2 * from - to, chart.start), from]
                : [to, Math.min(2 * to - from, chart.end)];
            change({ ...rangeChanges("selection", [from, to]), ...rangeChanges("base", base), zoom: null });
        }
    }
}
