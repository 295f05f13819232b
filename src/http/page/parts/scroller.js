// The reader's position in a pane, as a bookmark: a row's id, and its distance from the top. The address keeps it.

import { all } from "../core/dom.js";
import { note, place } from "../core/state.js";

/** Browsers refuse to change the address many times a second. */
const NOTING_PAUSE = 150;

/** @param {string} id */
export const bookmark = (id, offset = 10) => `${id}_${Math.round(offset)}`;

/** @param {string} mark */
function parse(mark) {
  const [, id = "", offset] = /^([0-9a-v]{32})_(-?\d+)$/.exec(mark) ?? [];
  return { id, offset: Number(offset) };
}

/**
 * @typedef {object} Habits
 * @property {"at" | "in"} part The part of the address that has the bookmark.
 * @property {() => string} subject Changes when the pane shows something else.
 * @property {"top" | "end"} home Where the pane is when no row is marked.
 * @property {() => boolean} sticks Whether a reader who is there stays there as rows come.
 * @property {() => string} [start] The bookmark to use when the address has none.
 */

export class Scroller {
  #mark = "";
  /** The bookmark that the address had when we last read or wrote it. */
  #noted = "";
  #subject = "";
  /** The address names a position that the pane has yet to show. */
  #isDue = true;
  /** Where the pane was when `#mark` was taken. */
  #top = 0;
  #timer = 0;

  /** @param {HTMLElement} element @param {Habits} habits */
  constructor(element, habits) {
    this.element = element;
    this.habits = habits;
    element.addEventListener("scroll", () => this.#catchUp());
    addEventListener("leaving", () => this.#note());
  }

  get isDue() {
    this.#catchUp();
    return this.#isDue;
  }

  /** The id of the row that the reader is at, or is on the way to. Empty at home. */
  get anchor() {
    this.#catchUp();
    return this.#wanted.id;
  }

  get toEnd() {
    return this.element.scrollHeight - this.element.scrollTop - this.element.clientHeight;
  }

  /** Whether the last row of all is on the screen. */
  get isAtEnd() {
    return this.toEnd < 24 && !this.element.querySelector(".more.newer");
  }

  /** The bookmark of what is on the screen now. */
  get position() {
    const [id, offset] = this.visibleRows()[0] ?? [];
    return id ? bookmark(id, offset) : "";
  }

  /** @returns {[id: string, offset: number][]} */
  visibleRows() {
    const frame = this.element.getBoundingClientRect();
    return all(this.element, "[data-id]").flatMap((row) => {
      const { top, bottom } = row.getBoundingClientRect();
      return bottom > frame.top && top < frame.bottom ? [[row.dataset.id ?? "", top - frame.top]] : [];
    });
  }

  /**
   * Runs `change` without moving what the reader is looking at, or goes to where the address says.
   * @param {() => void} change
   * @param {boolean} isComplete Whether all that belongs around the anchor has been fetched.
   */
  draw(change, isComplete) {
    this.#catchUp();
    const rows = this.#isDue || !this.#mark ? [] : this.visibleRows();
    change();
    if (!this.element.offsetParent) return;
    const { id, offset } = this.#wanted;
    if (rows.length) {
      // The middle one, so that a row that has moved to another part of the list does not take the reader along.
      const shifts = rows.flatMap(([id, offset]) => this.#shift(id, offset) ?? []).sort((a, b) => a - b);
      this.#scrollBy(shifts[shifts.length >> 1] ?? 0);
    } else {
      const home = this.habits.home === "top" ? -this.element.scrollTop : this.toEnd;
      this.#scrollBy(this.#shift(id, offset) ?? (isComplete || !id ? home : 0));
    }
    this.#isDue &&= !isComplete && Math.abs(this.#shift(id, offset) ?? Infinity) > 1;
    if (!this.#isDue) this.#takeMark();
  }

  get #wanted() {
    return parse(this.#mark || (this.habits.start?.() ?? ""));
  }

  /** How far a row is below where it should be. @param {string} id @param {number} offset */
  #shift(id, offset) {
    const row = this.element.querySelector(`[data-id="${id}"]`);
    return row ? row.getBoundingClientRect().top - this.element.getBoundingClientRect().top - offset : undefined;
  }

  /** Even a scroll by nothing would stop one that is under way. @param {number} distance */
  #scrollBy(distance) {
    if (Math.abs(distance) >= 0.5) this.element.scrollTop += Math.round(distance);
  }

  /** Takes in what the reader has done since: gone elsewhere, or scrolled. */
  #catchUp() {
    const [subject, mark] = [this.habits.subject(), place()[this.habits.part]];
    if (subject !== this.#subject || mark !== this.#noted) {
      [this.#subject, this.#noted, this.#mark, this.#isDue] = [subject, mark, mark, true];
    }
    if (this.#isDue || !this.element.offsetParent) return;
    if (this.element.scrollTop !== this.#top || !(this.#mark || this.habits.sticks())) this.#takeMark();
  }

  #takeMark() {
    this.#top = this.element.scrollTop;
    const isHome = this.habits.home === "top" ? this.#top === 0 : this.isAtEnd;
    this.#mark = isHome && this.habits.sticks() ? "" : this.position;
    clearTimeout(this.#timer);
    if (this.#mark !== this.#noted) this.#timer = setTimeout(() => this.#note(), NOTING_PAUSE);
  }

  #note() {
    if (this.isDue || !this.element.offsetParent) return;
    this.#noted = this.#mark;
    note({ [this.habits.part]: this.#mark });
  }
}
