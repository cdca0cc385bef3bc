// The boxes of a flame graph, made only once they are wide enough to be drawn. That is what keeps a large
// profile quick, and spares the inverted view from building a tree of every suffix of every stack.

/**
 * @typedef {object} Shape which graph to make of a profile
 * @property {import("./profile.js").Profile} profile
 * @property {import("./profile.js").Found | null} found
 * @property {boolean} inverted
 * @property {boolean} merged whether it starts at the matches, with those of one function as one box
 */

export class Box {
    /** @type {Box[] | null} */
    #children = null;
    self = 0;
    total = 0;
    baseSelf = 0;
    baseTotal = 0;

    /** The part of its width that leads to matches of the search. */
    matched = 0;

    /** From the graph's left edge, in cost. */
    start = 0;

    /** What it merges, until it has children: pairs of the node here and the node that has the cost. */
    /** @type {number[]} */
    #members = [];
    #most = -1;

    /**
     * @param {Shape} shape
     * @param {Box | null} parent
     * @param {number} node becomes that of its costliest member
     */
    constructor(shape, parent, node) {
        this.shape = shape;
        this.profile = shape.profile;
        this.parent = parent;
        this.node = node;
        this.frame = this.profile.frame[node];
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
    }

    /** @param {Shape} shape */
    static root(shape) {
        const root = new Box(shape, null, 0), { profile, found, merged } = shape;
        const [total, baseTotal] = found && merged ? [found.total, found.baseTotal]
            : [profile.total[0], profile.baseTotal[0]];
        root.#members.push(0, 0);
        return Object.assign(root, { total, baseTotal, matched: found?.below[0] ?? 0 });
    }

    /** In a comparison both sides count, so that what has gone still shows. */
    get width() {
        return this.total + this.baseTotal;
    }

    get name() {
        return !this.parent && this.shape.merged ? "matches" : this.profile.frames[this.frame].name;
    }

    /** Widest first. */
    get children() {
        if (!this.#children) {
            this.#children = this.#makeChildren();
            this.#children.sort((a, b) => b.width - a.width || a.frame - b.frame);
            let start = this.start;
            for (const child of this.#children) {
                child.start = start;
                start += child.width;
            }
        }
        return this.#children;
    }

    /**
     * @param {number} node
     * @param {number} owner in the inverted view, the stack's leaf or its match; else the node again
     */
    #add(node, owner) {
        const { profile, found, inverted, merged } = this.shape, ofLeaf = inverted && !merged;
        const cost = (ofLeaf ? profile.self : profile.total)[owner];
        const baseCost = (ofLeaf ? profile.baseSelf : profile.baseTotal)[owner];

        this.#members.push(node, owner);
        this.total += cost;
        this.baseTotal += baseCost;
        this.self += profile.self[node];
        this.baseSelf += profile.baseSelf[node];
        if (found) this.matched += ofLeaf ? found.inside[owner] * (cost + baseCost) : found.below[owner];
        if (cost > this.#most) [this.#most, this.node] = [cost, node];
    }

    #makeChildren() {
        const { profile: { parent, end, frame, self, baseSelf }, found, inverted, merged } = this.shape;
        const members = this.#members;
        /** @type {Map<number, Box>} */
        const boxes = new Map();
        /** @type {(node: number, owner: number) => void} */
        const add = (node, owner) => {
            let box = boxes.get(frame[node]);
            if (!box) boxes.set(frame[node], box = new Box(this.shape, this, node));
            box.#add(node, owner);
        };

        if (!this.parent && found && merged) {
            for (const node of found.nodes) add(node, node);
        } else if (!this.parent && inverted) {
            for (let leaf = 1; leaf < self.length; leaf++) if (self[leaf] + baseSelf[leaf] > 0) add(leaf, leaf);
        } else if (inverted) {
            for (let i = 0; i < members.length; i += 2)
                if (parent[members[i]] > 0) add(parent[members[i]], members[i + 1]);
        } else {
            for (let i = 0; i < members.length; i += 2)
                for (let node = members[i] + 1; node < end[members[i]]; node = end[node]) add(node, node);
        }
        members.length = 0;
        return [...boxes.values()];
    }

    /** Names the box by its callers, so that an address still finds it in another range of time. */
    get path() {
        const steps = [];
        for (let box = /** @type {Box} */ (this); box.parent; box = box.parent) steps.push(box.#step());
        return steps.reverse().join(".");
    }

    #step() {
        return hashText(this.name + this.profile.frames[this.frame].kind).toString(36);
    }

    /**
     * Follows a path as far as it leads.
     * @param {string} path
     */
    find(path) {
        let box = /** @type {Box} */ (this);
        for (const step of path ? path.split(".") : []) {
            const child = box.children.find(candidate => candidate.#step() === step);
            if (!child) break;
            box = child;
        }
        return box;
    }
}

/**
 * FNV-1a.
 * @param {string} text
 */
export function hashText(text) {
    let hash = 0x811c9dc5;
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
    return hash >>> 0;
}
