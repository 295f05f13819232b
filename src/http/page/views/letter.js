// One message in its thread, whole.

import { retract } from "../parts/actions.js";
import { post } from "../core/api.js";
import { attachment } from "../parts/attachment.js";
import { focusBody } from "./composer.js";
import { h, reconcile } from "../core/dom.js";
import { draftName, readDraft } from "../parts/drafts.js";
import { known, myCopy, open, place } from "../core/state.js";
import { timelineAt } from "./timeline.js";
import { action, complain, route, tag, tags, when } from "../parts/widgets.js";
import { gist, owing, visible } from "../core/words.js";

const MOST_COPIES = 12;

// The one place where a string becomes markup. The server has made it harmless.
const markup = window.trustedTypes?.createPolicy("markdown", { createHTML: (html) => html });

/** @param {Message} message @param {() => string} position Where the reader is in the thread. @returns {Part} */
export function letter(message, position) {
  const { id, recipients } = message;
  const mine = myCopy(message);
  const isNew = mine?.status === "pending" || mine?.status === "delivered";
  const wantsAck = mine && message.ack_required && mine.status !== "acked" && owing(message).includes(mine);
  const hasDraft = id !== place().open && Boolean(readDraft(draftName({ open: id })));
  const reply = () => {
    open(message, { in: position() }, true);
    focusBody();
  };
  const header = () =>
    h(
      "header",
      { class: "facts" },
      route(message),
      message.by === "person" && tag("person", "good"),
      message.remote && tag(`on ${visible(message.machine)}`),
      message.forwarded_from && tag(`written by ${message.forwarded_from}`),
      ...tags(message),
      when(message.sent_at),
    );
  const fates = () =>
    h(
      "p",
      { class: "fates" },
      h("code", {}, id.slice(0, 8)),
      ...recipients.slice(0, MOST_COPIES).map(fate),
      recipients.length > MOST_COPIES && h("span", {}, `and ${recipients.length - MOST_COPIES} more`),
    );
  const footer = () =>
    h(
      "footer",
      {},
      message.by !== "system" && action(hasDraft ? "Go on with your draft" : "Reply", reply),
      wantsAck && action("Ack", () => post(`messages/${id}/ack`).catch(complain)),
      message.from === known.me.name && !message.retracted && action("Retract", () => retract(id, gist(message))),
      action("In the timeline", () => showInTimeline(message, position())),
    );
  const stamp = [recipients, message.retracted, hasDraft];
  return {
    key: id,
    build: () => h("article", { class: "letter", "data-id": id }),
    update(article) {
      article.classList.toggle("new", isNew);
      article.classList.toggle("retracted", message.retracted);
      reconcile(article, [
        { key: "header", stamp, build: header },
        // Built once, so that a receipt undoes nothing that the reader has selected, scrolled or unfolded.
        { key: "content", build: () => content(message) },
        { key: "fates", stamp, build: fates },
        { key: "footer", stamp, build: footer },
      ]);
    },
  };
}

/** @param {Message} message */
function content(message) {
  const { subject, html = "", data_text } = message;
  return h(
    "div",
    {},
    subject && h("h3", { dir: "auto" }, visible(subject)),
    body(html),
    data_text && h("details", {}, h("summary", {}, "Data"), h("pre", { tabindex: 0 }, visible(data_text))),
    ...message.attachments.map((file, n) => attachment(message, file, n)),
  );
}

/** @param {Message} message @param {string} position */
function showInTimeline(message, position) {
  const coversIt = matchMedia("(width < 760px)").matches;
  open(message, { ...timelineAt(message.id), agent: "", ...(coversIt ? { open: "" } : { in: position }) });
}

/** @param {string} html */
function body(html) {
  const element = h("div", { class: "body" });
  element.innerHTML = markup?.createHTML(html) ?? html;
  for (const link of element.querySelectorAll("a"))
    Object.assign(link, { target: "_blank", rel: "noopener noreferrer" });
  // So that the keyboard can scroll them.
  for (const wide of element.querySelectorAll("pre, table")) wide.setAttribute("tabindex", "0");
  return element;
}

/** @param {Recipient} copy */
function fate({ name, status, answer, reason }) {
  return h("span", {}, `${name}: ${answer ? "answered" : status}${reason ? ` (${visible(reason)})` : ""}`);
}
