// Where the keyboard is. Whatever opens or closes, it is never left on nothing.

import { all, byId } from "../core/dom.js";
import { place } from "../core/state.js";

/** @param {Element} element */
export const isShown = (element) => element.checkVisibility({ visibilityProperty: true });

/** @param {ParentNode} list */
export const itemsOf = (list) => all(list, ".item").filter(isShown);

/** Each list is one stop for Tab, however long it is. */
export function placeTabStops() {
  for (const list of all(document, "#timeline, #list, #yours")) {
    const [items, frame] = [all(list, ".item"), list.getBoundingClientRect()];
    const onScreen = (/** @type {HTMLElement} */ item) =>
      item.getBoundingClientRect().top >= frame.top && item.getBoundingClientRect().top < frame.bottom;
    const stop =
      items.find((item) => item === document.activeElement) ??
      items.find((item) => item.ariaCurrent) ??
      (list.id === "timeline" ? items.findLast(onScreen) : items.find(onScreen)) ??
      items[0];
    for (const item of items) if ((item.tabIndex === 0) !== (item === stop)) item.tabIndex = item === stop ? 0 : -1;
  }
}

let wasPanelInUse = false;
/** What had the focus before the panel was opened. @type {Element | null} */
let opener = null;

/** Draws, and moves the focus into the panel if that covers it, or back to where it came from. @param {() => void} draw */
export function keepingFocus(draw) {
  const [before, isPanelInUse] = [document.activeElement, Boolean(place().open || place().write)];
  const openRow = all(document, "#view .item[aria-current]")
    .find((item) => item.offsetParent)
    ?.closest("[data-id]");
  draw();
  placeTabStops();
  const focused = document.activeElement;
  const isLost = !focused || focused === document.body || !isShown(focused);
  if (isPanelInUse && !wasPanelInUse) {
    opener = before;
    if (isLost) byId(place().open ? "thread" : "panel-title").focus();
  } else if (wasPanelInUse && !isPanelInUse && (isLost || (openRow && focused.closest("#panel")))) {
    const items = itemsOf(byId("view"));
    const id = openRow?.getAttribute("data-id");
    const heirs = [
      items.find((item) => item.closest(`[data-id="${id}"]`)),
      opener,
      items.find((item) => !item.tabIndex),
    ];
    const heir = heirs.find((element) => element && element !== document.body && isShown(element));
    (heir instanceof HTMLElement ? heir : byId("search")).focus({ preventScroll: true });
  }
  wasPanelInUse = isPanelInUse;
}
