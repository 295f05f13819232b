// The newest part of a listing, which can be kept fresh and extended into the past.

import { get } from "./api.js";

/** More rows than this would make the page slow, however long it stays open. */
const MOST = 1000;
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

  get isFull() {
    return this.items.length >= MOST;
  }

  /** Fetches again all that is held and all that is newer, or with `trim` only the newest page. */
  refresh(trim = false) {
    return this.#inTurn(async () => {
      const oldest = trim ? undefined : this.items.at(-1);
      const held = oldest ? this.items.length : 0;
      /** @type {T[]} */
      const items = [];
      let next = null;
      do {
        const page = await this.#fetch(next, Math.min(held + this.size, LARGEST_PAGE));
        items.push(...page.items);
        next = page.next;
      } while (next && oldest && items.length < held + this.size && !items.some((item) => item.id === oldest.id));
      const end = items.findIndex((item) => item.id === oldest?.id) + 1 || held;
      this.items = items.slice(0, Math.min(Math.max(end, this.size), MOST));
      const last = this.items.at(-1);
      this.next = last && this.items.length < items.length ? ("last" in last ? last.last : last).id : next;
      this.isLoaded = true;
    });
  }

  /** Adds the next older page. */
  extend() {
    const asked = this.next;
    return this.#inTurn(async () => {
      if (!this.next || this.next !== asked || this.isFull) return;
      const page = await this.#fetch(this.next, this.size);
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
