// A message as a row of a list.

import { h } from "../core/dom.js";
import { myCopy, open, place } from "../core/state.js";
import { flatten, gist } from "../core/words.js";
import { route, tags, when } from "./widgets.js";

/** @import { Child } from "../core/dom.js" */

/**
 * @typedef {object} RowContent
 * @property {string} id What a bookmark knows the row by.
 * @property {boolean} isOpen
 * @property {Child[]} facts The first line, apart from the time.
 * @property {(Node | string)[]} title
 * @property {(Node | string)[]} detail The last line, which may be empty.
 */

/** The start of the body, unless that is the title already. @param {Message} message */
export function preview(message) {
  return message.subject ? [flatten(message.body)] : [];
}

/** @param {Message} message @param {(Node | string)[]} detail @param {(Node | string)[]} title @returns {Part} */
export function row(message, detail = preview(message), title = [gist(message)]) {
  const { id } = message;
  const isOpen = id === place().open;
  return {
    key: id,
    stamp: [message.recipients, message.retracted, isOpen, place().q, detail],
    build() {
      const facts = [route(message), ...tags(message)];
      return rowButton(message, { id, isOpen, facts, title, detail });
    },
  };
}

/** @param {Message} message What it opens. @param {RowContent} content */
export function rowButton(message, { id, isOpen, facts, title, detail }) {
  const isUnread = myCopy(message)?.status === "pending";
  const attributes = {
    class: isUnread ? "item row new" : "item row",
    tabindex: -1,
    "aria-current": isOpen && "true",
    "data-id": id,
    click: () => open(message),
  };
  return h(
    "button",
    attributes,
    h("span", { class: "facts" }, ...facts, when(message.sent_at)),
    h("span", { class: "title", dir: "auto" }, ...title),
    detail.length > 0 && h("span", { class: "detail", dir: "auto" }, ...detail),
  );
}
