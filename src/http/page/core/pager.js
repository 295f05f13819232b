// The newest part of a listing, which can be kept fresh and extended into the past.

import { get } from "./api.js";

/** A bookmark is looked for this far down, since its row may have left the list. */
const FURTHEST = 5000;
const LARGEST_PAGE = 200;

/** @template {Message | Thread} T */
export class Pager {
  /** Newest first. @type {T[]} */
  items = [];
  /** @type {string | null} */
  next = null;
  isLoaded = false;
  /** Loads take turns, so that a slow one cannot undo a later one. @type {Promise<unknown>} */
  #turn = Promise.resolve();

  /** @param {string} path @param {QueryValues} values @param {number} size */
  constructor(path, values, size = 50) {
    this.path = path;
    this.values = values;
    this.size = size;
  }

  /** Fetches again all that is held and all that is newer, and goes on until it has the item with this id. */
  async refresh(id = "") {
    await this.#renew();
    if (!id) return;
    // A page beyond it too, to fill the screen below it.
    const isReached = () => this.items.slice(0, -this.size).some((item) => item.id === id);
    while (this.next && !isReached() && this.items.length < FURTHEST) await this.extend(LARGEST_PAGE);
  }

  #renew() {
    return this.#inTurn(async () => {
      const oldest = this.items.at(-1);
      const held = this.items.length;
      /** @type {T[]} */
      const items = [];
      let next = null;
      do {
        const page = await this.#fetch(next, Math.min(held + this.size, LARGEST_PAGE));
        items.push(...page.items);
        next = page.next;
      } while (next && oldest && items.length < held + this.size && !items.some((item) => item.id === oldest.id));
      const end = items.findIndex((item) => item.id === oldest?.id) + 1 || held;
      this.items = items.slice(0, Math.max(end, this.size));
      const last = this.items.at(-1);
      this.next = last && this.items.length < items.length ? ("last" in last ? last.last : last).id : next;
      this.isLoaded = true;
    });
  }

  /** Adds the next older page. */
  extend(limit = this.size) {
    const asked = this.next;
    return this.#inTurn(async () => {
      if (!this.next || this.next !== asked) return;
      const page = await this.#fetch(this.next, limit);
      this.items = [...this.items, ...page.items];
      this.next = page.next;
    });
  }

  /** @param {string | null} before @param {number} limit @returns {Promise<Page<T>>} */
  #fetch(before, limit) {
    return get(this.path, { format: "brief", ...this.values, limit, before: before ?? undefined });
  }

  /** @param {() => Promise<void>} load */
  #inTurn(load) {
    const loading = this.#turn.then(load);
    this.#turn = loading.catch(() => {});
    return loading;
  }
}

/** @type {Map<string, Pager<any>>} */
const pagers = new Map();

/** The pager in a slot, begun again if it is asked for something else. @param {string} slot @param {QueryValues} values */
export function pager(slot, values, path = "messages") {
  const old = pagers.get(slot);
  const current = old && JSON.stringify(old.values) === JSON.stringify(values) ? old : new Pager(path, values);
  pagers.set(slot, current);
  return current;
}
