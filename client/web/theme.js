// Light or dark: the system's choice until the user makes one. Canvases redraw on the event "themechange".

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export function isDark() {
    return document.documentElement.dataset.theme === "dark";
}

/** @param {string} name of a custom property in theme.css */
export function themeValue(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * Reads a remembered value, after storing it if one is given. A browser may refuse to store anything.
 * @param {string} name
 * @param {string | null} [value]
 */
export function remember(name, value) {
    try {
        if (value) localStorage.setItem(`perfconv.${name}`, value);
        return localStorage.getItem(`perfconv.${name}`);
    } catch {
        return value ?? null;
    }
}

/** @param {HTMLElement} toggle */
export function setUpTheme(toggle) {
    /** @param {string} [chosen] */
    const apply = chosen => {
        const theme = remember("theme", chosen) ?? (systemIsDark.matches ? "dark" : "light");
        document.documentElement.dataset.theme = theme;
        toggle.textContent = isDark() ? "Light" : "Dark";
        toggle.title = `Switch to the ${isDark() ? "light" : "dark"} theme`;
        dispatchEvent(new Event("themechange"));
    };
    toggle.addEventListener("click", () => apply(isDark() ? "light" : "dark"));
    systemIsDark.addEventListener("change", () => apply());
    apply();
}
