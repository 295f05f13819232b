// The views that are lists: the board, threads, search results, and what is waiting. They take turns in one pane.

import { isProblem } from "../core/api.js";
import { byId, reconcile } from "../core/dom.js";
import { pager } from "../core/pager.js";
import { known, mainSubject, mainView, opened, place } from "../core/state.js";
import { flatten, gist, list, owing, visible } from "../core/words.js";
import { preview, row, rowButton } from "../parts/rows.js";
import { Scroller } from "../parts/scroller.js";
import { emptiness, explain, older, route, section, tag, tags, who } from "../parts/widgets.js";
import { boardParts, loadBoard } from "./board.js";
import { loadResults, resultParts } from "./results.js";
import { yourParts } from "./yours.js";

/** @import { Pager } from "../core/pager.js" */

const element = byId("list");
const scroller = new Scroller(element, {
  part: "at",
  subject: mainSubject,
  home: "top",
  sticks: () => true,
  keepsOrder: false,
});

/** What was last fetched for, and why the server refused it, if it did. */
let fetched = { subject: "", anchor: "", refusal: "" };

/** @returns {Pager<Thread>} */
function threads() {
  return pager("threads", {}, "threads");
}

/** @returns {Pager<Message>} */
function unanswered() {
  return pager("unanswered", { state: "open", with: place().agent });
}

export async function loadList() {
  const subject = mainSubject();
  const { anchor } = scroller;

  let refusal = "";
  try {
    await loadView(scroller.isDue ? anchor : "");
  } catch (error) {
    if (!isProblem(error, "invalid")) throw error;
    refusal = explain(error);
  }

  if (subject === mainSubject()) fetched = { subject, anchor, refusal };
}

/** @param {string} anchor The row that the reader is on the way to. */
function loadView(anchor) {
  switch (mainView()) {
    case "board":
      return loadBoard();
    case "threads":
      return threads().refresh(anchor);
    case "waiting":
      return unanswered().refresh(anchor);
    default:
      return loadResults(anchor);
  }
}

/** Nothing, while the list has yet to come. @returns {Part[] | undefined} */
function viewParts() {
  const isFetched = fetched.subject === mainSubject();
  if (isFetched && fetched.refusal) return [emptiness(fetched.refusal)];

  switch (mainView()) {
    case "board":
      return boardParts(scroller.anchor);
    case "threads":
      return threads().isLoaded ? threadParts() : undefined;
    case "waiting":
      return unanswered().isLoaded ? waitingParts() : undefined;
    default:
      return isFetched ? resultParts() : undefined;
  }
}

export function drawList() {
  const view = mainView();
  const parts = viewParts();
  // What is there stays until its successor has come, so that typing does not flicker.
  if (!parts && element.dataset.view === view) return;

  const { anchor } = scroller;
  const isComplete = !anchor || (fetched.subject === mainSubject() && fetched.anchor === anchor);
  scroller.draw(() => reconcile(element, parts ?? []), isComplete);
  element.dataset.view = view;
}

function waitingParts() {
  const theirs = [];
  for (const message of unanswered().items) {
    const copies = owing(message).filter((copy) => !known.me.addresses.includes(copy.name));
    if (copies.length) theirs.push(waitingRow(message, copies));
  }

  const parts = [...yourParts(), ...section("Waiting for an agent's answer", [...theirs, ...older(unanswered())])];
  return parts.length ? parts : [emptiness("Nobody is waiting for anything.")];
}

/** @param {Message} message @param {Recipient[]} copies Those of the agents who owe an answer. @returns {Part} */
function waitingRow(message, copies) {
  const debts = copies.map((copy) => `${copy.name} (${visible(copy.reason ?? copy.status)})`);
  // The same message may also be listed as waiting for the reader.
  return { ...row(message, [`Waits for ${list(debts)}`]), key: `theirs ${message.id}` };
}

function threadParts() {
  /** @type {Part[]} */
  const rows = [];
  for (const thread of threads().items) {
    const isOpen = thread.id === opened()?.thread;
    rows.push({ key: thread.id, stamp: [thread, isOpen], build: () => threadRow(thread, isOpen) });
  }
  return rows.length ? [...rows, ...older(threads())] : [emptiness("No mail yet.")];
}

/** @param {Thread} thread @param {boolean} isOpen */
function threadRow(thread, isOpen) {
  const { id, last, count } = thread;
  const first = thread.first ?? last;
  const hasReplies = count > 1;

  const facts = [route(first), ...tags(first), hasReplies && tag(`${count} messages`)];
  const detail = hasReplies ? [who(last.from), `: ${flatten(last.body) || gist(last)}`] : preview(first);
  return rowButton(last, { id, isOpen, facts, title: [gist(first)], detail });
}
