// A call tree in typed arrays, made from the JSON that docs/api.md specifies. Nodes are in depth-first order,
// so a node's descendants are those from the next one up to its end. Node 0 is the root.

/**
 * @typedef {{title: string, samples: number, scale: number, first: string | null, last: string | null}} Side
 * @typedef {object} FlameData
 * @property {string} event
 * @property {import("./units.js").Unit} weight_unit
 * @property {Side} selection
 * @property {Side | null} base
 * @property {string} [per]
 * @property {number[]} [verdicts]
 * @property {number[]} [ranks]
 * @property {string[]} strings
 * @property {number[]} frames
 * @property {number[]} places
 * @property {number[]} nodes
 *
 * @typedef {{self: number, total: number, baseSelf: number, baseTotal: number}} Costs the base's are scaled
 * @typedef {Costs & {name: string, kind: number, binary: string, number: number, rank: number}} Frame
 *     rank is its binary's
 * @typedef {{frame: number, file: string, line: number, binary: string, inlined: boolean}} Place
 *
 * @typedef {object} Found what a search found
 * @property {Uint8Array} marks by frame: whether it matches
 * @property {number[]} nodes the outermost match of each stack that has one
 * @property {Float64Array} below by node: the cost on both sides of the matches under it, and 0 inside a match
 * @property {Uint8Array} inside by node: whether it or one of its callers matches
 * @property {number} total
 * @property {number} baseTotal
 */

export const Kind = {
    ROOT: -1, FUNCTION: 0, KERNEL: 1, PROCESS: 2, THREAD: 3, OMITTED: 4, PYTHON: 5, RUBY: 6, PHP: 7, JVM: 8, JS: 9,
};

/** The kinds of frames that are functions, with what they are called. */
export const CODE_KINDS = new Map([
    [Kind.PYTHON, "Python"], [Kind.RUBY, "Ruby"], [Kind.PHP, "PHP"], [Kind.JVM, "JVM"], [Kind.JS, "JavaScript"],
    [Kind.FUNCTION, "native"], [Kind.KERNEL, "kernel"],
]);

/**
 * Text matches anywhere in a name, in any case; "text" is a whole name; /text/ is a regular expression.
 * @param {string} search
 * @returns {(name: string) => boolean}
 * @throws {SyntaxError}
 */
function compileSearch(search) {
    const inner = search.slice(1, -1), lower = search.toLowerCase();
    if (/^".+"$/.test(search)) return name => name === inner;
    if (!/^\/.+\/$/.test(search)) return name => name.toLowerCase().includes(lower);
    const expression = new RegExp(inner);
    return name => expression.test(name);
}

export class Profile {
    /**
     * @param {FlameData} data
     * @param {boolean} isNew whether to compare it with a base that has no samples
     */
    constructor(data, isNew = false) {
        const { strings, frames, nodes } = data;
        const count = nodes.length / (data.base ? 4 : 3) + 1;

        this.data = { ...data, nodes: [] };
        this.unit = data.weight_unit;
        this.compared = data.base !== null || isNew;
        /** @type {Frame[]} */
        this.frames = [];
        for (let i = 0; i <= frames.length; i += 2) {
            const [name, kind] = i < frames.length ? [strings[frames[i]], frames[i + 1]] : ["all", Kind.ROOT];
            this.frames.push(
                { name, kind, binary: "", number: i / 2, rank: 0, self: 0, total: 0, baseSelf: 0, baseTotal: 0 });
        }

        this.parent = new Uint32Array(count);
        this.end = new Uint32Array(count);
        this.frame = new Uint32Array(count);
        this.place = new Uint32Array(count);
        this.self = new Float64Array(count);
        this.baseSelf = new Float64Array(count);
        this.#readNodes(data);
        this.total = this.self.slice();
        this.baseTotal = this.baseSelf.slice();
        this.#sumNodes();
        this.#sumFrames();
        const used = new Set(this.frames.filter(frame => frame.total + frame.baseTotal > 0).map(frame => frame.kind));
        this.codeKinds = [...CODE_KINDS.keys()].filter(kind => used.has(kind));
        this.hasRuntimes = this.codeKinds.some(kind => kind > Kind.KERNEL);
        this.#rankBinaries();
    }

    /** @param {FlameData} data */
    #readNodes({ nodes, places, base }) {
        const path = [0];
        this.frame[0] = this.frames.length - 1;
        for (let node = 1, i = 0; i < nodes.length; node++) {
            const depth = nodes[i++];
            this.parent[node] = path[depth];
            path[depth + 1] = node;
            this.place[node] = nodes[i++];
            this.frame[node] = places[5 * this.place[node]];
            this.self[node] = nodes[i++];
            if (base) this.baseSelf[node] = nodes[i++] * base.scale;
        }
    }

    #sumNodes() {
        const { parent, end, total, baseTotal } = this;
        for (let node = parent.length - 1; node > 0; node--) {
            end[node] ||= node + 1;
            end[parent[node]] ||= end[node];
            total[parent[node]] += total[node];
            baseTotal[parent[node]] += baseTotal[node];
        }
    }

    #sumFrames() {
        const countedUntil = new Uint32Array(this.frames.length); // a recursive call adds nothing to a total
        for (let node = 0; node < this.frame.length; node++) {
            const number = this.frame[node], frame = this.frames[number];
            frame.self += this.self[node];
            frame.baseSelf += this.baseSelf[node];
            if (node < countedUntil[number]) continue;
            countedUntil[number] = this.end[node];
            frame.total += this.total[node];
            frame.baseTotal += this.baseTotal[node];
        }
    }

    /** Gives each frame the binary of its costliest node, and numbers the binaries from the costliest on. */
    #rankBinaries() {
        const { places, strings } = this.data, most = new Float64Array(this.frames.length).fill(-1);
        for (let node = 1; node < this.frame.length; node++) {
            if (this.total[node] <= most[this.frame[node]]) continue;
            most[this.frame[node]] = this.total[node];
            this.frames[this.frame[node]].binary = strings[places[5 * this.place[node] + 3]];
        }
        /** @type {Map<string, number>} */
        const costs = new Map();
        for (const { kind, binary, self } of this.frames)
            if (kind === Kind.FUNCTION) costs.set(binary, (costs.get(binary) ?? 0) + self);
        const ranks = new Map([...costs].sort((a, b) => b[1] - a[1]).map(([binary], rank) => [binary, rank]));
        for (const frame of this.frames) frame.rank = ranks.get(frame.binary) ?? 0;
    }

    /**
     * @param {number} frame
     * @param {"self" | "total"} cost
     * @returns {string} "noise" or "drift" if that explains how the function's cost changed, else ""
     */
    excuse(frame, cost) {
        return ["noise", "drift"][this.data.verdicts?.[2 * frame + Number(cost === "total")] ?? -1] ?? "";
    }

    /**
     * @param {number} frame
     * @returns {boolean} whether the function's self or total cost changed significantly
     */
    changed(frame) {
        return !this.excuse(frame, "self") || !this.excuse(frame, "total");
    }

    /**
     * @param {Frame} a
     * @param {Frame} b
     * @returns {number} their order in perfconvctl diff, or 0 without a base
     */
    compareRanks(a, b) {
        const { ranks } = this.data;
        return ranks ? (ranks[a.number] || 2 ** 32) - (ranks[b.number] || 2 ** 32) : 0;
    }

    /** @returns {Frame[]} those that are functions and have a cost */
    functions() {
        return this.frames.filter(frame => CODE_KINDS.has(frame.kind) && frame.total + frame.baseTotal > 0);
    }

    /**
     * @param {number} node not the root
     * @returns {Place}
     */
    placeOf(node) {
        const { places, strings } = this.data, start = 5 * this.place[node];
        const [frame, file, line, binary, inlined] = places.slice(start, start + 5);
        return { frame, file: strings[file], line, binary: strings[binary], inlined: inlined > 0 };
    }

    /**
     * @param {string} search
     * @returns {Found}
     * @throws {SyntaxError}
     */
    search(search) {
        const matches = compileSearch(search), count = this.frame.length, nodes = [];
        const marks = Uint8Array.from(this.frames, frame => Number(frame.kind !== Kind.ROOT && matches(frame.name)));
        const below = new Float64Array(count), inside = new Uint8Array(count);
        let total = 0, baseTotal = 0;

        for (let node = 1; node < count; node = inside[node] ? this.end[node] : node + 1) {
            if (!marks[this.frame[node]]) continue;
            total += this.total[node];
            baseTotal += this.baseTotal[node];
            below[node] = this.total[node] + this.baseTotal[node];
            inside.fill(1, node, this.end[node]);
            nodes.push(node);
        }
        for (let node = count - 1; node > 0; node--) below[this.parent[node]] += below[node];
        return { marks, nodes, below, inside, total, baseTotal };
    }
}
