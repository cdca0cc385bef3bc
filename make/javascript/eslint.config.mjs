import js from "@eslint/js";

export default [js.configs.recommended, {
    rules: {
        "no-undef": "off", // tsc knows the globals of browsers and of Node
        "eqeqeq": "error",
        "prefer-const": ["error", { destructuring: "all" }],
        "max-len": ["error", 120],
        "no-restricted-properties": ["error", ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map(property =>
            ({ property, message: "Names are hostile: build elements with client/web/dom.js." }))],
    },
}];
