// What waits on the reader: agents at their terminals, questions, and unread mail.

import { byId, h, reconcile } from "../core/dom.js";
import { pager } from "../core/pager.js";
import { row } from "../parts/rows.js";
import { known } from "../core/state.js";
import { age, emptiness, older, section, who } from "../parts/widgets.js";
import { gist } from "../core/words.js";

/** @type {() => import("../core/pager.js").Pager<Message>} */
const asked = () => pager("asked", { state: "open", to: known.me.name });
/** @type {() => import("../core/pager.js").Pager<Message>} */
const unread = () => pager("unread", { state: "pending", to: known.me.name });

export const loadYours = () => Promise.all([asked().refresh(), unread().refresh()]);

const news = () => unread().items.filter((message) => asked().items.every((it) => it.id !== message.id));

/** The agents that cannot go on until their user does something. */
const stuck = () => known.agents.filter((agent) => ["blocked", "failed"].includes(agent.state));

/** @param {Agent} agent */
const plight = ({ state }) => (state === "blocked" ? " is waiting for a permission" : " stopped on an API error");

/** @returns {Need[]} */
export function needs() {
  /** @type {(verb: string) => (message: Message) => Need} */
  const of = (verb) => (it) => ({ key: it.id, title: `${it.from} ${verb}`, body: gist(it), open: it.id });
  const agents = stuck().map((it) => ({ key: it.name + it.state, title: it.name + plight(it), body: "", open: "" }));
  return [...agents, ...asked().items.map(of("asks")), ...news().map(of("writes"))];
}

/** How many things wait on the reader, as text: empty for none. */
export function countYours() {
  const count = needs().length;
  return count ? `${count}${asked().next || unread().next ? "+" : ""}` : "";
}

/** @param {boolean} areShownElsewhere */
export function drawYours(areShownElsewhere) {
  const parts = areShownElsewhere ? [emptiness("Open a message to read its thread here.")] : yourParts();
  reconcile(byId("yours"), parts.length ? parts : [emptiness("Nothing is waiting for you.")]);
}

export function yourParts() {
  const agents = stuck().map((agent) => ({ key: agent.name, stamp: agent, build: () => stuckRow(agent) }));
  return [
    ...section("Needs you at its terminal", agents),
    ...section("Waiting for your answer", [...asked().items.map((it) => row(it)), ...older(asked(), "older asked")]),
    ...section("Unread", [...news().map((it) => row(it)), ...older(unread(), "older unread")]),
  ];
}

/** @param {Agent} agent */
function stuckRow(agent) {
  const { name, last_seen } = agent;
  return h(
    "p",
    { class: "row" },
    h("span", { class: "facts" }, h("span", {}, who(name), plight(agent)), last_seen && age(last_seen)),
  );
}
