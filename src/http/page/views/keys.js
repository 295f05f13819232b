// Getting about by keyboard.

import { focusBody, write } from "./composer.js";
import { all, byId, field } from "../core/dom.js";
import { isShown, itemsOf, placeTabStops } from "../parts/focus.js";
import { go, place } from "../core/state.js";

/** @param {number} step */
function move(step) {
  placeTabStops();
  const items = itemsOf(document.activeElement?.closest("#yours") ?? byId("view"));
  const at = items.findIndex((item) => item === document.activeElement);
  (at < 0 ? items.find((item) => item.tabIndex === 0) : items[at + step])?.focus();
  placeTabStops();
}

/** Steps back out of one thing. */
export function leave() {
  const { open, write, q, agent } = place();
  go(open || write ? { open: "", write: "" } : q ? { q: "" } : agent ? { agent: "" } : {});
}

function toTime() {
  go({ view: "timeline", q: "" });
  field("time", HTMLInputElement).select();
}

function toAgents() {
  if (!isShown(byId("agents"))) go({ view: "agents", q: "" });
  all(byId("agents"), "button")[0]?.focus();
}

function reply() {
  const item = document.activeElement;
  if (item instanceof HTMLElement && item.matches(".item:not([aria-current], .more)")) item.click();
  if (place().open) focusBody();
}

/** @type {Record<string, () => unknown>} */
const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  1: () => go({ view: "board", q: "" }),
  2: () => go({ view: "timeline", q: "" }),
  3: () => go({ view: "threads", q: "", agent: "" }),
  4: () => go({ view: "waiting", q: "" }),
  a: toAgents,
  t: toTime,
  c: () => write("new"),
  r: reply,
  "/": () => field("search", HTMLInputElement).select(),
  "?": () => field("help", HTMLDialogElement).showModal(),
  Escape: leave,
};

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  if (!(target instanceof HTMLElement) || target.closest("dialog")) return;
  let act = KEYS[key];
  if (target.id === "search" && (key === "Enter" || key === "ArrowDown")) act = () => move(0);
  else if (target.matches("input, textarea, select")) act = key === "Escape" ? () => target.blur() : undefined;
  else if (target.matches(".item") && key === "ArrowDown") act = KEYS.j;
  else if (target.matches(".item") && key === "ArrowUp") act = KEYS.k;
  if (!act) return;
  event.preventDefault();
  act();
}
