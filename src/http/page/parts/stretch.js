// The messages on both sides of the reader. It moves along with them, so mail of any age costs the same to read.

import { get, isProblem } from "../core/api.js";
import { h } from "../core/dom.js";
import { refetch } from "../core/state.js";

/** @import { Scroller } from "./scroller.js" */

/** More is fetched when the reader is this many pixels from an edge. */
const MARGIN = 800;

export class Stretch {
  /** Oldest first. @type {Message[]} */
  messages = [];
  hasOlder = false;
  hasNewer = false;
  /** The anchor that it was last fetched around. Empty for the newest mail. @type {string | undefined} */
  #anchor;
  /** The message nearest to that anchor, which differs from it if the listing leaves the anchor out. */
  #nearest = "";
  /** Fetches are numbered, so that a slow one cannot undo a later one. */
  #lastStarted = 0;
  #lastFinished = 0;

  /** @param {Scroller} scroller @param {string} path @param {QueryValues} values */
  constructor(scroller, path, values) {
    this.scroller = scroller;
    this.path = path;
    this.values = values;
  }

  get isLoaded() {
    return this.#anchor !== undefined;
  }

  /** Whether fetching again would not help the reader to their position. */
  get isComplete() {
    const { anchor } = this.scroller;
    if (this.#anchor === anchor) return true;
    return this.isLoaded && !this.hasNewer && (!anchor || this.holds(anchor));
  }

  /** @param {string} id */
  holds(id) {
    return this.messages.some((message) => message.id === id);
  }

  /** The message to show for a bookmark, which may have been set in a wider listing. @param {string} id */
  nearestTo(id) {
    return id === this.#anchor && this.#nearest ? this.#nearest : id;
  }

  async refresh() {
    this.#lastStarted += 1;
    const turn = this.#lastStarted;
    const { anchor } = this.scroller;

    const page = await this.#fetchAround(anchor);
    if (turn < this.#lastFinished) return;
    if (this.scroller.anchor !== anchor && !covers(page, this.scroller.anchor)) {
      // The reader has gone far away meanwhile.
      refetch();
      return;
    }

    this.#lastFinished = turn;
    this.#anchor = anchor;
    this.#nearest = page.nearest ?? "";
    this.messages = page.items.toReversed();
    this.hasOlder = Boolean(page.next);
    this.hasNewer = Boolean(page.newer);
  }

  /** @param {string} anchor @returns {Promise<Page<Message>>} */
  async #fetchAround(anchor) {
    try {
      return await get(this.path, { ...this.values, around: anchor });
    } catch (error) {
      // The bookmark's message may have been purged.
      if (anchor && isProblem(error, "not_found")) return get(this.path, this.values);
      throw error;
    }
  }

  /** Asks for more if the reader has scrolled near an edge. */
  follow() {
    const { element, toEnd, anchor } = this.scroller;
    const needsOlder = this.hasOlder && element.scrollTop < MARGIN;
    const needsNewer = this.hasNewer && toEnd < MARGIN;
    if ((needsOlder || needsNewer) && anchor !== this.#anchor) refetch();
  }

  /** The rows, between notes that say where there is more. @param {Part[]} rows */
  framed(rows) {
    const parts = [...rows];
    if (this.hasOlder) parts.unshift(edgeNote("older"));
    if (this.hasNewer) parts.push(edgeNote("newer"));
    return parts;
  }
}

/** @param {Page<Message>} page @param {string} anchor Empty for the newest mail. */
function covers(page, anchor) {
  if (!anchor) return !page.newer;
  return page.items.some((message) => message.id === anchor);
}

/** @param {"older" | "newer"} side @returns {Part} */
function edgeNote(side) {
  return { key: side, build: () => h("p", { class: `more ${side}` }, `Fetching ${side} mail…`) };
}
