// The open conversation.

import { get, post, Problem } from "./api.js";
import { focusBody } from "./composer.js";
import { all, byId, h, keepingPlace, reconcile } from "./dom.js";
import { Pager } from "./pager.js";
import { go, known, myCopy, place, redraw } from "./state.js";
import { age, complain, emptiness, explain, older, route, tag, tags } from "./widgets.js";
import { gist, owing, visible } from "./words.js";

const MOST_COPIES = 12;
const scroller = byId("thread");

// The one place where a string becomes markup. The server has made it harmless.
const markup = window.trustedTypes?.createPolicy("markdown", { createHTML: (html) => html });

/** @type {{id: string, message: Message, pager: Pager<Message>} | {id: string, fault: string} | undefined} */
let shown;
/** The message that was last scrolled to. */
let revealed = "";
/** The messages that the reader wants as they were written. @type {Set<string>} */
const unrendered = new Set();

/** The message that the reader opened, once it has come. */
export const openMessage = () => (shown?.id === place().open && "message" in shown ? shown.message : undefined);

/** Its thread's id, which stays the same while the next message is on its way. */
export const openThread = () => (place().open && shown && "message" in shown ? shown.message.thread : "");

export async function loadThread() {
  const id = place().open;
  if (!id) return void (shown = undefined);
  try {
    /** @type {Message} */
    const message = await get(`messages/${id}`, { format: "html" });
    const path = `threads/${message.thread}`;
    /** @type {Pager<Message>} */
    const pager =
      shown && "pager" in shown && shown.pager.path === path ? shown.pager : new Pager(path, { format: "html" }, 30);
    await pager.refresh();
    if (id === place().open) shown = { id, message, pager };
  } catch (error) {
    if (!(error instanceof Problem && ["not_found", "invalid"].includes(error.code))) throw error;
    shown = { id, fault: explain(error) };
  }
}

/** Returns the thread's title. */
export function drawThread() {
  if (!shown || "fault" in shown) {
    reconcile(scroller, shown ? [emptiness(shown.fault)] : []);
    revealed = "";
    return "Thread";
  }
  const { message, pager } = shown;
  /** @type {(it: Message) => Part} */
  const part = (it) => ({
    key: it.id,
    stamp: [it.recipients, it.retracted, unrendered.has(it.id)],
    build: () => letter(it),
  });
  const messages = pager.items.toReversed();
  // In a long thread, it may lie before all that has been fetched.
  const apart = messages.some((it) => it.id === message.id) ? [] : [message];
  keepingPlace(scroller, () => reconcile(scroller, [...apart.map(part), ...older(pager), ...messages.map(part)]));
  for (const element of all(scroller, ".letter")) {
    element.classList.toggle("chosen", element.dataset.id === message.id && messages.length > 1);
    if (element.dataset.id === message.id && revealed !== message.id) element.scrollIntoView({ block: "start" });
  }
  revealed = message.id;
  markWhatIsSeen();
  return gist(apart[0] ?? messages[0] ?? message);
}

/** @type {Set<string>} */
const marking = new Set();

/** A person has read what has been on their screen. An agent's mail is left for the agent. */
export function markWhatIsSeen() {
  if (document.hidden || !known.me.addresses.includes("human")) return;
  const frame = scroller.getBoundingClientRect();
  for (const element of all(scroller, ".letter.new")) {
    const [id, { top, bottom }] = [element.dataset.id ?? "", element.getBoundingClientRect()];
    if (top < frame.bottom && bottom > frame.top && !marking.has(id)) {
      marking.add(id);
      post(`messages/${id}/read`).catch(complain);
    }
  }
}

/** @param {Message} message */
function letter(message) {
  const { id, recipients } = message;
  const mine = myCopy(message);
  const isNew = mine?.status === "pending" || mine?.status === "delivered";
  /** @type {(label: string, click: () => unknown) => HTMLElement} */
  const action = (label, click) => h("button", { class: "quiet", click }, label);
  const act = (/** @type {string} */ verb) => post(`messages/${id}/${verb}`).catch(complain);
  const reply = () => {
    go({ open: id }, true);
    focusBody();
  };
  const toggle = () => {
    if (!unrendered.delete(id)) unrendered.add(id);
    redraw();
  };
  const isRetractable = message.from === known.me.name && !message.retracted;
  return h(
    "article",
    { class: `letter ${isNew ? "new" : ""} ${message.retracted ? "retracted" : ""}`, "data-id": id },
    h(
      "header",
      { class: "facts" },
      route(message),
      message.by === "person" && tag("person", "good"),
      message.remote && tag(`on ${visible(message.machine)}`),
      message.forwarded_from && tag(`written by ${message.forwarded_from}`),
      ...tags(message),
      age(message.sent_at),
    ),
    message.subject && h("h3", {}, visible(message.subject)),
    body(message),
    message.data !== null &&
      h("details", {}, h("summary", {}, "Data"), h("pre", {}, visible(JSON.stringify(message.data, null, 2)))),
    h(
      "p",
      { class: "fates" },
      h("code", {}, id.slice(0, 8)),
      message.task && h("span", {}, `task ${visible(message.task)}`),
      ...recipients.slice(0, MOST_COPIES).map(fate),
      recipients.length > MOST_COPIES && h("span", {}, `and ${recipients.length - MOST_COPIES} more`),
    ),
    h(
      "footer",
      {},
      message.by !== "system" && action("Reply", reply),
      mine &&
        message.ack_required &&
        mine.status !== "acked" &&
        owing(message).includes(mine) &&
        action("Ack", () => act("ack")),
      isRetractable && action("Retract", () => confirm(`Take back "${gist(message)}"?`) && act("retract")),
      message.body && action(unrendered.has(id) ? "Rendered" : "Source", toggle),
    ),
  );
}

/** @param {Message} message */
function body({ id, body, html = "" }) {
  if (unrendered.has(id)) return h("div", { class: "body" }, h("pre", { class: "source" }, visible(body)));
  const element = h("div", { class: "body" });
  element.innerHTML = markup?.createHTML(html) ?? html;
  for (const link of element.querySelectorAll("a"))
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer" });
  return element;
}

/** @param {Recipient} copy */
function fate({ name, status, answer, reason }) {
  return h("span", {}, `${name}: ${answer ? "answered" : status}${reason ? ` (${visible(reason)})` : ""}`);
}
