// The exported page: one profile, with the state of its view in the address's fragment.
import { byId } from "./dom.js";
import { Profile } from "./profile.js";
import { setUpTheme } from "./theme.js";
import { Viewer } from "./viewer.js";

function showExport() {
    const profile = new Profile(JSON.parse(byId("data").textContent ?? ""));
    const readState = () => new URLSearchParams(location.hash.slice(1));
    const viewer = new Viewer(byId("viewer"), (changes, replace) => {
        const state = readState();
        for (const [name, value] of Object.entries(changes)) {
            if (value) state.set(name, value);
            else state.delete(name);
        }
        history[replace ? "replaceState" : "pushState"](null, "", `#${state}`);
        viewer.show(profile, state);
    });
    const { selection, base } = profile.data;
    const title = base && base.title !== selection.title ? `${base.title} → ${selection.title}` : selection.title;

    byId("title").textContent = title;
    document.title = `${title} – ${base ? "differential " : ""}flame graph`;
    addEventListener("popstate", () => viewer.show(profile, readState()));
    viewer.show(profile, readState());
}

setUpTheme(byId("theme"));
showExport();
