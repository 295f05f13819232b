// A dialog that asks before something is done, and stays open with the reason if that fails.

import { h, setText } from "../core/dom.js";
import { complain, explain } from "./widgets.js";

/**
 * @typedef {object} Prompt
 * @property {string} id
 * @property {string} title
 * @property {import("../core/dom.js").Child[]} content
 * @property {string} verb The label of the button that does it.
 * @property {() => Promise<unknown>} act
 */

/** @param {Prompt} prompt */
export function openDialog({ id, title, content, verb, act }) {
  const dialog = h("dialog", { id, "aria-labelledby": `${id}-title` });
  const failure = h("p", { class: "failure", role: "alert" });
  const confirm = h("button", { class: "primary" }, verb);
  const back = h("button", { type: "button", click: () => dialog.close() }, "Back");
  const form = h("form", { class: "fields" }, ...content, failure, h("div", { class: "choices" }, back, confirm));
  const heading = h("h2", { id: `${id}-title`, dir: "auto" }, title);
  dialog.append(heading, form);

  /** @param {SubmitEvent} event */
  async function submit(event) {
    event.preventDefault();
    if (confirm.ariaDisabled === "true") return;

    confirm.ariaDisabled = "true";
    setText(confirm, `${verb}…`);
    setText(failure, "");
    try {
      await act();
      dialog.close();
    } catch (error) {
      if (dialog.open) setText(failure, explain(error));
      else complain(error);
    }
    confirm.ariaDisabled = "false";
    setText(confirm, verb);
  }

  form.onsubmit = submit;
  dialog.onclick = ignoreSecondClick;
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
}

/**
 * The second click of a double click submits nothing. It may have been aimed at what was there before.
 * @param {MouseEvent} event
 */
export function ignoreSecondClick(event) {
  if (event.detail > 1) event.preventDefault();
}

/**
 * @param {string} text
 * @param {HTMLElement} control
 */
export const labelled = (text, control) => h("label", {}, h("span", {}, text), control);
