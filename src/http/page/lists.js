// The views that are lists: threads, search results, and what is waiting.

import { Problem } from "./api.js";
import { byId, h, reconcile } from "./dom.js";
import { Pager } from "./pager.js";
import { stuck } from "./roster.js";
import { go, known, myCopy, place } from "./state.js";
import { age, emptiness, explain, older, route, tag, tags, who } from "./widgets.js";
import { flatten, gist, list, owing, parseSearch, visible } from "./words.js";

/** @type {Map<string, Pager<any>>} */
const pagers = new Map();
/** Why the search was refused. */
let searchFault = "";

/** The pager in a slot, begun again if it is asked for something else. @param {string} slot @param {QueryValues} values */
function pager(slot, values, path = "messages") {
  const old = pagers.get(slot);
  const current = old && JSON.stringify(old.values) === JSON.stringify(values) ? old : new Pager(path, values);
  pagers.set(slot, current);
  return current;
}

/** @type {() => Pager<Thread>} */
const threads = () => pager("threads", {}, "threads");
/** @type {() => Pager<Message>} */
const unanswered = () => pager("unanswered", { state: "open", with: place().agent });
/** @type {() => Pager<Message>} */
const asked = () => pager("asked", { state: "open", to: known.me.name });
/** @type {() => Pager<Message>} */
const unread = () => pager("unread", { state: "pending", to: known.me.name });

/** @returns {Pager<Message>} */
function found() {
  const { filters, words } = parseSearch(place().q);
  const agent = filters.from || filters.to ? "" : place().agent;
  return pager("found", { ...filters, q: words.join(" "), with: agent, format: words.length ? "full" : "brief" });
}

export const loadYours = () => Promise.all([asked().refresh(), unread().refresh()]);

/** @param {string} view */
export async function loadList(view) {
  if (view === "threads") await threads().refresh();
  if (view === "waiting") await unanswered().refresh();
  if (view !== "search") return;
  try {
    await found().refresh();
    searchFault = "";
  } catch (error) {
    if (!(error instanceof Problem && error.code === "invalid")) throw error;
    searchFault = explain(error);
  }
}

const news = () => unread().items.filter((message) => asked().items.every((it) => it.id !== message.id));

/** How many things wait on the reader, as text: empty for none. */
export function countYours() {
  const count = asked().items.length + news().length + stuck().length;
  return count ? `${count}${asked().next || unread().next ? "+" : ""}` : "";
}

/** @param {string} view @param {string} openThread */
export function drawList(view, openThread) {
  const element = byId("list");
  const subject = JSON.stringify([view, place().q, place().agent]);
  const source = view === "threads" ? threads() : view === "waiting" ? unanswered() : found();
  const fault = view === "search" && searchFault;
  // What is there stays until its successor has come, so that typing does not flicker.
  if (!fault && !source?.isLoaded && element.dataset.view === view) return;
  if (fault) reconcile(element, [emptiness(fault)]);
  else if (!source?.isLoaded) reconcile(element, []);
  else
    reconcile(
      element,
      view === "threads" ? threadParts(openThread) : view === "waiting" ? waitingParts() : foundParts(),
    );
  if (element.dataset.subject !== subject) element.scrollTop = 0;
  Object.assign(element.dataset, { subject, view });
}

/** @param {boolean} areShownElsewhere */
export function drawYours(areShownElsewhere) {
  const parts = areShownElsewhere ? [emptiness("Open a message to read its thread here.")] : yourParts();
  reconcile(byId("yours"), parts.length ? parts : [emptiness("Nothing is waiting for you.")]);
}

/** @param {string} title @param {Part[]} parts @returns {Part[]} */
const section = (title, parts) => (parts.length ? [{ key: title, build: () => h("h3", {}, title) }, ...parts] : []);

function yourParts() {
  const agents = stuck().map((agent) => ({ key: agent.name, stamp: agent, build: () => stuckRow(agent) }));
  return [
    ...section("Needs you at its terminal", agents),
    ...section("Waiting for your answer", [...asked().items.map((it) => row(it)), ...older(asked(), "older asked")]),
    ...section("Unread", [...news().map((it) => row(it)), ...older(unread(), "older unread")]),
  ];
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
  const { words } = parseSearch(place().q);
  const rows = found().items.map((message) => {
    if (!words.length) return row(message);
    const body = excerpt(message.body, words);
    return message.subject ? row(message, body, excerpt(message.subject, words)) : row(message, [], body);
  });
  return rows.length ? [...rows, ...older(found())] : [emptiness("No message holds all of those words.")];
}

/** @param {string} openThread */
function threadParts(openThread) {
  const rows = threads().items.map((thread) => ({
    key: thread.id,
    stamp: [thread, thread.id === openThread],
    build() {
      const { last, count } = thread;
      const first = thread.first ?? last;
      const detail = count > 1 ? [who(last.from), `: ${flatten(last.body) || gist(last)}`] : preview(first);
      const marks = [...tags(first), count > 1 && tag(`${count} messages`)];
      return button(last, thread.id === openThread, [route(first), ...marks], [gist(first)], detail);
    },
  }));
  return rows.length ? [...rows, ...older(threads())] : [emptiness("No mail yet.")];
}

/** @param {Message} message */
const preview = (message) => (message.subject ? [flatten(message.body)] : []);

/** @param {Message} message @param {(Node | string)[]} detail @param {(Node | string)[]} title @returns {Part} */
function row(message, detail = preview(message), title = [gist(message)]) {
  const isOpen = message.id === place().open;
  return {
    key: message.id,
    stamp: [message.recipients, message.retracted, isOpen, place().q, detail],
    build: () => button(message, isOpen, [route(message), ...tags(message)], title, detail),
  };
}

/**
 * @param {Message} message What it opens.
 * @param {boolean} isOpen
 * @param {import("./dom.js").Child[]} facts
 * @param {(Node | string)[]} title
 * @param {(Node | string)[]} detail
 */
function button(message, isOpen, facts, title, detail) {
  return h(
    "button",
    {
      class: `item row ${myCopy(message)?.status === "pending" ? "new" : ""}`,
      tabindex: -1,
      "aria-current": isOpen && "true",
      click: () => go({ open: message.id }),
    },
    h("span", { class: "facts" }, ...facts, age(message.sent_at)),
    h("span", { class: "title" }, ...title),
    detail.length > 0 && h("span", { class: "detail" }, ...detail),
  );
}

/** @param {Agent} agent */
function stuckRow({ name, state, last_seen }) {
  const why = state === "blocked" ? " is waiting for a permission" : " stopped on an API error";
  return h(
    "p",
    { class: "row" },
    h("span", { class: "facts" }, h("span", {}, who(name), why), last_seen && age(last_seen)),
  );
}

/** The text around the first of the words, with each of them marked. @param {string} body @param {string[]} words */
function excerpt(body, words) {
  const pattern = new RegExp(`(${words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|")})`, "i");
  const start = Math.max(0, body.search(pattern) - 40);
  const text = (start ? "…" : "") + visible(body.slice(start, start + 240).replace(/\s+/g, " "));
  return text.split(pattern).map((piece, at) => (at % 2 ? h("mark", {}, piece) : piece));
}
