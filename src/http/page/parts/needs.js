// What waits on the reader: agents that cannot go on, questions, and unread mail.

import { h } from "../core/dom.js";
import { pager } from "../core/pager.js";
import { known, place } from "../core/state.js";
import { gist } from "../core/words.js";
import { age, who } from "./widgets.js";

/** @import { Pager } from "../core/pager.js" */

const LARGEST_PAGE = 200;

/**
 * The mail that the reader owes an answer or an ack.
 * @returns {Pager<Message>}
 */
export const asked = () => pager("asked", { state: "open", to: known.me.name });

/** @returns {Pager<Message>} */
export const unread = () => pager("unread", { state: "pending", to: known.me.name });

export async function loadNeeds() {
  await Promise.all([asked().refresh(), unread().refresh()]);

  // The box must know the open thread's question, however many newer ones there are.
  while (place().open && asked().next) await asked().extend(LARGEST_PAGE);
}

/** The unread mail that asks for nothing. */
export function news() {
  const askedIds = new Set(asked().items.map((message) => message.id));
  return unread().items.filter((message) => !askedIds.has(message.id));
}

/**
 * Why an agent will not go on until someone looks at it, as the rest of a sentence.
 * @param {Agent} agent
 */
function plightOf(agent) {
  if (agent.state === "blocked") return "is waiting for a permission";
  if (agent.stopped === "billing") return "was stopped by a billing error";

  // A usage limit and an outage are waited out with no help.
  if (agent.limited_until || agent.next_try) return undefined;
  if (agent.state === "failed") return "stopped on an API error";
  if (agent.silent && agent.owes > 0) return "owes work, and has gone silent";
  return undefined;
}

export const haltedAgents = () => known.agents.filter(plightOf);

/**
 * @param {Agent} agent
 * @returns {Part}
 */
export function haltedAgentRow(agent) {
  const plight = plightOf(agent);

  function build() {
    const sentence = h("span", {}, who(agent.name), ` ${plight}`);
    const facts = h("span", { class: "facts" }, sentence, agent.last_seen && age(agent.last_seen));
    return h("p", { class: "row halted" }, facts);
  }
  return { key: `halted ${agent.name}`, stamp: [plight, agent.last_seen], build };
}

/** @returns {Need[]} */
export function needs() {
  return [
    ...haltedAgents().map(needOfAgent),
    ...asked().items.map((message) => needOfMessage(message, "asks")),
    ...news().map((message) => needOfMessage(message, "writes")),
  ];
}

/** @param {Agent} agent */
function needOfAgent(agent) {
  const title = `${agent.name} ${plightOf(agent)}`;
  return { key: title, title, body: "", open: "" };
}

/**
 * @param {Message} message
 * @param {string} verb
 */
function needOfMessage(message, verb) {
  return { key: message.id, title: `${message.from} ${verb}`, body: gist(message), open: message.id };
}

/** How many things wait on the reader, as text. It is empty for none. */
export function countNeeds() {
  const count = needs().length;
  if (count === 0) return "";

  const hasMore = asked().next || unread().next;
  return hasMore ? `${count}+` : `${count}`;
}
