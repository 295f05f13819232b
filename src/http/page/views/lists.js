// The views that are lists: the board, threads, search results, and what is waiting.

import { get, isProblem } from "../core/api.js";
import { boardParts, loadBoard } from "./board.js";
import { byId, h, reconcile } from "../core/dom.js";
import { pager } from "../core/pager.js";
import { preview, row, rowButton } from "../parts/rows.js";
import { Scroller } from "../parts/scroller.js";
import { parseSearch } from "../core/search.js";
import { known, mainSubject, mainView, opened, place } from "../core/state.js";
import { emptiness, explain, older, route, section, tag, tags, who } from "../parts/widgets.js";
import { flatten, gist, list, owing, visible } from "../core/words.js";
import { yourParts } from "./yours.js";

/** @import { Pager } from "../core/pager.js" */

const element = byId("list");
const scroller = new Scroller(element, { part: "at", subject: mainSubject, home: "top", sticks: () => true });

/** What was last fetched for, the message that the search names by its id, and why it was refused. */
let fetched = { subject: "", anchor: "", named: /** @type {Message | undefined} */ (undefined), fault: "" };

/** @type {() => Pager<Thread>} */
const threads = () => pager("threads", {}, "threads");
/** @type {() => Pager<Message>} */
const unanswered = () => pager("unanswered", { state: "open", with: place().agent });

/** @returns {Pager<Message>} */
function found() {
  const { filters, q } = parseSearch(place().q);
  const agent = filters.from || filters.to ? "" : place().agent;
  return pager("found", { ...filters, q, with: agent, format: q ? "full" : "brief" });
}

/** @param {string} id @returns {Promise<Message | undefined>} */
const fetchNamed = async (id) => (id ? get(`messages/${id}`, { format: "brief" }).catch(() => undefined) : undefined);

export async function loadList() {
  const [view, subject, { anchor, isDue }] = [mainView(), mainSubject(), scroller];
  const source = view === "threads" ? threads() : view === "waiting" ? unanswered() : found();
  const [named, fault] = await Promise.all([
    fetchNamed(parseSearch(place().q).id),
    (view === "board" ? loadBoard() : source.refresh(isDue ? anchor : "")).then(
      () => "",
      (error) => (isProblem(error, "invalid") ? explain(error) : Promise.reject(error)),
    ),
  ]);
  if (subject === mainSubject()) fetched = { subject, anchor, named, fault };
}

/** Nothing, while the list has yet to come. @param {string} view */
function partsOf(view) {
  if (view === "board") return boardParts(scroller.anchor);
  if (fetched.subject === mainSubject() && fetched.fault) return [emptiness(fetched.fault)];
  if (view === "threads") return threads().isLoaded ? threadParts() : undefined;
  if (view === "waiting") return unanswered().isLoaded ? waitingParts() : undefined;
  return fetched.subject === mainSubject() ? foundParts() : undefined;
}

export function drawList() {
  const view = mainView();
  const parts = partsOf(view);
  // What is there stays until its successor has come, so that typing does not flicker.
  if (!parts && element.dataset.view === view) return;
  const isComplete = !scroller.anchor || (fetched.subject === mainSubject() && fetched.anchor === scroller.anchor);
  scroller.draw(() => reconcile(element, parts ?? []), isComplete);
  element.dataset.view = view;
}

function waitingParts() {
  const theirs = unanswered().items.flatMap((message) => {
    const copies = owing(message).filter((copy) => !known.me.addresses.includes(copy.name));
    const debts = copies.map((copy) => `${copy.name} (${visible(copy.reason ?? copy.status)})`);
    return debts.length ? [{ ...row(message, [`Waits for ${list(debts)}`]), key: `theirs ${message.id}` }] : [];
  });
  const parts = [...yourParts(), ...section("Waiting for an agent's answer", [...theirs, ...older(unanswered())])];
  return parts.length ? parts : [emptiness("Nobody is waiting for anything.")];
}

function foundParts() {
  const [{ phrases }, { named }] = [parseSearch(place().q), fetched];
  const others = found().items.filter((message) => message.id !== named?.id);
  const rows = others.map((message) => {
    if (!phrases.length) return row(message);
    const body = excerpt(message.body, phrases);
    return message.subject ? row(message, body, excerpt(message.subject, phrases)) : row(message, [], body);
  });
  if (named) rows.unshift(row(named));
  return rows.length ? [...rows, ...older(found())] : [emptiness("No message fits all of that.")];
}

function threadParts() {
  const rows = threads().items.map((thread) => {
    const { id, last, count } = thread;
    const [first, isOpen] = [thread.first ?? last, id === opened()?.thread];
    const build = () => {
      const detail = count > 1 ? [who(last.from), `: ${flatten(last.body) || gist(last)}`] : preview(first);
      const facts = [route(first), ...tags(first), count > 1 && tag(`${count} messages`)];
      return rowButton(last, { id, isOpen, facts, title: [gist(first)], detail });
    };
    return { key: id, stamp: [thread, isOpen], build };
  });
  return rows.length ? [...rows, ...older(threads())] : [emptiness("No mail yet.")];
}

/** The text around the first of the phrases, with each of them marked. @param {string} body @param {string[]} phrases */
function excerpt(body, phrases) {
  const literal = (/** @type {string} */ text) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+");
  const pattern = new RegExp(`(${phrases.map(literal).join("|")})`, "i");
  const start = Math.max(0, body.search(pattern) - 40);
  const text = (start ? "…" : "") + visible(body.slice(start, start + 240).replace(/\s+/g, " "));
  return text.split(pattern).map((piece, at) => (at % 2 ? h("mark", {}, piece) : piece));
}
