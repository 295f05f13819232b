// A dialog that fills the window, for what is too large to read in a thread.

import { h } from "../core/dom.js";

/**
 * @param {string} title
 * @param {HTMLElement} content It has the keyboard at first, so that the keys scroll it.
 * @param {...HTMLElement} tools
 */
export function openViewer(title, content, ...tools) {
  const dialog = h("dialog", { class: "viewer", "aria-label": title });
  const close = h("button", { class: "quiet", "aria-label": "Close", click: () => dialog.close() }, "✕");
  dialog.append(h("header", {}, h("h2", {}, title), ...tools, close), content);
  dialog.onclose = () => dialog.remove();

  document.body.append(dialog);
  dialog.showModal();
  content.focus();
}
