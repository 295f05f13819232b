// Every task, by where it stands, as `msg board` has them.

import { canStart, handOver, retract, start } from "../parts/actions.js";
import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { graphParts } from "../parts/graph.js";
import { go, known, place, redraw } from "../core/state.js";
import { action, emptiness, section, showMore, tag, when, who } from "../parts/widgets.js";
import { holderOf, isOpen, list, shortTime, taskName, visible } from "../core/words.js";

const AT_FIRST = 30;

const PARTS = Object.entries({
  yours: "Needs you",
  stuck: "Stuck",
  working: "In progress",
  ready: "Ready",
  waiting: "Waiting",
  failed: "Failed",
  done: "Done",
  cancelled: "Cancelled",
});

/** Oldest first. @type {Task[] | undefined} */
let tasks;
/** How many of each part are shown, where the reader has asked for more. @type {Map<string, number>} */
const lengths = new Map();

export async function loadBoard() {
  /** @type {Page<Task>} */
  const { items } = await get("board");
  tasks = items;
}

/** @param {string} anchor The task that the reader is at. @returns {Part[] | undefined} */
export function boardParts(anchor) {
  if (!tasks) return undefined;
  const { agent } = place();
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const shown = tasks.filter((task) => !agent || [task.from, task.holder, ...task.to].includes(agent));
  if (!shown.length) return [emptiness("No task is open, and none has ended in the last day.")];
  const [yours = [], ...others] = PARTS.map(([part, title]) => {
    const all = shown.filter((task) => (task.needs_you ? "yours" : task.state) === part);
    // Of open tasks the oldest matter most, and of ended ones the latest.
    if (!all.some(isOpen)) all.sort((a, b) => b.since.localeCompare(a.since));
    const toAnchor = all.findIndex((task) => task.id === anchor);
    if (toAnchor >= (lengths.get(part) ?? AT_FIRST)) lengths.set(part, toAnchor + AT_FIRST);
    const length = lengths.get(part) ?? AT_FIRST;
    const extend = async () => {
      lengths.set(part, length + 2 * AT_FIRST);
      redraw();
    };
    const more = all.length > length ? [showMore(`more ${part}`, length, "Show more", extend)] : [];
    return section(title, [...all.slice(0, length).map((task) => card(task, byId)), ...more], all.length);
  });
  return [...yours, ...section("Order of work", graphParts(shown)), ...others.flat()];
}

/** @param {Task} task @param {Map<string, Task>} byId @returns {Part} */
function card(task, byId) {
  const { id, holder, why, due } = task;
  const isChosen = id === place().open;
  const waits = task.waits_for.map((id) => taskName(byId.get(id) ?? { id, task: null }));
  const detail = why ? visible(why) : waits.length > 0 && `waits for ${list(waits, 6)}`;
  const isHeld = holder !== null && isOpen(task) && !known.me.addresses.includes(holder);
  const sleeper = isOpen(task) && !waits.length ? (holder ? [holder] : task.to).find(canStart) : undefined;
  const summary = visible(task.summary);
  const build = () =>
    h(
      "article",
      { class: `task ${task.needs_you ? "yours" : task.state}`, "data-id": id },
      h(
        "button",
        { class: "item row", tabindex: -1, "aria-current": isChosen && "true", click: () => go({ open: id }) },
        h(
          "span",
          { class: "facts" },
          task.task && tag(visible(task.task), "name"),
          h("span", { class: "route" }, `${task.from} → `, holder === holderOf(task) ? who(holder) : holderOf(task)),
          task.tries > 1 && tag(`try ${task.tries}`, "warn"),
          due && isOpen(task) && tag(task.overdue ? "overdue" : `due ${shortTime(due)}`, task.overdue ? "bad" : ""),
          when(task.since),
        ),
        h("span", { class: "title", dir: "auto" }, summary),
        detail && h("span", { class: "detail", dir: "auto" }, detail),
      ),
      h(
        "footer",
        {},
        sleeper && action(`Start ${sleeper}`, () => start(sleeper)),
        isHeld && action("Hand over", () => handOver(holder)),
        isOpen(task) && task.from === known.me.name && action("Retract", () => retract(id, summary)),
      ),
    );
  return { key: id, stamp: [task, isChosen, detail, sleeper], build };
}
