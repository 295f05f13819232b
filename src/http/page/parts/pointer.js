// Keeping a card's buttons under the pointer while the cards around them grow and shrink.
//
// The pane scrolls by as much as the buttons have moved. A pane that cannot scroll so far gets spare
// room at its top or its end, until the pointer leaves it.

/**
 * Runs `change`, and puts back the row of buttons that the pointer is on.
 * @param {() => void} change
 */
export function keepingPointer(change) {
  const controls = document.querySelector(".controls:hover");
  const pane = controls?.closest(".scroll");
  if (!controls || !(pane instanceof HTMLElement)) return change();

  const before = controls.getBoundingClientRect();
  const partBefore = controls.parentElement?.dataset.part;
  change();
  const after = controls.getBoundingClientRect();

  // A card that has gone to another part of the board must not take the reader along.
  const hasOnlyShifted = controls.isConnected && controls.parentElement?.dataset.part === partBefore;
  const shift = after.top - before.top;
  if (hasOnlyShifted && Math.abs(shift) >= 1) scrollWithSpareRoom(pane, pane.scrollTop + shift);
}

/**
 * @param {HTMLElement} pane
 * @param {number} top
 */
function scrollWithSpareRoom(pane, top) {
  if (top < 0) {
    const spare = parseFloat(pane.style.paddingTop) || 0;
    pane.style.paddingTop = `${spare - top}px`;
  } else {
    pane.style.setProperty("--reach", `${Math.ceil(top)}px`);
  }
  pane.scrollTop = top;
  pane.onpointerleave = () => removeSpareRoom(pane);
}

/** @param {HTMLElement} pane */
function removeSpareRoom(pane) {
  pane.style.removeProperty("padding-top");
  pane.style.removeProperty("--reach");
}
