// What waits on the reader: agents and tasks that cannot go on, questions, and unread mail.

import { get, Turns } from "../core/api.js";
import { h } from "../core/dom.js";
import { pager } from "../core/pager.js";
import { go, known, place } from "../core/state.js";
import { gist, taskName, visible } from "../core/words.js";
import { isQuestionForReader } from "./card.js";
import { age, tag, when, who } from "./widgets.js";

/** @import { Pager } from "../core/pager.js" */

const LARGEST_PAGE = 200;

/**
 * Why agents cannot go on, as the rest of a sentence that starts with their names.
 * @typedef {{ofOne: string, ofMany: string}} Plight
 */

const PLIGHTS = {
  blocked: { ofOne: "is waiting for a permission", ofMany: "are waiting for a permission" },
  billing: { ofOne: "was stopped by a billing error", ofMany: "were stopped by a billing error" },
  failed: {
    ofOne: "stopped on an API error, and cannot be woken",
    ofMany: "stopped on an API error, and cannot be woken",
  },
  silent: { ofOne: "owes work, and has gone silent", ofMany: "owe work, and have gone silent" },
};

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

/**
 * The tasks that need the reader and are no question, such as one that is stuck while its owner cannot hear.
 * @type {Task[]}
 */
let haltedTasks = [];
const taskTurns = new Turns();

/**
 * Fetches the open tasks, and those that ended after `since`. It keeps those that need the reader.
 * @param {string} since
 */
export async function loadTasks(since) {
  const turn = taskTurns.start();
  /** @type {Page<Task>} */
  const { items } = await get("board", { format: "card", since });
  if (taskTurns.keep(turn)) haltedTasks = items.filter((task) => task.needs_you && !isQuestionForReader(task));
  return items;
}

/** No task that has ended needs the reader, so this looks back as little as it can. */
export const loadOpenTasks = () => loadTasks("1s");

/** The unread mail that asks for nothing. */
export function news() {
  const askedIds = new Set(asked().items.map((message) => message.id));
  return unread().items.filter((message) => !askedIds.has(message.id));
}

/**
 * Why an agent will not go on until someone looks at it.
 * @param {Agent} agent
 */
function plightOf(agent) {
  if (agent.state === "blocked") return PLIGHTS.blocked;
  if (agent.stopped === "billing") return PLIGHTS.billing;
  if (agent.state === "failed") return needsPrompt(agent) ? PLIGHTS.failed : undefined;
  if (agent.silent && agent.owes > 0) return PLIGHTS.silent;
  return undefined;
}

/**
 * A usage limit or an outage is waited out with no help, if the agent can then be woken or started.
 * @param {Agent} agent One that has stopped on an error.
 */
function needsPrompt({ name, wakeable, limited_until }) {
  return wakeable === false && !limited_until && !known.me.startable.includes(name);
}

export const haltedAgents = () => known.agents.filter(plightOf);

/**
 * A row for each plight. One cause may halt a whole team, and a row for each agent would fill a phone's screen.
 * @param {Agent[]} agents
 */
export function haltedAgentRows(agents) {
  const rows = [];
  for (const plight of Object.values(PLIGHTS)) {
    const sharers = agents.filter((agent) => plightOf(agent) === plight);
    if (sharers.length) rows.push(haltedRow(plight, sharers));
  }
  return rows;
}

/**
 * @param {Plight} plight
 * @param {Agent[]} agents
 * @returns {Part}
 */
function haltedRow(plight, agents) {
  const names = agents.map((agent) => agent.name);
  const times = agents.map((agent) => agent.last_seen ?? "");
  const lastSeen = times.sort().at(-1);

  function build() {
    const subjects = names.flatMap((name) => [", ", who(name)]).slice(1);
    const sentence = h("span", {}, ...subjects, ` ${names.length === 1 ? plight.ofOne : plight.ofMany}`);
    const facts = h("span", { class: "facts" }, sentence, lastSeen && age(lastSeen));
    return h("p", { class: "row halted" }, facts);
  }
  return { key: `halted ${plight.ofOne}`, stamp: [names, lastSeen], build };
}

export const haltedTaskRows = () => haltedTasks.map(haltedTaskRow);

/**
 * @param {Task} task
 * @returns {Part}
 */
function haltedTaskRow(task) {
  const { id, summary, why, since } = task;
  const isOpen = id === place().open;
  const click = () => go({ open: id });

  function build() {
    return h(
      "button",
      { class: "item row", tabindex: -1, "aria-current": isOpen && "true", "data-id": id, click },
      h("span", { class: "facts" }, tag(taskName(task), "name"), when(since)),
      h("span", { class: "title", dir: "auto" }, visible(summary)),
      why && h("span", { class: "detail", dir: "auto" }, visible(why)),
    );
  }
  return { key: `halted ${id}`, stamp: [summary, why, since, isOpen], build };
}

/** @returns {Need[]} */
export function needs() {
  return [
    ...haltedAgents().map(needOfAgent),
    ...haltedTasks.map(needOfTask),
    ...asked().items.map((message) => needOfMessage(message, "asks")),
    ...news().map((message) => needOfMessage(message, "writes")),
  ];
}

/** @param {Agent} agent */
function needOfAgent(agent) {
  const title = `${agent.name} ${plightOf(agent)?.ofOne}`;
  return { key: title, title, body: "", open: "" };
}

/** @param {Task} task */
function needOfTask(task) {
  return { key: `task ${task.id}`, title: `${taskName(task)} needs you`, body: visible(task.summary), open: task.id };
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
