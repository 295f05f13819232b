// Which task comes after which, drawn from left to right.

import { h, reconcile, svg } from "../core/dom.js";
import { go } from "../core/state.js";
import { holderOf, isOpen, taskName, visible } from "../core/words.js";

/** In pixels: a task's box, and the grid that the boxes stand on. */
const [WIDTH, HEIGHT, COLUMN, ROW] = [136, 42, 172, 54];
const MOST_TASKS = 100;

/** It outlives the drawing, so that it stays scrolled as it was. */
const frame = h("div", { id: "graph", role: "group", "aria-label": "Order of work", tabindex: 0 });

/** @typedef {{task: Task, before: Box[], column: number, row: number, group: Set<Box>}} Box */

/** Nothing, if no task comes after another. @param {Task[]} tasks Oldest first. @returns {Part[]} */
export function graphParts(tasks) {
  const all = groupsOf(tasks).flatMap((group) => [...group]);
  const boxes = all.slice(0, MOST_TASKS);
  if (!boxes.length) return [];
  arrange(boxes);
  const stamp = [boxes.map((box) => box.task), all.length];
  reconcile(frame, [{ key: "drawing", stamp, build: () => drawing(boxes, all.length - boxes.length) }]);
  return [{ key: "graph", build: () => frame }];
}

/** The tasks that hang together, each oldest first. Groups with work left come first. @param {Task[]} tasks */
function groupsOf(tasks) {
  /** @type {Map<string, Box>} */
  const boxes = new Map(tasks.map((task) => [task.id, { task, before: [], column: 0, row: 0, group: new Set() }]));
  for (const box of boxes.values()) box.group.add(box);
  for (const box of boxes.values()) {
    box.before = [...new Set([...box.task.after, ...box.task.waits_for])].flatMap((id) => boxes.get(id) ?? []);
    for (const { group } of box.before.filter((it) => it.group !== box.group)) {
      for (const member of [...box.group]) member.group = group.add(member);
    }
  }
  const groups = [...new Set([...boxes.values()].map((box) => box.group))].filter((group) => group.size > 1);
  const lists = groups.map((group) => [...group].sort((a, b) => a.task.sent_at.localeCompare(b.task.sent_at)));
  const hasWork = (/** @type {Box[]} */ group) => Number(group.some((box) => isOpen(box.task)));
  return lists.sort((a, b) => hasWork(b) - hasWork(a));
}

/** Puts each box to the right of all that it comes after, and each group below the last. @param {Box[]} boxes */
function arrange(boxes) {
  /** @type {Set<Box>} */
  const placed = new Set();
  const taken = new Set();
  let [top, bottom] = [0, 0];
  /** @param {Box} box */
  function put(box) {
    if (placed.has(box)) return;
    placed.add(box);
    box.before = box.before.filter((it) => boxes.includes(it));
    box.before.forEach(put);
    box.column = Math.max(0, ...box.before.map((it) => it.column + 1));
    box.row = box.before.length ? Math.min(...box.before.map((it) => it.row)) : top;
    while (taken.has(`${box.column} ${box.row}`)) box.row++;
    taken.add(`${box.column} ${box.row}`);
    bottom = Math.max(bottom, box.row + 1);
  }
  boxes.forEach((box, at) => {
    if (box.group !== boxes[at - 1]?.group) top = bottom;
    put(box);
  });
}

/** @param {Box[]} boxes @param {number} leftOut */
function drawing(boxes, leftOut) {
  const width = Math.max(...boxes.map((box) => box.column)) * COLUMN + WIDTH;
  const height = (Math.max(...boxes.map((box) => box.row)) + 1) * ROW;
  const edges = boxes.flatMap((to) => to.before.map((from) => edge(from, to)));
  return h(
    "div",
    { "--width": `${WIDTH}px`, "--height": `${HEIGHT}px` },
    svg("svg", { width, height, "aria-hidden": "true" }, ...edges),
    ...boxes.map(node),
    leftOut > 0 && h("p", {}, `and ${leftOut} more, which the lists below have`),
  );
}

/** One that passes a column runs between the rows, so that it does not seem to touch a box there. @param {Box} from @param {Box} to */
function edge(from, to) {
  const [x, y] = [from.column * COLUMN + WIDTH, from.row * ROW + HEIGHT / 2];
  const [endX, endY, gap] = [to.column * COLUMN, to.row * ROW + HEIGHT / 2, COLUMN - WIDTH];
  /** @type {(x: number, y: number, toY: number) => string} */
  const bend = (x, y, toY) => `C ${x + gap / 2} ${y} ${x + gap / 4} ${toY} ${x + gap - 6} ${toY}`;
  const lane = y + ROW / 2;
  const way =
    to.column - from.column > 1
      ? `${bend(x, y, lane)} H ${endX - gap} ${bend(endX - gap, lane, endY)}`
      : bend(x, y, endY);
  const d = `M ${x} ${y} ${way} H ${endX} m -5 -4 l 5 4 l -5 4`;
  return svg("path", { d, class: from.task.state === "done" ? "met" : "unmet" });
}

/** @param {Box} box */
function node({ task, before, column, row }) {
  const after = before.length ? `\nafter ${before.map((it) => taskName(it.task)).join(", ")}` : "";
  return h(
    "button",
    {
      class: `node ${task.state}`,
      title: visible(task.summary) + after,
      tabindex: -1,
      "--x": `${column * COLUMN}px`,
      "--y": `${row * ROW}px`,
      click: () => go({ open: task.id }),
    },
    h("b", {}, visible(task.task ?? task.summary)),
    h("span", {}, `${task.state} · ${holderOf(task)}`),
  );
}
