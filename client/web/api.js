// Queries to the daemon, through the relay of `perfconvctl ui`.
import { remember } from "./theme.js";
import { inLocalZone } from "./units.js";

/** @typedef {{body: Blob, notes: string[]}} Reply */

const SIZE_DIGITS = 10;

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
 * Whatever is in the body, the relay puts the notes after it, and then their size.
 * @param {Blob} whole
 * @returns {Promise<Reply>}
 */
async function splitNotes(whole) {
    const end = whole.size - SIZE_DIGITS, start = end - Number(await whole.slice(end).text());
    const notes = JSON.parse(await whole.slice(start, end).text());
    return { body: whole.slice(0, start, whole.type), notes: notes.map(inLocalZone) };
}

/**
 * @param {string} route
 * @param {URLSearchParams} params
 * @param {RequestInit} settings
 * @throws {QueryError} unless it was aborted
 */
export async function query(route, params, settings = {}) {
    let response, whole;
    try {
        response = await fetch(`page/v1/${route}?${params}`,
            { ...settings, headers: { Authorization: `Bearer ${token}` } });
        whole = await response.blob();
    } catch {
        settings.signal?.throwIfAborted();
        throw new QueryError(0, response ? "The reply broke off before its end; the log of perfconvd may say why."
            : "Nothing answers at this address. Is perfconvctl ui still running?");
    }
    if (!response.ok) throw new QueryError(response.status, inLocalZone(JSON.parse(await whole.text()).error));
    return splitNotes(whole);
}

/**
 * @param {string} route
 * @param {URLSearchParams} params
 * @param {AbortSignal} [signal]
 * @returns {Promise<any>} with the reply's notes as its key notes
 */
export async function queryJson(route, params, signal) {
    const { body, notes } = await query(route, params, { signal }), text = await body.text();
    signal?.throwIfAborted();
    return Object.assign(JSON.parse(text), { notes });
}

/**
 * The notes that say more than which samples were read.
 * @param {string[]} notes
 */
export function warningsOf(notes) {
    return notes.filter(note => !/: \d+ samples?(?: from \d| over \d|$)/.test(note));
}

/**
 * Whether an error says that no samples match.
 * @param {unknown} error
 */
export function isNothing(error) {
    return error instanceof QueryError && error.status === 404;
}

/**
 * Waits for an answer, or for why there is none. Throws if the state has changed meanwhile.
 * @template T
 * @param {Promise<T>} answer
 * @param {AbortSignal} signal
 */
export async function settle(answer, signal) {
    const outcome = await answer.catch(error => {
        if (error instanceof QueryError) return error;
        throw error;
    });
    signal.throwIfAborted();
    return outcome;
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
        if (isNothing(error)) return [];
        throw error;
    }
}

/** @type {Slot<any>[]} */
const allSlots = [];

export function forgetAnswers() {
    for (const slot of allSlots) slot.clear();
}

/**
 * Holds the answer to one question. Another question aborts the last, which cancels its query.
 * @template T
 */
export class Slot {
    /** @type {{question: string, answer: Promise<T>} | null} */
    #held = null;
    #controller = new AbortController();

    constructor() {
        allSlots.push(this);
    }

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

    /** @param {string} question */
    has(question) {
        return this.#held?.question === question;
    }

    clear() {
        this.#controller.abort();
        this.#controller = new AbortController();
        this.#held = null;
    }
}
