// A task as a card of the board. The server says which changes it offers.

import { byId, h, reconcile } from "../core/dom.js";
import { go, known, place } from "../core/state.js";
import { isOpen, list, roundedNumber, shortTime, taskName, visible } from "../core/words.js";
import { canStart, start } from "./actions.js";
import { checkLines, showDiff } from "./landing.js";
import { askToHandOver, TASK_ACTIONS } from "./steering.js";
import { action, tag, when, who } from "./widgets.js";

/** How many prerequisites a card names. */
const MOST_PREREQUISITES = 6;

/**
 * The part of the board that a task is in.
 * @param {Task} task
 */
export const partOf = (task) => (task.needs_you ? "yours" : task.state);

/**
 * @param {Task} task
 * @param {Map<string, Task>} tasksById
 * @returns {Part}
 */
export function card(task, tasksById) {
  const isChosen = task.id === place().open;
  const detail = detailOf(task, tasksById);

  /** @param {HTMLElement} article */
  function update(article) {
    article.className = `task ${task.state}`;
    article.classList.toggle("yours", task.needs_you);
    article.dataset.part = partOf(task);
    reconcile(article, [
      { key: "face", stamp: [task, isChosen, detail], build: () => face(task, isChosen, detail) },
      { key: "controls", build: () => h("div", { class: "controls" }), update: (row) => drawControls(row, task) },
    ]);
  }
  return { key: task.id, build: () => h("article", { "data-id": task.id }), update };
}

/**
 * The reason for the task's state, the start of its answer, or what it waits for.
 * @param {Task} task
 * @param {Map<string, Task>} tasksById
 */
function detailOf(task, tasksById) {
  if (task.why) return visible(task.why);
  if (!task.waits_for.length) return "";

  const names = task.waits_for.map((id) => taskName(tasksById.get(id) ?? { id, task: null }));
  return `waits for ${list(names, MOST_PREREQUISITES)}`;
}

/**
 * @param {Task} task
 * @param {boolean} isChosen
 * @param {string} detail
 */
function face(task, isChosen, detail) {
  const { assignees } = task;
  const facts = h(
    "span",
    { class: "facts" },
    task.task && tag(visible(task.task), "name"),
    h("span", { class: "route" }, `${task.owner} → `, assignees === task.holder ? who(assignees) : assignees),
    task.tries > 1 && tag(`try ${task.tries}`, "warn"),
    dueTag(task),
    task.tokens && tag(`${roundedNumber(task.tokens.total)} tokens`),
    when(task.since),
  );

  const click = () => go({ open: task.id });
  return h(
    "button",
    { class: "item row", tabindex: -1, "aria-current": isChosen && "true", click },
    facts,
    h("span", { class: "title", dir: "auto" }, visible(task.summary)),
    detail && h("span", { class: "detail", dir: "auto" }, detail),
    ...checkLines(task),
  );
}

/** @param {Task} task */
function dueTag(task) {
  if (!task.due || !isOpen(task)) return undefined;
  return task.overdue ? tag("overdue", "bad") : tag(`due ${shortTime(task.due)}`);
}

/**
 * @param {HTMLElement} row
 * @param {Task} task
 */
function drawControls(row, task) {
  const parts = [];
  if (isQuestionForReader(task)) parts.push(control("Answer", task.id, () => answer(task)));
  if (task.landed) parts.push(control("Diff", task.landed, () => showDiff(task)));

  for (const name of task.actions) {
    const { label, open } = TASK_ACTIONS[name];
    parts.push(control(label, task.version, () => open(task)));
  }

  const sleeper = sleeperOf(task);
  if (sleeper) parts.push(control(`Start ${sleeper}`, sleeper, () => start(sleeper)));

  const stalled = stalledHolderOf(task);
  if (stalled) parts.push(control("Hand over", stalled, () => askToHandOver(stalled)));

  parts.push({ key: "id", build: () => h("code", { class: "id" }, task.id.slice(0, 8)) });
  reconcile(row, parts);
}

/**
 * @param {string} label
 * @param {string} stamp Changes when `click` would do something else.
 * @param {() => unknown} click
 * @returns {Part}
 */
const control = (label, stamp, click) => ({ key: label, stamp, build: () => action(label, click) });

/**
 * A task also needs the person if it is stuck and its owner cannot hear. That one takes no answer.
 * @param {Task} task
 */
export function isQuestionForReader(task) {
  return task.needs_you && task.holders.some((holder) => known.me.addresses.includes(holder));
}

/** @param {Task} task */
function answer(task) {
  go({ open: task.id });
  byId("body").focus();
}

/**
 * An agent that could get on with the task if it were started.
 * @param {Task} task
 */
function sleeperOf(task) {
  if (!isOpen(task) || task.waits_for.length) return undefined;

  const names = task.holder ? [task.holder] : task.to;
  return names.find(canStart);
}

/**
 * The agent that the task is stuck with. The rest of its work is likely to be stuck too.
 * @param {Task} task
 */
function stalledHolderOf({ state, holder, waits_for }) {
  if (state !== "stuck" || !holder || waits_for.length) return undefined;

  const isAgentHere = !known.me.addresses.includes(holder) && !holder.includes("@");
  return isAgentHere ? holder : undefined;
}
