// The newest part of a listing, which can be kept fresh and extended into the past.

import { get } from "./api.js";

/** A bookmark is looked for only this far down, since its row may have left the list. */
const FURTHEST = 5000;
const PAGE = 50;
const LARGEST_PAGE = 200;

/** @template {Message | Thread} T */
export class Pager {
  /** Newest first. @type {T[]} */
  items = [];
  /** The `before` that gets older items, if there are any. @type {string | null} */
  next = null;
  isLoaded = false;
  /** Loads take turns, so that a slow one cannot undo a later one. @type {Promise<unknown>} */
  #lastLoad = Promise.resolve();

  /** @param {string} path @param {QueryValues} values */
  constructor(path, values) {
    this.path = path;
    this.values = values;
  }

  /** Fetches again all that is held and all that is newer, and goes on until it has the item with this id. */
  async refresh(id = "") {
    await this.#inTurn(() => this.#renew());
    if (!id) return;

    while (this.next && !this.#hasPageBelow(id) && this.items.length < FURTHEST) {
      await this.extend(LARGEST_PAGE);
    }
  }

  /** Adds the next older page. */
  extend(limit = PAGE) {
    const before = this.next;
    return this.#inTurn(async () => {
      // Another load may have added that page while this one waited for its turn.
      if (!before || this.next !== before) return;

      const page = await this.#fetch(before, limit);
      this.items = [...this.items, ...page.items];
      this.next = page.next;
    });
  }

  /** Whether the item is held, with enough after it to fill the screen. @param {string} id */
  #hasPageBelow(id) {
    return this.items.slice(0, -PAGE).some((item) => item.id === id);
  }

  async #renew() {
    const oldestId = this.items.at(-1)?.id;
    const heldCount = this.items.length;
    const fetched = await this.#fetchDownTo(oldestId, heldCount + PAGE);

    const oldestIndex = fetched.items.findIndex((item) => item.id === oldestId);
    const keptCount = oldestIndex < 0 ? heldCount : oldestIndex + 1;
    this.items = fetched.items.slice(0, Math.max(keptCount, PAGE));

    const last = this.items.at(-1);
    const isCut = this.items.length < fetched.items.length;
    this.next = last && isCut ? cursorAfter(last) : fetched.next;
    this.isLoaded = true;
  }

  /**
   * The newest items, until the one with this id is among them or there are `most`.
   * @param {string | undefined} id
   * @param {number} most
   * @returns {Promise<Page<T>>}
   */
  async #fetchDownTo(id, most) {
    const limit = Math.min(most, LARGEST_PAGE);
    let page = await this.#fetch(undefined, limit);
    const items = [...page.items];

    while (id && page.next && items.length < most && !page.items.some((item) => item.id === id)) {
      page = await this.#fetch(page.next, limit);
      items.push(...page.items);
    }
    return { items, next: page.next };
  }

  /** @param {string | undefined} before @param {number} limit @returns {Promise<Page<T>>} */
  #fetch(before, limit) {
    return get(this.path, { format: "brief", ...this.values, limit, before });
  }

  /** @param {() => Promise<void>} load */
  #inTurn(load) {
    const loading = this.#lastLoad.then(load);
    // The caller hears of a failure. The next load starts all the same.
    this.#lastLoad = loading.catch(() => {});
    return loading;
  }
}

/** The `before` that continues a listing after this item. @param {Message | Thread} item */
function cursorAfter(item) {
  return "last" in item ? item.last.id : item.id;
}

/** @type {Map<string, Pager<any>>} */
const pagers = new Map();

/**
 * The pager in a slot, begun again if it is asked for something else.
 * @param {string} slot
 * @param {QueryValues} values
 */
export function pager(slot, values, path = "messages") {
  const old = pagers.get(slot);
  if (old && JSON.stringify(old.values) === JSON.stringify(values)) return old;

  const fresh = new Pager(path, values);
  pagers.set(slot, fresh);
  return fresh;
}
