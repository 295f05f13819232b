// The messages on both sides of the reader. It moves along with them, so mail of any age costs the same to read.

import { get, isProblem } from "../core/api.js";
import { h } from "../core/dom.js";
import { refetch } from "../core/state.js";

/** More is fetched when the reader is this many pixels from an edge. */
const MARGIN = 800;

export class Stretch {
  /** Oldest first. @type {Message[]} */
  messages = [];
  hasOlder = false;
  hasNewer = false;
  /** The anchor that it was fetched for, if it has been. @type {string | undefined} */
  #middle;
  #started = 0;
  #finished = 0;

  /** @param {import("./scroller.js").Scroller} scroller @param {string} path @param {QueryValues} values */
  constructor(scroller, path, values) {
    this.scroller = scroller;
    this.path = path;
    this.values = values;
  }

  get isLoaded() {
    return this.#middle !== undefined;
  }

  /** Whether fetching again would not help the reader to their position. */
  get isComplete() {
    const { anchor } = this.scroller;
    return this.#middle === anchor || (this.isLoaded && !this.hasNewer && (!anchor || this.holds(anchor)));
  }

  /** @param {string} id */
  holds(id) {
    return this.messages.some((message) => message.id === id);
  }

  async refresh() {
    const [turn, around] = [++this.#started, this.scroller.anchor];
    /** @type {Page<Message>} */
    const page = await get(this.path, { ...this.values, around }).catch((error) => {
      // The bookmark's message may have been purged.
      if (around && isProblem(error, "not_found")) return get(this.path, this.values);
      throw error;
    });
    if (turn < this.#finished) return;
    const { anchor } = this.scroller;
    const fits = anchor === around || (anchor ? page.items.some((it) => it.id === anchor) : !page.newer);
    if (!fits) return void refetch();
    [this.#finished, this.#middle, this.messages] = [turn, around, page.items.toReversed()];
    [this.hasOlder, this.hasNewer] = [Boolean(page.next), Boolean(page.newer)];
  }

  /** Call it when the reader has scrolled. */
  follow() {
    const { element, toEnd, anchor } = this.scroller;
    const isNearEdge = (this.hasOlder && element.scrollTop < MARGIN) || (this.hasNewer && toEnd < MARGIN);
    if (isNearEdge && anchor !== this.#middle) refetch();
  }

  /** The rows, between notes that say where there is more. @param {Part[]} rows @returns {Part[]} */
  framed(rows) {
    /** @type {(has: boolean, key: string) => Part[]} */
    const edge = (has, key) =>
      has ? [{ key, build: () => h("p", { class: `more ${key}` }, `Fetching ${key} mail…`) }] : [];
    return [...edge(this.hasOlder, "older"), ...rows, ...edge(this.hasNewer, "newer")];
  }
}
