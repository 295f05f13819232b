// Which task comes after which, drawn from left to right.
//
// Only a task that went wrong by itself is red. Those that it holds up say so, and the graph scrolls to
// a failure when that first appears.

import { h, reconcile, svg } from "../core/dom.js";
import { go } from "../core/state.js";
import { isOpen, taskName, visible } from "../core/words.js";

/** In pixels: a task's box, and the grid that the boxes stand on. */
const BOX_WIDTH = 136;
const BOX_HEIGHT = 42;
const COLUMN_WIDTH = 172;
const ROW_HEIGHT = 54;
const COLUMN_GAP = COLUMN_WIDTH - BOX_WIDTH;

const MOST_TASKS = 100;

/** It outlives the drawing, so that it stays scrolled as it was. */
const frame = h("div", { id: "graph", role: "group", "aria-label": "Order of work", tabindex: 0 });

/** The id of the failure that the graph was last scrolled to. */
let shownFailure = "";

/**
 * @typedef {object} Box
 * @property {Task} task
 * @property {Box[]} before The boxes of the tasks that it comes after.
 * @property {Set<Box>} group All the boxes that it is connected to, and itself.
 * @property {number} column
 * @property {number} row
 */

/**
 * @param {Task[]} tasks
 * @param {Map<string, Task>} tasksById All tasks, since those that hold up `tasks` are drawn too.
 * @returns {Part[]} Nothing, if no task comes after another.
 */
export function graphParts(tasks, tasksById) {
  const awaited = tasks.flatMap((task) => task.waits_for).flatMap((id) => tasksById.get(id) ?? []);
  const all = groupsOf([...tasks, ...awaited]).flat();
  const boxes = mostPressing(all);
  if (!boxes.length) return [];

  arrange(boxes);
  const stamp = [boxes.map((box) => box.task), all.length];
  reconcile(frame, [{ key: "drawing", stamp, build: () => drawing(boxes, all.length - boxes.length) }]);
  requestAnimationFrame(() => scrollToFailure(boxes));
  return [{ key: "graph", build: () => frame }];
}

/**
 * The task that must be retried before this one can go on, if there is one.
 * @param {Box} box
 */
function blockerOf(box) {
  if (box.task.state !== "stuck") return undefined;

  const awaited = box.before.filter(({ task }) => box.task.waits_for.includes(task.id));
  return awaited.find(({ task }) => !isOpen(task))?.task;
}

/** @param {Box} box */
const isFailure = (box) => box.task.state === "failed" || (box.task.state === "stuck" && !blockerOf(box));

/**
 * Lower for a box that matters more.
 * @param {Box} box
 */
function rankOf(box) {
  if (isFailure(box)) return 0;
  return isOpen(box.task) ? 1 : 2;
}

/** @param {Box[]} group */
const rankOfGroup = (group) => Math.min(...group.map(rankOf));

/**
 * The tasks that hang together, each oldest first. The groups that matter most come first.
 * @param {Task[]} tasks
 */
function groupsOf(tasks) {
  /** @type {Map<string, Box>} */
  const boxes = new Map();
  for (const task of tasks) {
    /** @type {Box} */
    const box = { task, before: [], group: new Set(), column: 0, row: 0 };
    box.group.add(box);
    boxes.set(task.id, box);
  }

  for (const box of boxes.values()) {
    const ids = new Set([...box.task.after, ...box.task.waits_for]);
    box.before = [...ids].flatMap((id) => boxes.get(id) ?? []);
    for (const earlier of box.before) mergeGroups(box.group, earlier.group);
  }

  const groups = [];
  for (const group of new Set([...boxes.values()].map((box) => box.group))) {
    if (group.size > 1) groups.push([...group].sort((a, b) => a.task.sent_at.localeCompare(b.task.sent_at)));
  }
  return groups.sort((a, b) => rankOfGroup(a) - rankOfGroup(b));
}

/**
 * @param {Set<Box>} from
 * @param {Set<Box>} into
 */
function mergeGroups(from, into) {
  if (from === into) return;

  for (const member of from) {
    into.add(member);
    member.group = into;
  }
}

/**
 * As many of the boxes as can be drawn, in the order that they have.
 * @param {Box[]} boxes
 */
function mostPressing(boxes) {
  const byRank = boxes.toSorted((a, b) => rankOf(a) - rankOf(b));
  const kept = new Set(byRank.slice(0, MOST_TASKS));
  for (const box of kept) box.before = box.before.filter((earlier) => kept.has(earlier));
  return boxes.filter((box) => kept.has(box));
}

/**
 * Puts each box to the right of all that it comes after, and each group below the last.
 * @param {Box[]} boxes
 */
function arrange(boxes) {
  /** @type {Set<Box>} */
  const placed = new Set();
  /** @type {Set<string>} */
  const takenCells = new Set();
  let groupTop = 0;
  let bottom = 0;

  /** @param {Box} box */
  function put(box) {
    if (placed.has(box)) return;
    placed.add(box);
    box.before.forEach(put);

    box.column = Math.max(0, ...box.before.map((earlier) => earlier.column + 1));
    box.row = box.before.length ? Math.min(...box.before.map((earlier) => earlier.row)) : groupTop;
    while (takenCells.has(`${box.column} ${box.row}`)) box.row += 1;
    takenCells.add(`${box.column} ${box.row}`);
    bottom = Math.max(bottom, box.row + 1);
  }

  let group;
  for (const box of boxes) {
    if (box.group !== group) groupTop = bottom;
    group = box.group;
    put(box);
  }
}

/** @param {Box[]} boxes */
function scrollToFailure(boxes) {
  const failure = boxes.find(isFailure);
  if (!failure || failure.task.id === shownFailure || !frame.offsetParent) return;
  shownFailure = failure.task.id;

  // The next column is shown too, since it has what the failure holds up.
  const right = (failure.column + 1) * COLUMN_WIDTH + BOX_WIDTH;
  frame.scrollLeft = Math.min(right - frame.clientWidth, failure.column * COLUMN_WIDTH);
  frame.scrollTop = (failure.row + 1) * ROW_HEIGHT - frame.clientHeight;
}

/**
 * @param {Box[]} boxes
 * @param {number} leftOut
 */
function drawing(boxes, leftOut) {
  const width = Math.max(...boxes.map((box) => box.column)) * COLUMN_WIDTH + BOX_WIDTH;
  const height = (Math.max(...boxes.map((box) => box.row)) + 1) * ROW_HEIGHT;
  const edges = boxes.flatMap((to) => to.before.map((from) => edge(from, to)));

  return h(
    "div",
    { "--width": `${BOX_WIDTH}px`, "--height": `${BOX_HEIGHT}px` },
    svg("svg", { width, height, "aria-hidden": "true" }, ...edges),
    ...boxes.map(node),
    leftOut > 0 && h("p", {}, `and ${leftOut} more, which the lists have`),
  );
}

/**
 * An edge that passes a column runs between the rows, so that it does not seem to touch a box there.
 * @param {Box} from
 * @param {Box} to
 */
function edge(from, to) {
  const startX = from.column * COLUMN_WIDTH + BOX_WIDTH;
  const startY = from.row * ROW_HEIGHT + BOX_HEIGHT / 2;
  const endX = to.column * COLUMN_WIDTH;
  const endY = to.row * ROW_HEIGHT + BOX_HEIGHT / 2;

  let way = bend(startX, startY, endY);
  if (to.column - from.column > 1) {
    const laneY = startY + ROW_HEIGHT / 2;
    const lastGapX = endX - COLUMN_GAP;
    way = `${bend(startX, startY, laneY)} H ${lastGapX} ${bend(lastGapX, laneY, endY)}`;
  }

  const arrowhead = "m -5 -4 l 5 4 l -5 4";
  return svg("path", { d: `M ${startX} ${startY} ${way} H ${endX} ${arrowhead}`, class: edgeClass(from) });
}

/** @param {Box} from */
function edgeClass(from) {
  if (from.task.state === "done") return "met";
  return isFailure(from) ? "unmet broken" : "unmet";
}

/**
 * The curve across one gap between columns.
 * @param {number} x
 * @param {number} fromY
 * @param {number} toY
 */
function bend(x, fromY, toY) {
  return `C ${x + COLUMN_GAP / 2} ${fromY} ${x + COLUMN_GAP / 4} ${toY} ${x + COLUMN_GAP - 6} ${toY}`;
}

/** @param {Box} box */
function node(box) {
  const { task } = box;
  const lines = [task.summary];
  if (task.why) lines.push(task.why);
  if (box.before.length) lines.push(`after ${box.before.map((earlier) => taskName(earlier.task)).join(", ")}`);

  const attributes = {
    class: `node ${blockerOf(box) ? "waiting" : task.state}`,
    title: visible(lines.join("\n")),
    tabindex: -1,
    "--x": `${box.column * COLUMN_WIDTH}px`,
    "--y": `${box.row * ROW_HEIGHT}px`,
    click: () => go({ open: task.id }),
  };
  return h("button", attributes, h("b", {}, visible(task.task ?? task.summary)), h("span", {}, captionOf(box)));
}

/** @param {Box} box */
function captionOf(box) {
  const { state, why, assignees } = box.task;
  const blocker = blockerOf(box);
  if (blocker) return `held up by ${taskName(blocker)}`;
  if (why && isFailure(box)) return `${state}: ${visible(why)}`;
  return `${state} · ${assignees}`;
}
