// Decides when the person has seen a letter in the open thread, and marks it read.
//
// A letter is seen once both the start and the end of its text have stayed on the screen for a moment. They need not be
// there together, since a letter may be taller than the pane. In doubt, it stays unread. Only a person's own mail is
// ever marked: an agent's is left for the agent.

import { isProblem, post } from "../core/api.js";
import { all } from "../core/dom.js";
import { known } from "../core/state.js";
import { complain } from "./widgets.js";

/** What flies past while the pane scrolls is on the screen for fewer milliseconds than this. */
const GLANCE = 300;
/** So many pixels at each end of a letter's text must be in the pane. It is about one line. */
const LINE = 20;

/**
 * One end of an unread letter.
 * @typedef {object} Edge
 * @property {string} id The letter's.
 * @property {"start" | "end"} end
 * @property {"above" | "in view" | "below"} side Where it is, from the pane.
 */

export class Reading {
  /** When each edge that is on the screen came there. @type {Map<string, number>} */
  #inViewSince = new Map();
  /** The edges that have been seen. @type {Set<string>} */
  #seen = new Set();
  /** The letters that the server has been told of. @type {Set<string>} */
  #marked = new Set();
  #timer = 0;

  /** @param {HTMLElement} pane @param {() => boolean} isSteady Whether the pane shows what the reader came for. */
  constructor(pane, isSteady) {
    this.pane = pane;
    this.isSteady = isSteady;
    document.addEventListener("visibilitychange", () => this.look());
    // A dialog's `close` does not bubble.
    document.addEventListener("close", () => this.look(), { capture: true });
  }

  /** The edges that the reader has yet to see, from the top. */
  unseenEdges() {
    return this.#edges().filter((edge) => !this.#seen.has(keyOf(edge)));
  }

  /** Call it whenever what is on the screen may have changed. */
  look() {
    const now = performance.now();
    const earlier = this.#inViewSince;
    this.#inViewSince = new Map();

    const inView = this.#canBeSeen() ? this.unseenEdges().filter((edge) => edge.side === "in view") : [];
    for (const key of inView.map(keyOf)) {
      const since = earlier.get(key) ?? now;
      if (now - since >= GLANCE) this.#seen.add(key);
      else this.#inViewSince.set(key, since);
    }

    clearTimeout(this.#timer);
    if (this.#inViewSince.size) this.#timer = setTimeout(() => this.look(), GLANCE / 2);

    for (const { id } of this.#edges()) {
      if (this.#hasSeenAll(id) && !this.#marked.has(id)) this.#markRead(id);
    }
  }

  #canBeSeen() {
    const isCovered = document.hidden || document.querySelector("dialog[open]") !== null;
    return !isCovered && this.pane.checkVisibility() && this.isSteady();
  }

  /** @param {string} id */
  #hasSeenAll(id) {
    return this.#seen.has(keyOf({ id, end: "start" })) && this.#seen.has(keyOf({ id, end: "end" }));
  }

  /** @returns {Edge[]} */
  #edges() {
    if (!known.me.addresses.includes("human")) return [];

    /** @type {Edge[]} */
    const edges = [];
    for (const letter of all(this.pane, ".letter.new")) {
      const id = letter.dataset.id ?? "";
      const text = (letter.querySelector(".text") ?? letter).getBoundingClientRect();
      edges.push({ id, end: "start", side: this.#sideOfLine(text.top) });
      edges.push({ id, end: "end", side: this.#sideOfLine(text.bottom - LINE) });
    }
    return edges;
  }

  /** @param {number} top @returns {Edge["side"]} */
  #sideOfLine(top) {
    const frame = this.pane.getBoundingClientRect();
    if (top < frame.top) return "above";
    return top + LINE > frame.bottom ? "below" : "in view";
  }

  /** @param {string} id */
  async #markRead(id) {
    this.#marked.add(id);
    try {
      await post(`messages/${id}/read`);
    } catch (error) {
      // The next look tries again. The page already says that the server is away.
      if (isProblem(error, "unreachable")) this.#marked.delete(id);
      else complain(error);
    }
  }
}

/** @param {Pick<Edge, "id" | "end">} edge */
function keyOf({ id, end }) {
  return `${id} ${end}`;
}
