// Queries to the daemon, through the relay of `perfconvctl ui`.
import { remember } from "./theme.js";

// Storage belongs to this port alone, so a copied address works in another tab without holding the token.
const token = remember("token", new URLSearchParams(location.hash.slice(1)).get("token"));
history.replaceState(null, "", location.pathname + location.search);
addEventListener("hashchange", () => location.reload());

export class QueryError extends Error {
    /**
     * @param {number} status 0 if there was no whole reply
     * @param {string} message
     */
    constructor(status, message) {
        super(message.charAt(0).toUpperCase() + message.slice(1) + (/[.?]$/.test(message) ? "" : "."));
        this.status = status;
    }
}

/**
 * @param {string} route
 * @param {URLSearchParams} params
 * @param {RequestInit} settings
 * @throws {QueryError} unless it was aborted
 */
export async function queryBlob(route, params, settings = {}) {
    let response, body;
    try {
        response = await fetch(`v1/${route}?${params}`, { ...settings, headers: { Authorization: `Bearer ${token}` } });
        body = await response.blob();
    } catch {
        settings.signal?.throwIfAborted();
        throw new QueryError(0, response ? "The reply broke off before its end; the log of perfconvd may say why."
            : "Nothing answers at this address. Is perfconvctl ui still running?");
    }
    if (!response.ok) throw new QueryError(response.status, JSON.parse(await body.text()).error);
    return body;
}

/**
 * @param {string} route
 * @param {URLSearchParams} params
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>}
 */
export async function queryJson(route, params, signal) {
    const text = await (await queryBlob(route, params, { signal })).text();
    signal?.throwIfAborted();
    return JSON.parse(text);
}

/**
 * @param {string} what
 * @param {URLSearchParams} selection
 * @param {AbortSignal} [signal]
 * @returns {Promise<any[]>} empty if nothing matches
 */
export async function queryList(what, selection, signal) {
    try {
        return await queryJson("list", new URLSearchParams([["what", what], ...selection]), signal);
    } catch (error) {
        if (error instanceof QueryError && error.status === 404) return [];
        throw error;
    }
}

/**
 * Holds the answer to one question. Another question aborts the last, which cancels its query.
 * @template T
 */
export class Slot {
    /** @type {{question: string, answer: Promise<T>} | null} */
    #held = null;
    #controller = new AbortController();

    /**
     * @param {string} question
     * @param {(signal: AbortSignal) => Promise<T>} ask
     */
    get(question, ask) {
        if (this.#held?.question === question) return this.#held.answer;
        this.clear();
        this.#held = { question, answer: ask(this.#controller.signal) };
        return this.#held.answer;
    }

    clear() {
        this.#controller.abort();
        this.#controller = new AbortController();
        this.#held = null;
    }
}
