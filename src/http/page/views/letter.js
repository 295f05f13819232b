// One message in its thread, whole.

import { post } from "../core/api.js";
import { all, h, reconcile } from "../core/dom.js";
import { findPhrases, searchTerms } from "../core/search.js";
import { known, myCopy, open, place, redraw } from "../core/state.js";
import { gist, visible } from "../core/words.js";
import { retract } from "../parts/actions.js";
import { attachment } from "../parts/attachment.js";
import { draftName, readDraft } from "../parts/drafts.js";
import { addMarks, removeMarks } from "../parts/marks.js";
import { receipts } from "../parts/receipts.js";
import { action, complain, route, tag, tags, when } from "../parts/widgets.js";
import { focusBody } from "./composer.js";
import { timelineAt } from "./timeline.js";

/** The header names this many recipients, until the reader asks for all. */
const NAMES_AT_FIRST = 3;

/** A line of Python's traceback, a frame of a stack, or the carets with which a compiler points at the line above. */
const TRACEBACK_LINE = /^Traceback \(most recent call last\)|^[ \t]+at \S.*:\d+|^[ \t|]*~*\^[~^]*(?: |$)/m;

// The one place where a string becomes markup. The server has made it harmless.
const markup = window.trustedTypes?.createPolicy("markdown", { createHTML: (html) => html });

/** The messages of which the reader has asked to see every recipient. @type {Set<string>} */
const unfolded = new Set();
/** Whether a message is in a fixed-width font, where the reader has chosen. @type {Map<string, boolean>} */
const chosenFonts = new Map();

/** @param {Message} message @param {() => string} position Where the reader is in the thread. @returns {Part} */
export function letter(message, position) {
  return {
    key: message.id,
    build: () => h("article", { class: "letter", "data-id": message.id }),
    update: (article) => fill(article, message, position),
  };
}

/** @param {HTMLElement} article @param {Message} message @param {() => string} position */
function fill(article, message, position) {
  const { id } = message;
  const status = myCopy(message)?.status;
  article.classList.toggle("new", status === "pending" || status === "delivered");
  article.classList.toggle("retracted", message.retracted);

  const folding = { isUnfolded: unfolded.has(id), unfold: () => unfold(message) };
  const stamp = [message.recipients, message.retracted, hasDraft(message), isFixedWidth(message), folding.isUnfolded];
  reconcile(article, [
    { key: "header", stamp, build: () => header(message) },
    // These two are built once, so that a receipt undoes nothing that the reader has selected, scrolled or unfolded.
    { key: "text", build: () => text(message), update: markSearch },
    { key: "enclosures", build: () => enclosures(message) },
    { key: "receipts", stamp, build: () => receipts(message, folding) },
    { key: "footer", stamp, build: () => footer(message, position) },
  ]);
  setFont(article, isFixedWidth(message));
}

/** @param {HTMLElement} article @param {boolean} isFixed */
function setFont(article, isFixed) {
  article.classList.toggle("fixed-width", isFixed);

  // Fixed-width lines do not wrap, so the keyboard must be able to scroll them.
  const body = article.querySelector(".body");
  if (isFixed) body?.setAttribute("tabindex", "0");
  else body?.removeAttribute("tabindex");
}

/** @param {Message} message */
function unfold(message) {
  unfolded.add(message.id);
  redraw();
}

/** The open message's draft is in the box already. @param {Message} message */
function hasDraft({ id }) {
  return id !== place().open && Boolean(readDraft(draftName({ open: id })));
}

/** A fenced block has its own font, so only a traceback that was pasted bare changes the default. @param {Message} message */
function isFixedWidth({ id, body }) {
  return chosenFonts.get(id) ?? (!body.includes("```") && TRACEBACK_LINE.test(body));
}

/** @param {Message} message */
function header(message) {
  return h(
    "header",
    { class: "facts" },
    wholeRoute(message),
    message.by === "person" && tag("person", "good"),
    message.remote && tag(`on ${visible(message.machine)}`),
    message.forwarded_from && tag(`written by ${message.forwarded_from}`),
    ...tags(message),
    h("span", { class: "corner" }, when(message.sent_at), message.body.trim().includes("\n") && fontButton(message)),
  );
}

/** Who wrote to whom, with a button for the names that are left out. @param {Message} message */
function wholeRoute(message) {
  const hiddenCount = message.to.length - NAMES_AT_FIRST;
  if (hiddenCount <= 0 || unfolded.has(message.id)) return route(message, Infinity);

  const element = route({ ...message, to: message.to.slice(0, NAMES_AT_FIRST) }, NAMES_AT_FIRST);
  const more = action(`and ${hiddenCount} more`, () => unfold(message));
  element.append(" ", more);
  return element;
}

/** @param {Message} message */
function fontButton(message) {
  const button = action("Aa", () => {
    chosenFonts.set(message.id, !isFixedWidth(message));
    redraw();
  });
  button.title = "Fixed-width font";
  button.ariaLabel = button.title;
  button.ariaPressed = String(isFixedWidth(message));
  return button;
}

/** The subject and the body. @param {Message} message */
function text({ subject, html = "" }) {
  return h("div", { class: "text" }, subject && h("h3", { dir: "auto" }, visible(subject)), body(html));
}

/** @param {string} html */
function body(html) {
  const element = h("div", { class: "body" });
  element.innerHTML = markup?.createHTML(html) ?? html;

  for (const link of element.querySelectorAll("a")) {
    link.target = "_blank";
    link.rel = "noopener noreferrer";
  }
  // So that the keyboard can scroll them.
  for (const wide of all(element, "pre, table")) {
    wide.tabIndex = 0;
  }
  return element;
}

/** Marks the words of the search, unless they are marked already. @param {HTMLElement} text */
function markSearch(text) {
  const terms = searchTerms();
  const words = terms?.q ?? "";
  if (words === (text.dataset.marked ?? "")) return;

  text.dataset.marked = words;
  for (const part of all(text, ":scope > *")) {
    removeMarks(part);
    addMarks(part, findPhrases(part.textContent, terms?.phrases ?? []));
  }
}

/** The data and the files. @param {Message} message */
function enclosures({ id, data_text, attachments }) {
  return h(
    "div",
    {},
    data_text && h("details", {}, h("summary", {}, "Data"), h("pre", { tabindex: 0 }, visible(data_text))),
    ...attachments.map((file, index) => attachment({ file, messageId: id, index })),
  );
}

/** @param {Message} message @param {() => string} position */
function footer(message, position) {
  const { id } = message;
  const mine = myCopy(message);
  const wantsAck = message.ack_required && mine?.open && mine.status !== "acked";
  const canRetract = message.from === known.me.name && !message.retracted;
  const replyLabel = hasDraft(message) ? "Go on with your draft" : "Reply";

  return h(
    "footer",
    {},
    message.by !== "system" && action(replyLabel, () => startReply(message, position())),
    wantsAck && action("Ack", () => post(`messages/${id}/ack`).catch(complain)),
    canRetract && action("Retract", () => retract(id, gist(message))),
    action("In the timeline", () => showInTimeline(message, position())),
  );
}

/** @param {Message} message @param {string} position */
function startReply(message, position) {
  open(message, { in: position }, true);
  focusBody();
}

/** @param {Message} message @param {string} position */
function showInTimeline(message, position) {
  const coversTimeline = matchMedia("(width < 760px)").matches;
  const thread = coversTimeline ? { open: "" } : { in: position };
  open(message, { ...timelineAt(message.id), agent: "", ...thread });
}
