// Getting about by keyboard.

import { focusBody, writeTo } from "./composer.js";
import { all, byId, field } from "./dom.js";
import { go, place } from "./state.js";

/** @param {HTMLElement} element */
const isShown = (element) => element.offsetParent !== null;

/** @param {Element} list */
const itemsOf = (list) => all(list, ".item").filter(isShown);

/** Each list is one stop for Tab, however long it is. */
export function placeTabStops() {
  for (const list of all(document, "#timeline, #list, #yours")) {
    const items = all(list, ".item");
    const newest = list.id === "timeline" ? items.at(-1) : items[0];
    const stop = items.find((it) => it === document.activeElement) ?? items.find((it) => it.ariaCurrent) ?? newest;
    for (const item of items) if ((item.tabIndex === 0) !== (item === stop)) item.tabIndex = item === stop ? 0 : -1;
  }
}

/** @param {number} step */
function move(step) {
  const items = itemsOf(document.activeElement?.closest("#yours") ?? all(document, "main")[0] ?? document.body);
  const at = items.findIndex((item) => item === document.activeElement);
  (at < 0 ? items.find((item) => item.tabIndex === 0) : items[at + step])?.focus();
  placeTabStops();
}

/** Steps back out of one thing. */
export function leave() {
  const { open, q, agent } = place();
  const opener = all(document, "main .item[aria-current]").find(isShown);
  const key = opener?.dataset.key;
  if (!open && !document.body.classList.contains("writing")) return go(q ? { q: "" } : agent ? { agent: "" } : {});
  document.body.classList.remove("writing");
  go({ open: "" });
  all(document, "main .item")
    .find((item) => item.dataset.key === key && isShown(item))
    ?.focus();
}

function toAgents() {
  if (!isShown(byId("agents"))) go({ view: "agents", q: "" });
  all(byId("agents"), "button")[0]?.focus();
}

function reply() {
  const item = document.activeElement;
  if (item instanceof HTMLElement && item.matches(".item:not([aria-current])")) item.click();
  if (place().open) focusBody();
}

/** @type {Record<string, () => unknown>} */
const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  1: () => go({ view: "timeline", q: "" }),
  2: () => go({ view: "threads", q: "", agent: "" }),
  3: () => go({ view: "waiting", q: "" }),
  a: toAgents,
  c: () => writeTo(),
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
