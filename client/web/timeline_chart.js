// Draws the reply of /v1/timeline as stacked bars, with its axes.
import { themeValue } from "./theme.js";
import { formatCost, localTime, parseTime } from "./units.js";

/**
 * @typedef {{name: string, other: boolean, values: number[]}} Series
 * @typedef {object} TimelineData
 * @property {string} event
 * @property {string} kind
 * @property {string} unit
 * @property {boolean} has_wall_clock
 * @property {string | null} since
 * @property {string | null} until
 * @property {{since: string, until: string}[] | null} gaps
 * @property {number} samples
 * @property {string} start
 * @property {number} bucket_seconds
 * @property {number} buckets
 * @property {Series[]} series
 */

export const MARGIN = { left: 64, right: 14, top: 8, bottom: 24 };
const COLORS = ["#4c8df6", "#f28e3c", "#3fb58b", "#e5606a", "#9b7df0", "#3db7d4", "#e3b93d", "#e07bbd"];
const OTHER_COLOR = "#98a2b3";
/** A bucket with less than this part covered holds too few samples for a rate of its own. */
const SLIVER = 0.2;
/** Times are doubles, which are off by up to a quarter of this. */
const ROUNDING_SECONDS = 1e-6;
const HATCH_PIXELS = 7;
const TICK_SECONDS = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900,
    1800, 3600, 7200, 10800, 21600, 43200, 86400, 172800, 604800, 2592000];

/**
 * Rounds up to 1, 2 or 5 times a power of ten.
 * @param {number} least
 */
function roundUp(least) {
    const power = 10 ** Math.floor(Math.log10(least));
    return power * ([1, 2, 5].find(factor => factor * power >= least) ?? 10);
}

/**
 * How far a series rises above its usual level.
 * @param {Series} series
 */
function riseOf({ values }) {
    const sorted = Float64Array.from(values).sort();
    return sorted[sorted.length - 1] - sorted[(sorted.length - 1) >> 1];
}

/**
 * Keeps a series for each colour. Half go to the highest rises, since a brief spike has a small sum.
 * @param {TimelineData} data whose series are in order of their sums
 * @returns {Series[]}
 */
function pickSeries({ series, buckets }) {
    const named = series.filter(({ other }) => !other), half = COLORS.length / 2;
    const peaks = named.slice(half).map(one => ({ one, rise: riseOf(one) })).sort((a, b) => b.rise - a.rise)
        .slice(0, half).map(({ one }) => one);
    const kept = named.filter((one, index) => index < half || peaks.includes(one));
    const rest = series.filter(one => !kept.includes(one));
    const values = Array.from({ length: buckets }, (_, i) => rest.reduce((sum, one) => sum + one.values[i], 0));
    return rest.length > 0 ? [...kept, { name: "other", other: true, values }] : kept;
}

export class Chart {
    /** @param {TimelineData} data */
    constructor(data) {
        this.data = data;
        this.start = parseTime(data.start);
        this.end = this.start + data.buckets * data.bucket_seconds;
        this.gaps = (data.gaps ?? []).map(({ since, until }) => [parseTime(since), parseTime(until)]);
        this.covered = this.#measureCoverage();
        this.series = pickSeries(data).map(({ name, other, values }, index) => ({
            name, other, color: other ? OTHER_COLOR : COLORS[index % COLORS.length],
            values: values.map((_, bucket) => this.#heightOf(values, bucket)),
        }));
        this.sums = Array.from({ length: data.buckets },
            (_, bucket) => this.series.reduce((sum, { values }) => sum + values[bucket], 0));
    }

    /** @returns {number[]} the seconds of each bucket in which there was sampling */
    #measureCoverage() {
        const { since, until, buckets, bucket_seconds: width } = this.data;
        const from = since ? parseTime(since) : this.start, to = until ? parseTime(until) : this.end;
        /** @type {(bucket: number, first: number, last: number) => number} */
        const overlap = (bucket, first, last) => Math.max(
            Math.min(last, to, this.timeAt(bucket + 1)) - Math.max(first, from, this.timeAt(bucket)), 0);
        const covered = Array.from({ length: buckets }, (_, bucket) => overlap(bucket, from, to));

        for (const [first, last] of this.gaps)
            for (let bucket = Math.max(Math.floor((first - this.start) / width), 0);
                bucket < buckets && this.timeAt(bucket) < last; bucket++)
                covered[bucket] -= overlap(bucket, first, last);
        return covered.map(seconds => (seconds > ROUNDING_SECONDS ? seconds : 0));
    }

    /**
     * Bytes on the heap are a level. All else is shown as a rate, for the covered part of the bucket.
     * @param {number[]} costs by bucket
     * @param {number} bucket
     */
    #heightOf(costs, bucket) {
        const { covered } = this;
        if (this.data.kind === "heap") return Math.max(costs[bucket], 0);
        if (covered[bucket] === 0) return 0;
        if (covered[bucket] >= SLIVER * this.data.bucket_seconds) return costs[bucket] / covered[bucket];
        const neighbour = (covered[bucket - 1] ?? 0) > (covered[bucket + 1] ?? 0) ? bucket - 1 : bucket + 1;
        return (costs[bucket] + (costs[neighbour] ?? 0)) / (covered[bucket] + (covered[neighbour] ?? 0));
    }

    /**
     * @param {number[]} heights by bucket
     * @param {number} first
     * @param {number} end
     * @returns {number} their mean over the covered time of those buckets; NaN if there is none
     */
    mean(heights, first, end) {
        let sum = 0, seconds = 0;
        for (let bucket = Math.max(first, 0); bucket < Math.min(end, heights.length); bucket++) {
            sum += heights[bucket] * this.covered[bucket];
            seconds += this.covered[bucket];
        }
        return sum / seconds;
    }

    /**
     * @param {[from: number, to: number] | null} range
     * @returns {{time: number, height: number, last: number}} when its highest bar ends; last is its last bar's height
     */
    peak(range) {
        const [first, end] = (range ?? [this.start, this.end])
            .map(time => Math.max(Math.round((time - this.start) / this.data.bucket_seconds), 0));
        const heights = this.sums.slice(first, end), height = Math.max(0, ...heights);
        return { time: this.timeAt(first + heights.indexOf(height) + 1), height, last: heights.at(-1) ?? 0 };
    }

    get quantity() {
        /** @type {Record<string, string>} */
        const names = {
            "cpu": "CPU cores", "off-cpu": "Threads waiting", "wall": "Threads running or waiting",
            "heap": "Heap in use",
        };
        return names[this.data.kind] ?? `${this.data.event} per second`;
    }

    /** @param {number} value */
    format(value) {
        if (this.data.unit === "bytes") return formatCost(value, "bytes");
        return value < 1000 ? String(Number(value.toPrecision(3))) : formatCost(value, "count");
    }

    /** @param {number} edge between buckets, from 0 */
    timeAt(edge) {
        return this.start + edge * this.data.bucket_seconds;
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {number} outerWidth
     * @param {number} outerHeight
     */
    paint(context, outerWidth, outerHeight) {
        const width = outerWidth - MARGIN.left - MARGIN.right, height = outerHeight - MARGIN.top - MARGIN.bottom;
        const peak = Math.max(...this.sums) || 1;
        const unit = this.data.unit === "bytes" ? 1024 ** Math.floor(Math.log2(peak) / 10) : 1;
        const step = unit * roundUp(peak / unit / 4), scale = height / (peak * 1.06);

        context.translate(MARGIN.left, MARGIN.top + height);
        context.font = `11px ${themeValue("font")}`;
        context.textBaseline = "middle";
        context.textAlign = "right";
        for (let value = 0; value * scale <= height; value += step) {
            context.fillStyle = themeValue("line");
            context.fillRect(0, -Math.round(value * scale), width, 1);
            context.fillStyle = themeValue("muted");
            context.fillText(this.format(value), -8, -value * scale);
        }
        this.#paintBars(context, width, scale);
        this.#paintGaps(context, width, height);
        this.#paintTimes(context, width);
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {number} width
     * @param {number} scale pixels for one unit
     */
    #paintBars(context, width, scale) {
        const { buckets } = this.data, gap = width / buckets >= 8 ? 1 : 0;
        for (let bucket = 0; bucket < buckets; bucket++) {
            const [left, right] = [bucket, bucket + 1].map(edge => Math.round(edge * width / buckets));
            let below = 0;
            for (const { color, values } of this.series) {
                const bottom = Math.ceil(below * scale);
                below += values[bucket];
                context.fillStyle = color;
                context.fillRect(left, -bottom, right - left - gap, bottom - Math.ceil(below * scale));
            }
        }
    }

    /**
     * Hatches the gaps that are wide enough to see, over the bars that reach into them.
     * @param {CanvasRenderingContext2D} context
     * @param {number} width
     * @param {number} height
     */
    #paintGaps(context, width, height) {
        const scale = width / (this.end - this.start), label = "not sampling";
        context.textAlign = "center";
        context.strokeStyle = themeValue("line");
        for (const gap of this.gaps) {
            const [left, right] = gap.map(time => Math.min(Math.max((time - this.start) * scale, 0), width));
            if (right - left < 1) continue;
            context.save();
            context.beginPath();
            context.rect(Math.round(left), -height, Math.round(right) - Math.round(left), height);
            context.clip();
            context.fillStyle = themeValue("sunken");
            context.fill();
            context.beginPath();
            for (let x = left - height; x < right; x += HATCH_PIXELS) {
                context.moveTo(x, 0);
                context.lineTo(x + height, -height);
            }
            context.stroke();
            context.fillStyle = themeValue("muted");
            if (context.measureText(label).width + 8 < right - left)
                context.fillText(label, (left + right) / 2, -height / 2);
            context.restore();
        }
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {number} width
     */
    #paintTimes(context, width) {
        const span = this.end - this.start, least = span * 96 / width;
        const step = TICK_SECONDS.find(seconds => seconds >= least) ?? roundUp(least / 86400) * 86400;
        const zone = this.data.has_wall_clock ? new Date(this.start * 1000).getTimezoneOffset() * 60 : 0;

        context.textAlign = "center";
        context.fillStyle = themeValue("muted");
        for (let tick = Math.ceil((this.start - zone) / step); tick * step + zone <= this.end; tick++) {
            const time = tick * step + zone, x = Math.round((time - this.start) / span * width);
            const label = this.data.has_wall_clock ? clockLabel(time, step) : `${Number(time.toFixed(3))} s`;
            context.fillRect(x, 0, 1, 4);
            if (x + context.measureText(label).width / 2 < width + MARGIN.right) context.fillText(label, x, 14);
        }
    }
}

/**
 * @param {number} time
 * @param {number} step between labels
 */
function clockLabel(time, step) {
    const clock = localTime(time).slice(11);
    if (step >= 86400 || clock === "00:00:00.000")
        return new Date(time * 1000).toLocaleDateString("en", { month: "short", day: "numeric" });
    return clock.slice(0, step >= 60 ? 5 : step >= 1 ? 8 : step >= 0.1 ? 10 : 12);
}
