// A log or a diff: a preview, and the whole of it in the viewer, where it can be searched.
//
// A terminal's colour and cursor codes are dropped. Any other character that would be invisible is written out.

import { h, setText } from "../core/dom.js";
import { literal } from "../core/search.js";
import { visible } from "../core/words.js";
import { addMarks, removeMarks } from "./marks.js";
import { openViewer } from "./viewer.js";
import { action } from "./widgets.js";

/** Of a longer text, the preview has so many characters of each end. */
const EACH_END = 10_000;
/** The browser lays out only the pieces of a whole text that are near the screen. Each is about this long. */
const PIECE = 20_000;
/** Finding stops after this many matches. */
const MOST_MATCHES = 10_000;

const ESCAPE = "\x1b";
/** These codes hold only numbers, so dropping them hides no words. */
const TERMINAL_CODES = new RegExp(String.raw`${ESCAPE}(?:\[[\d;:?]*[A-HJKSTfhlmsu]|\(B)`, "g");

/** The class of a diff's line, by its first character. @type {Record<string, string>} */
const DIFF_CLASSES = { "+": "added", "-": "removed", "@": "hunk" };

/** @param {string} raw @param {string} name */
export function textView(raw, name) {
  // A progress bar goes back to the start of its line with a lone carriage return.
  const text = raw.replace(TERMINAL_CODES, "").replace(/\r\n?/g, "\n");
  const isDiff = /^@@ -\d/m.test(text);

  const preview = h("pre", { tabindex: 0 }, lines(bothEnds(text), isDiff));
  const showWhole = action("Show all and search", () => openWhole(text, name, isDiff));
  return h("div", { class: "text-view" }, preview, showWhole);
}

/** @param {string} text */
function bothEnds(text) {
  const leftOut = text.length - 2 * EACH_END;
  if (leftOut <= 0) return text;
  return `${text.slice(0, EACH_END)}\n[… ${leftOut} more characters …]\n${text.slice(-EACH_END)}`;
}

/** @param {string} text @param {boolean} isDiff */
function lines(text, isDiff) {
  const shown = visible(text);
  if (!isDiff) return shown;

  const fragment = new DocumentFragment();
  for (const line of shown.split(/(?<=\n)/)) {
    fragment.append(h("span", { class: DIFF_CLASSES[line.charAt(0)] }, line));
  }
  return fragment;
}

/** Cuts a text at the ends of lines. Only a line that is itself very long is cut within. @param {string} text */
function cutIntoPieces(text) {
  const pieces = [];
  let start = 0;
  while (start < text.length) {
    const longest = text.slice(start, start + 2 * PIECE);
    const lineEnd = longest.indexOf("\n", PIECE);
    const piece = lineEnd < 0 ? longest : longest.slice(0, lineEnd + 1);
    pieces.push(piece);
    start += piece.length;
  }
  return pieces;
}

/** @param {string} text @param {string} name @param {boolean} isDiff */
export function openWhole(text, name, isDiff) {
  const pieces = [];
  for (const piece of cutIntoPieces(text)) {
    pieces.push(h("pre", { "--lines": piece.split("\n").length }, lines(piece, isDiff)));
  }
  const content = h("div", { class: "whole text-view", tabindex: 0 }, ...pieces);
  openViewer(name, content, new Finder(pieces).form);
}

/** The box that finds text, in any case, and steps through the matches. */
class Finder {
  #input = h("input", { type: "search", placeholder: "Find", "aria-label": "Find", input: () => this.#search() });
  #status = h("span", { role: "status" });
  /** @type {{piece: HTMLElement, span: Span}[]} */
  #matches = [];
  #current = 0;

  /** @param {HTMLElement[]} pieces */
  constructor(pieces) {
    this.pieces = pieces;

    const previous = h("button", { type: "button", class: "quiet", "aria-label": "Previous match" }, "↑");
    const next = h("button", { class: "quiet", "aria-label": "Next match" }, "↓");
    this.form = h("form", {}, this.#input, this.#status, previous, next);
    previous.onclick = () => this.#step(-1);
    this.form.onsubmit = (event) => {
      event.preventDefault();
      this.#step(1);
    };
  }

  #search() {
    this.#unmark();
    this.#matches = this.#input.value ? this.#findAll(this.#input.value) : [];
    this.#current = 0;
    this.#show();
  }

  /** @param {string} wanted */
  #findAll(wanted) {
    const pattern = new RegExp(literal(wanted), "gi");
    const matches = [];
    for (const piece of this.pieces) {
      for (const match of piece.textContent.matchAll(pattern)) {
        matches.push({ piece, span: { start: match.index, end: match.index + match[0].length } });
        if (matches.length === MOST_MATCHES) return matches;
      }
    }
    return matches;
  }

  /** @param {1 | -1} step */
  #step(step) {
    const total = this.#matches.length;
    if (!total) return;

    this.#unmark();
    this.#current = (this.#current + step + total) % total;
    this.#show();
  }

  #unmark() {
    const match = this.#matches[this.#current];
    if (match) removeMarks(match.piece);
  }

  #show() {
    const match = this.#matches[this.#current];
    if (!match) {
      setText(this.#status, this.#input.value ? "no match" : "");
      return;
    }

    const hasMore = this.#matches.length === MOST_MATCHES;
    setText(this.#status, `${this.#current + 1} of ${this.#matches.length}${hasMore ? "+" : ""}`);
    addMarks(match.piece, [match.span]);
    match.piece.querySelector("mark")?.scrollIntoView({ block: "center" });
  }
}
