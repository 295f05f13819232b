// The box to write in. What is typed is kept, for each thread, until it is sent.

import { post, Problem } from "./api.js";
import { byId, field, h, reconcile, setText } from "./dom.js";
import { go, known, myCopy, place } from "./state.js";
import { explain, toast } from "./widgets.js";
import { gist, list, owing } from "./words.js";

const SIGNALS = ["pause", "resume", "abort"];

const form = field("composer", HTMLFormElement);
const inputs = {
  to: field("to", HTMLInputElement),
  subject: field("subject", HTMLInputElement),
  body: field("body", HTMLTextAreaElement),
  kind: field("kind", HTMLSelectElement),
  priority: field("priority", HTMLSelectElement),
};

/** What is being answered. @type {Message | undefined} */
let original;
/** Where the draft in the box is kept. */
let draftKey = "";
/** A thread is open, but has yet to come, so it is not known whom a reply would reach. */
let isUnsure = false;
let isSending = false;

const values = () => Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value]));

function keepDraft() {
  try {
    sessionStorage.setItem(draftKey, JSON.stringify(values()));
  } catch {
    toast("This draft is too long to be kept if you leave it", true);
  }
}

function restoreDraft() {
  /** @type {Record<string, string>} */
  const draft = JSON.parse(sessionStorage.getItem(draftKey) ?? "{}");
  form.reset();
  for (const [name, input] of Object.entries(inputs)) input.value = draft[name] ?? input.value;
  byId("refusal").hidden = true;
}

export function setUpComposer() {
  form.oninput = () => {
    keepDraft();
    drawLabels();
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    send({});
  };
  form.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    if (event.ctrlKey || event.metaKey) form.requestSubmit();
    // Enter in a one-line field would send a message that is half written.
    else if (event.target instanceof HTMLInputElement) inputs.body.focus();
    else return;
    event.preventDefault();
  };
}

/** Starts a new message. @param {string} [name] */
export function writeTo(name) {
  go({ open: "" });
  document.body.classList.add("writing");
  inputs.to.value = name ?? inputs.to.value;
  (inputs.to.value ? inputs.body : inputs.to).focus();
  keepDraft();
}

export const focusBody = () => inputs.body.focus();

/** @param {Message | undefined} opened @param {string} thread */
export function drawComposer(opened, thread) {
  original = opened;
  isUnsure = Boolean(place().open) && (!opened || opened.by === "system");
  const key = `draft ${place().open ? thread : "new"}`;
  if (key !== draftKey) {
    // What was typed while the thread was on its way belongs to it.
    const isCarried = draftKey === "draft " && inputs.body.value !== "" && Boolean(thread);
    if (isCarried) sessionStorage.removeItem(draftKey);
    draftKey = key;
    (isCarried ? keepDraft : restoreDraft)();
  }
  const addresses = new Set([...known.agents.flatMap((agent) => [agent.name, ...agent.groups]), "all"]);
  reconcile(
    byId("addresses"),
    [...addresses].map((value) => ({ key: value, build: () => h("option", { value }) })),
  );
  drawLabels();
}

function drawLabels() {
  const isReply = Boolean(place().open);
  const isSignal = !isReply && SIGNALS.includes(inputs.kind.value);
  form.hidden = original?.by === "system";
  byId("addressing").hidden = inputs.kind.hidden = isReply;
  byId("replying").hidden = !isReply;
  inputs.priority.hidden = isSignal;
  inputs.body.placeholder = isSignal ? "Why (optional)" : "Write in Markdown; Ctrl+Enter sends";
  setText(byId("sender"), `as ${known.me.name}${known.me.by === "person" ? "" : ", marked as an agent"}`);
  setText(byId("replying"), original ? describeReply(original) : "Reply");
  byId("send").ariaDisabled = String(isSending || isUnsure);
}

/** @param {Message} message */
function describeReply(message) {
  const mine = myCopy(message);
  const isOwed = mine && owing(message).includes(mine);
  const to =
    !mine && message.from === known.me.name ? list(message.to) : (isOwed && message.forwarded_from) || message.from;
  return `${isOwed ? "Answer" : "Reply to"} ${to}: ${gist(message)}`;
}

/** @param {{allow_secret?: boolean}} consent */
async function send(consent) {
  if (isSending || isUnsure) return;
  const [key, draft] = [draftKey, JSON.stringify(values())];
  const [kind, body, priority] = [inputs.kind.value, inputs.body.value, inputs.priority.value || undefined];
  const how = SIGNALS.includes(kind) ? { signal: kind } : { type: kind, priority };
  const message = original
    ? { reply_to: original.id, body, priority }
    : { to: inputs.to.value, subject: inputs.subject.value.trim() || undefined, body, ...how };
  if (!original && !inputs.to.value.trim()) return inputs.to.focus();
  if (!body.trim() && !("signal" in message)) return focusBody();
  isSending = true;
  drawLabels();
  try {
    const sent = await post("messages", { ...message, ...consent });
    // The reader may have typed on, or gone elsewhere, while it was being sent.
    if (key !== draftKey || draft === JSON.stringify(values())) {
      sessionStorage.removeItem(key);
      if (key === draftKey) restoreDraft();
      if (key === draftKey) document.body.classList.remove("writing");
    }
    toast([`Sent to ${list(sent.to)}`, ...(sent.remarks ?? [])].join("; "), Boolean(sent.remarks?.length));
  } catch (error) {
    const mayInsist = key === draftKey && error instanceof Problem && error.hint?.includes("--allow-secret");
    const insist = h(
      "button",
      { type: "button", click: () => send({ allow_secret: true }) },
      "It is no secret: send it",
    );
    byId("refusal").replaceChildren(explain(error), mayInsist ? insist : "");
    byId("refusal").hidden = false;
  } finally {
    isSending = false;
    drawLabels();
  }
}
