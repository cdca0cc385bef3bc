// Objects, JSON, regular expressions and garbage, for about three seconds.

/** @typedef {{name: string, children: Tree[]}} Tree */

/** @type {(depth: number) => Tree} */
function tree(depth) {
    return {name: `node ${depth}`, children: depth > 0 ? [tree(depth - 1), tree(depth - 1)] : []};
}

/** @type {(node: Tree) => number} */
function count(node) {
    return node.children.reduce((sum, child) => sum + count(child), 1);
}

let total = 0;
for (let round = 0; round < 1000; round++) {
    const text = JSON.stringify(tree(10));
    total += count(JSON.parse(text)) + (text.match(/\w+/g) ?? []).sort().length;
}
console.log(total);
