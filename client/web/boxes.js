// The boxes of a flame graph, made only once they are wide enough to be drawn. That is what keeps a large
// profile quick, and spares the inverted view from building a tree of every suffix of every stack.

/** @typedef {import("./profile.js").Profile} Profile */

export class Box {
    /** @type {Box[] | null} */
    #children = null;
    self = 0;
    total = 0;
    baseSelf = 0;
    baseTotal = 0;

    /** From the graph's left edge, in cost. */
    start = 0;

    /** In the inverted view, the stacks that it merges: pairs of the node here and the stack's leaf. */
    /** @type {number[] | null} */
    stacks = null;

    /**
     * @param {Profile} profile
     * @param {Box | null} parent
     * @param {number} node its own, or in the inverted view that of its costliest stack
     */
    constructor(profile, parent, node) {
        this.profile = profile;
        this.parent = parent;
        this.node = node;
        this.frame = profile.frame[node];
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
    }

    /**
     * @param {Profile} profile
     * @param {boolean} inverted
     */
    static root(profile, inverted) {
        const root = new Box(profile, null, 0).#takeCosts();
        if (inverted) root.stacks = [];
        return root;
    }

    /** In a comparison both sides count, so that what has gone still shows. */
    get width() {
        return this.total + this.baseTotal;
    }

    get name() {
        return this.profile.frames[this.frame].name;
    }

    /** Widest first. */
    get children() {
        if (!this.#children) {
            this.#children = this.stacks ? this.#callers(this.stacks) : this.#callees();
            this.#children.sort((a, b) => b.width - a.width || a.frame - b.frame);
            let start = this.start;
            for (const child of this.#children) {
                child.start = start;
                start += child.width;
            }
        }
        return this.#children;
    }

    #takeCosts() {
        const { profile, node } = this;
        this.self = profile.self[node];
        this.total = profile.total[node];
        this.baseSelf = profile.baseSelf[node];
        this.baseTotal = profile.baseTotal[node];
        return this;
    }

    #callees() {
        const { end } = this.profile, boxes = [];
        for (let node = this.node + 1; node < end[this.node]; node = end[node])
            boxes.push(new Box(this.profile, this, node).#takeCosts());
        return boxes;
    }

    /** @param {number[]} stacks */
    #callers(stacks) {
        const { parent, frame, self, baseSelf } = this.profile;
        /** @type {Map<number, {box: Box, stacks: number[], most: number}>} */
        const groups = new Map();
        /** @type {(node: number, leaf: number) => void} */
        const add = (node, leaf) => {
            let group = groups.get(frame[node]);
            if (!group) {
                group = { box: new Box(this.profile, this, node), stacks: [], most: 0 };
                group.box.stacks = group.stacks;
                groups.set(frame[node], group);
            }
            group.stacks.push(node, leaf);
            group.box.total += self[leaf];
            group.box.baseTotal += baseSelf[leaf];
            if (self[leaf] > group.most) [group.most, group.box.node] = [self[leaf], node];
        };

        if (!this.parent)
            for (let leaf = 1; leaf < self.length; leaf++) if (self[leaf] + baseSelf[leaf] > 0) add(leaf, leaf);
        for (let i = 0; i < stacks.length; i += 2) if (parent[stacks[i]] > 0) add(parent[stacks[i]], stacks[i + 1]);
        stacks.length = 0;
        return Array.from(groups.values(), group => group.box);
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
