// The dialogs that cancel, retry and reassign a task, and that hand over an agent's work.
//
// A change carries the version of the task that the person saw. The server refuses it if the task has
// changed since, and says what the task is now.

import { get, post, query } from "../core/api.js";
import { h } from "../core/dom.js";
import { known } from "../core/state.js";
import { taskName, visible } from "../core/words.js";
import { labelled, openDialog } from "./dialog.js";
import { complain, report } from "./widgets.js";

/** @type {Record<TaskAction, {label: string, open(task: Task): void}>} */
export const TASK_ACTIONS = {
  retry: { label: "Retry", open: askToRetry },
  reassign: { label: "Reassign", open: askToReassign },
  cancel: { label: "Cancel", open: askToCancel },
};

/** @param {Task} task */
function askToCancel(task) {
  const effect = "Whoever has seen it is told to stop. The tasks after it are stuck until it is retried.";

  async function act() {
    const { outcome, remarks } = await change(task, "cancel", {});
    report(`Cancelled ${taskName(task)}`, outcome ? [outcome, ...remarks] : remarks);
  }
  const content = [summaryOf(task), h("p", {}, effect)];
  openDialog({ id: "steer", title: `Cancel ${taskName(task)}?`, content, verb: "Cancel the task", act });
}

/** @param {Task} task */
function askToRetry(task) {
  const to = h("select", {}, option("", "Whoever had the last try"), ...agentOptions([]), ...groupOptions());
  const addition = h("textarea", { rows: 3, dir: "auto" });

  async function act() {
    const { outcome, remarks } = await change(task, "retry", { to: to.value || undefined, body: addition.value });
    report(`Sent a new try of ${taskName(task)} to ${outcome}`, remarks);
  }
  const content = [summaryOf(task), labelled("For", to), labelled("Add to its text (optional)", addition)];
  openDialog({ id: "steer", title: `Retry ${taskName(task)}`, content, verb: "Retry", act });
}

/** @param {Task} task */
function askToReassign(task) {
  const choices = [...agentOptions(task.holders), ...groupOptions()];
  const to = h("select", { required: true }, option("", "Choose an agent"), ...choices);

  async function act() {
    const { outcome, remarks } = await change(task, "reassign", { to: to.value });
    report(`Sent ${taskName(task)} to ${outcome}`, remarks);
  }
  const content = [summaryOf(task), h("p", {}, "Only this task moves."), labelled("To", to)];
  openDialog({ id: "steer", title: `Reassign ${taskName(task)}`, content, verb: "Reassign", act });
}

/**
 * @param {Task} task
 * @param {TaskAction} action
 * @param {object} details
 * @returns {Promise<Outcome>}
 */
function change(task, action, details) {
  return post(`tasks/${task.id}/${action}`, { ...details, seen: task.version });
}

/** @param {Task} task */
const summaryOf = (task) => h("p", { class: "quoted", dir: "auto" }, visible(task.summary));

/**
 * @param {string} value
 * @param {string} label
 */
const option = (value, label) => h("option", { value }, label);

/**
 * The agents of this project that can be given work.
 * @param {string[]} except
 */
function agentOptions(except) {
  const agents = known.agents.filter(({ name }) => name !== "human" && !name.includes("@") && !except.includes(name));
  return agents.map(({ name, state, owes }) => option(name, `${name} (${state}, owes ${owes})`));
}

function groupOptions() {
  const groups = new Set(known.agents.flatMap((agent) => agent.groups));
  return [...groups].map((group) => option(group, `the group ${group}`));
}

/**
 * Lists all of a name's work, and asks who is to take it over.
 * @param {string} from
 */
export async function askToHandOver(from) {
  /** @type {Handover} */
  let work;
  try {
    work = await get(`agents/${from}/handover`);
  } catch (error) {
    return complain(error);
  }
  // A double click gets here twice.
  if (document.querySelector("dialog[open]")) return;

  const heir = h("select", { id: "heir", required: true }, option("", "Choose an agent"), ...agentOptions([from]));

  async function act() {
    /** @type {Outcome} */
    const { outcome, remarks } = await post(`agents/${from}/handover?${query({ to: heir.value })}`);
    report(outcome ? `Moved from ${from} to ${heir.value}: ${outcome}` : `${from} has nothing to hand over`, remarks);
  }
  const content = [
    workList(work),
    h("p", {}, `All of this moves in one step. If ${from} is live, it is told to stop.`),
    labelled("To", heir),
  ];
  openDialog({ id: "handover", title: `Hand over all of ${from}'s work`, content, verb: "Hand over", act });
}

/** @param {Handover} work */
function workList(work) {
  /** @param {string[]} ids */
  const titlesOf = (ids) => ids.map((id) => work.titles[id] ?? id.slice(0, 8));

  const lists = [
    ...titledList("Tasks that it holds", titlesOf(work.requests)),
    ...titledList("Tasks on offer to it", titlesOf(work.offers)),
    ...titledList("Open tasks that it assigned", titlesOf(work.assigned)),
    ...titledList("Other mail", titlesOf(work.mail)),
    ...titledList("Reservations", work.reservations),
  ];
  if (!lists.length) return h("p", {}, "It has no open task, no pending mail and no reservation.");
  return h("div", { class: "moving", tabindex: 0 }, ...lists);
}

/**
 * @param {string} title
 * @param {string[]} texts
 */
function titledList(title, texts) {
  if (!texts.length) return [];

  const items = texts.map((text) => h("li", { dir: "auto" }, visible(text)));
  return [h("h3", {}, `${title} (${texts.length})`), h("ul", {}, ...items)];
}
