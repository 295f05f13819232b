// A message as a row of a list.

import { h } from "../core/dom.js";
import { myCopy, open, place } from "../core/state.js";
import { route, tags, when } from "./widgets.js";
import { flatten, gist } from "../core/words.js";

/** @param {Message} message */
export const preview = (message) => (message.subject ? [flatten(message.body)] : []);

/** @param {Message} message @param {(Node | string)[]} detail @param {(Node | string)[]} title @returns {Part} */
export function row(message, detail = preview(message), title = [gist(message)]) {
  const isOpen = message.id === place().open;
  return {
    key: message.id,
    stamp: [message.recipients, message.retracted, isOpen, place().q, detail],
    build: () =>
      rowButton(message, { id: message.id, isOpen, facts: [route(message), ...tags(message)], title, detail }),
  };
}

/**
 * @param {Message} message What it opens.
 * @param {{id: string, isOpen: boolean, facts: import("../core/dom.js").Child[], title: (Node | string)[], detail: (Node | string)[]}} content
 */
export function rowButton(message, { id, isOpen, facts, title, detail }) {
  return h(
    "button",
    {
      class: `item row ${myCopy(message)?.status === "pending" ? "new" : ""}`,
      tabindex: -1,
      "aria-current": isOpen && "true",
      "data-id": id,
      click: () => open(message),
    },
    h("span", { class: "facts" }, ...facts, when(message.sent_at)),
    h("span", { class: "title", dir: "auto" }, ...title),
    detail.length > 0 && h("span", { class: "detail", dir: "auto" }, ...detail),
  );
}
