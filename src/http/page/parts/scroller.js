// Keeps the reader's position in a pane.
//
// A position is a bookmark: a row's id, and how far that row is below the pane's top. The address has it, so Back and a
// reload work. The scroller is in one of three phases:
//
// - `due`: the address names a position that the pane has yet to show, because the rows are still being fetched.
// - `placed`: the pane is there, but rows in it are `aria-busy` and will grow. It goes there again as each one does.
// - `settled`: whatever changes size, the rows that the reader is looking at stay where they are on the screen.
//
// The browser's own scroll anchoring is off, since it cannot follow a row that is built anew.

import { all } from "../core/dom.js";
import { note, place } from "../core/state.js";

/** Browsers refuse to change the address many times a second. */
const NOTING_PAUSE = 150;
/** A reader who is within this many pixels of the end is at the end. */
const NEAR_END = 24;

/**
 * @typedef {object} Habits
 * @property {"at" | "in"} part The part of the address that has the bookmark.
 * @property {() => string} subject Changes when the pane shows something else.
 * @property {"top" | "end"} home Where the pane is when no row is marked.
 * @property {() => boolean} sticks Whether a reader who is at home stays there as rows come.
 * @property {boolean} keepsOrder Whether rows never change places, so that the reader can be tied to one of them.
 * @property {() => string} [start] The bookmark to use when the address has none.
 * @property {(id: string) => string} [rowFor] The row that stands in for one that the pane does not list.
 * @property {() => void} [onMove] Runs after anything that may have changed what is on the screen.
 */

/**
 * @typedef {object} RowBox
 * @property {string} id
 * @property {number} offset How far the row is below the top of the pane.
 * @property {number} height
 */

/** @param {string} id */
export function bookmark(id, offset = 10) {
  return `${id}_${Math.round(offset)}`;
}

/** The id is empty if the text names no row. @param {string} text */
function parseBookmark(text) {
  const parts = /^(?<id>[0-9a-v]{32})_(?<offset>-?\d+)$/.exec(text)?.groups;
  return { id: parts?.id ?? "", offset: Number(parts?.offset ?? 0) };
}

export class Scroller {
  /** @type {"due" | "placed" | "settled"} */
  #phase = "due";
  #mark = "";
  /** The bookmark that the address had when we last read or wrote it. */
  #noted = "";
  #subject = "";
  /** The row that the reader went to or clicked in. Until they scroll, it is the one that stays in place. */
  #pinned = "";
  /** Until the reader scrolls, the address keeps the bookmark that it gave, even if the pane cannot show it exactly. */
  #keepsMark = false;
  /** The pane as it was after the last change. */
  #last = { scrollTop: 0, range: 0, width: 0, rows: /** @type {RowBox[]} */ ([]) };
  #notingTimer = 0;

  /** @param {HTMLElement} element @param {Habits} habits */
  constructor(element, habits) {
    this.element = element;
    this.habits = habits;

    const onChange = () => {
      this.#keepPlace();
      habits.onMove?.();
    };
    element.addEventListener("scroll", onChange);
    new ResizeObserver(onChange).observe(element);
    new MutationObserver(onChange).observe(element, {
      subtree: true,
      childList: true,
      attributeFilter: ["aria-busy", "class", "open"],
    });

    element.addEventListener("click", (event) => this.#pinClickedRow(event), { capture: true });
    addEventListener("leaving", () => this.#noteInAddress());
  }

  /** Whether the pane has yet to show the position that the address names. */
  get isDue() {
    this.#readAddress();
    return this.#phase === "due";
  }

  /** Whether what is on the screen is what the reader came for, and will stay there. */
  get isSettled() {
    this.#readAddress();
    return this.#phase === "settled";
  }

  /** The id of the row that the reader is at, or is on the way to. Empty at home. */
  get anchor() {
    this.#keepPlace();
    return this.#wanted().id;
  }

  /** How many pixels are below the screen. */
  get toEnd() {
    return this.#range() - this.element.scrollTop;
  }

  /** Whether the last row of all is on the screen. */
  get isAtEnd() {
    return this.toEnd < NEAR_END && !this.element.querySelector(".more.newer");
  }

  /** The bookmark of what is on the screen now. */
  get position() {
    const first = this.visibleRows()[0];
    return first ? bookmark(first.id, first.offset) : "";
  }

  /** The rows of which any part is in the pane, from the top. */
  visibleRows() {
    const height = this.element.clientHeight;
    const boxes = all(this.element, "[data-id]").map((row) => this.#measure(row));
    return boxes.filter((box) => box.offset + box.height > 0 && box.offset < height);
  }

  /**
   * Runs `change` without moving what the reader is looking at, or goes to where the address says.
   * @param {() => void} change
   * @param {boolean} isComplete Whether all that belongs around the anchor has been fetched.
   */
  draw(change, isComplete) {
    this.#keepPlace();
    const hadFocus = this.element.contains(document.activeElement);
    change();

    // A row that has the focus is dropped once it is far from the screen. The keys must go on scrolling.
    if (hadFocus && document.activeElement === document.body && this.element.hasAttribute("tabindex")) {
      this.element.focus({ preventScroll: true });
    }

    if (this.#phase === "due") this.#arrive(isComplete);
    else this.#undoMovement(0);
  }

  /** Starts over if the reader has gone elsewhere. */
  #readAddress() {
    const subject = this.habits.subject();
    const mark = place()[this.habits.part];
    if (subject === this.#subject && mark === this.#noted) return;

    this.#subject = subject;
    this.#noted = mark;
    this.#mark = mark;
    this.#phase = "due";
  }

  /** How far the pane can be scrolled. */
  #range() {
    return this.element.scrollHeight - this.element.clientHeight;
  }

  #hasNewWidth() {
    return this.element.clientWidth !== this.#last.width;
  }

  #wanted() {
    return parseBookmark(this.#mark || (this.habits.start?.() ?? ""));
  }

  /** The row that the bookmark leads to, if the pane has it. */
  #wantedRow() {
    const { id } = this.#wanted();
    return this.#find(this.habits.rowFor?.(id) ?? id);
  }

  /** Goes as near to the bookmark as the rows allow. @param {boolean} isComplete */
  #arrive(isComplete) {
    if (!this.element.offsetParent) return;

    const wanted = this.#wanted();
    if (wanted.id && !this.#wantedRow() && !isComplete) return;
    this.#goToMark();

    const row = this.#wantedRow();
    const isThere = row !== undefined && Math.abs(row.offset - wanted.offset) <= 1;
    if (!isThere && !isComplete) return;

    this.#pinned = row && this.habits.keepsOrder ? row.id : "";
    this.#keepsMark = this.#pinned !== "";
    this.#phase = "placed";
    this.#remember();
  }

  #goToMark() {
    const row = this.#wantedRow();
    if (row) this.#scrollBy(row.offset - this.#wanted().offset);
    else this.#goHome();
  }

  #goHome() {
    this.#scrollBy(this.habits.home === "top" ? -this.element.scrollTop : this.toEnd);
  }

  /** Takes in any scrolling by the reader, and undoes any movement that a change of sizes has caused. */
  #keepPlace() {
    this.#readAddress();
    if (this.#phase === "due") return;
    if (!this.element.offsetParent) {
      // A hidden pane has no position.
      this.#phase = "due";
      return;
    }

    this.#undoMovement(this.#scrolledByReader());
  }

  /** @param {number} scrolled How far the reader has scrolled since the last change, which is not undone. */
  #undoMovement(scrolled) {
    if (scrolled) {
      this.#phase = "settled";
      this.#keepsMark = false;
    }

    if (this.#hasNewWidth()) this.#pinRowBeingRead();

    const staysHome = !scrolled && !this.#mark && this.habits.sticks();
    if (this.#phase === "placed") {
      this.#goToMark();
    } else if (!staysHome) {
      this.#scrollBy(this.#drift() + scrolled);
    } else if (this.#range() !== this.#last.range) {
      // Only then, because a reader who has just begun to scroll away still counts as at home.
      this.#goHome();
    }

    if (scrolled) this.#pinned = "";
    this.#remember();
  }

  /** When the content shrinks, the browser pulls the pane back to the new end. That is not the reader's doing. */
  #scrolledByReader() {
    // On the way to a new width, the browser may pull the pane back to an end that it no longer has.
    if (this.#hasNewWidth()) return 0;

    const distance = this.element.scrollTop - this.#last.scrollTop;
    const wasPulledBack = distance < 0 && this.toEnd < 1;
    return wasPulledBack ? 0 : distance;
  }

  /** How far down the screen the reader's rows have moved since the last change, for whatever reason. */
  #drift() {
    const pinned = this.#last.rows.filter((row) => row.id === this.#pinned && this.#find(row.id));
    const drifts = [];
    for (const before of pinned.length ? pinned : this.#last.rows) {
      const now = this.#find(before.id);
      if (now) drifts.push(now.offset - this.#offsetToKeep(before, now));
    }
    if (!drifts.length) return this.#last.scrollTop - this.element.scrollTop;

    // The median, so that a row that has moved to another part of the list does not take the reader along.
    drifts.sort((a, b) => a - b);
    return drifts[Math.floor(drifts.length / 2)] ?? 0;
  }

  /** A new width wraps the text anew, so a reader within a row stays as far through it. @param {RowBox} before @param {RowBox} now */
  #offsetToKeep(before, now) {
    const isRewrapped = before.offset < 0 && this.#hasNewWidth();
    return isRewrapped ? (before.offset * now.height) / before.height : before.offset;
  }

  #remember() {
    const { element } = this;
    this.#last = {
      scrollTop: element.scrollTop,
      range: this.#range(),
      width: element.clientWidth,
      rows: this.visibleRows(),
    };

    if (this.#phase === "placed" && element.querySelector("[aria-busy]")) return;
    this.#phase = "settled";
    if (this.#keepsMark) return;

    const isHome = this.habits.home === "top" ? element.scrollTop === 0 : this.isAtEnd;
    const mark = isHome && this.habits.sticks() ? "" : this.position;
    if (mark === this.#mark) return;

    this.#mark = mark;
    clearTimeout(this.#notingTimer);
    this.#notingTimer = setTimeout(() => this.#noteInAddress(), NOTING_PAUSE);
  }

  /** What the reader unfolds grows downward, and so stays under the pointer. @param {Event} event */
  #pinClickedRow({ target }) {
    if (!this.habits.keepsOrder || !(target instanceof Element)) return;

    this.#keepPlace();
    this.#pinned = target.closest("[data-id]")?.getAttribute("data-id") ?? this.#pinned;
  }

  /** A new width moves every row by another distance, so one of them has to be chosen. */
  #pinRowBeingRead() {
    const { rows } = this.#last;
    if (!this.habits.keepsOrder || rows.some((row) => row.id === this.#pinned)) return;

    const eyeLevel = this.element.clientHeight / 6;
    this.#pinned = rows.find((row) => row.offset + row.height > eyeLevel)?.id ?? "";
  }

  #noteInAddress() {
    this.#keepPlace();
    if (this.#phase === "due") return;

    this.#noted = this.#mark;
    note({ [this.habits.part]: this.#mark });
  }

  /** @param {string} id */
  #find(id) {
    const row = this.element.querySelector(`[data-id="${id}"]`);
    return row instanceof HTMLElement ? this.#measure(row) : undefined;
  }

  /** @param {HTMLElement} row @returns {RowBox} */
  #measure(row) {
    const { top, height } = row.getBoundingClientRect();
    return { id: row.dataset.id ?? "", offset: top - this.element.getBoundingClientRect().top, height };
  }

  /** Even a scroll by nothing would stop one that is under way. @param {number} distance */
  #scrollBy(distance) {
    if (Math.abs(distance) >= 0.5) this.element.scrollTop += Math.round(distance);
  }
}
