// The box to write in. The address alone decides whom it writes to, so no slow answer can send words astray.

import { isProblem, post, Problem, upload } from "../core/api.js";
import { byId, field, h, reconcile, setText } from "../core/dom.js";
import { draftName, keepDraft, readDraft } from "../parts/drafts.js";
import { bookmark } from "../parts/scroller.js";
import { go, known, myCopy, opened, place } from "../core/state.js";
import { complain, explain, report } from "../parts/widgets.js";
import { gist, list, owing, size, visible } from "../core/words.js";

const SIGNALS = ["pause", "resume", "abort"];

/** The refusals that a person may overrule, by the flag that the server's hint names. */
const OVERRULINGS = [
  { flag: "--allow-secret", label: "It is no secret: send it", consent: { allow_secret: true } },
  { flag: "--new", label: "Send it, to wait until that name joins", consent: { new: true } },
];

const form = field("composer", HTMLFormElement);
const inputs = {
  to: field("to", HTMLInputElement),
  subject: field("subject", HTMLInputElement),
  task: field("task", HTMLInputElement),
  after: field("after", HTMLInputElement),
  due: field("due", HTMLInputElement),
  takers: field("takers", HTMLSelectElement),
  body: field("body", HTMLTextAreaElement),
  /** The uploads, as JSON. */
  files: field("files", HTMLInputElement),
  kind: field("kind", HTMLSelectElement),
  priority: field("priority", HTMLSelectElement),
};

/** The name of the draft that is in the box. */
let current = "";
/** @type {Draft["tried"]} */
let tried;
/** The names of the drafts that are on their way. @type {Set<string>} */
const sending = new Set();

/** How many files are on their way into each draft. @type {Map<string, number>} */
const uploading = new Map();

/** @param {string | undefined} text @returns {Upload[]} */
const uploads = (text) => JSON.parse(text || "[]");

const isBusy = (/** @type {string} */ name) => sending.has(name) || Boolean(uploading.get(name));

const values = () => Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value]));

/** The name whose card the box was opened from. */
const addressee = () => /^@(.+)/.exec(place().write)?.[1];

/** A draft with nothing typed is not kept, so a type that was only chosen never meets later words. */
function save() {
  const typed = [
    inputs.body,
    inputs.files,
    inputs.subject,
    inputs.task,
    inputs.after,
    ...(addressee() ? [] : [inputs.to]),
  ];
  keepDraft(current, typed.some((input) => input.value) ? { values: values(), tried } : undefined);
}

function restore() {
  const draft = readDraft(current);
  /** @type {Record<string, string | undefined>} */
  const start = { to: addressee(), kind: place().write === "task" ? "request" : undefined, ...draft?.values };
  form.reset();
  for (const [name, input] of Object.entries(inputs)) input.value = start[name] ?? input.value;
  tried = draft?.tried;
  byId("refusal").hidden = true;
  drawLabels();
}

export function setUpComposer() {
  form.oninput = () => {
    if (!inputs.body.value) tried = undefined;
    byId("refusal").hidden = true;
    save();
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
  const picker = field("picker", HTMLInputElement);
  byId("attach").onclick = () => picker.click();
  picker.onchange = () => {
    attach([...(picker.files ?? [])]);
    picker.value = "";
  };
  form.onpaste = ({ clipboardData }) => attach([...(clipboardData?.files ?? [])]);
  // Another tab has changed this draft, or has sent it.
  addEventListener("storage", ({ key }) => key === current && restore());
}

/** They join the draft that is in the box now, wherever the reader is when they are up. @param {File[]} files */
async function attach(files) {
  const [name, start] = [current, values()];
  const count = (/** @type {number} */ more) => {
    uploading.set(name, (uploading.get(name) ?? 0) + more);
    drawLabels();
  };
  count(files.length);
  for (const file of files) {
    await upload(file).then((done) => changeFiles(name, start, (all) => [...all, done]), complain);
    count(-1);
  }
}

/** @param {string} name @param {Draft["values"]} start For a draft that is not kept. @param {(all: Upload[]) => Upload[]} change */
function changeFiles(name, start, change) {
  const kept = name === current ? values() : (readDraft(name)?.values ?? start);
  const all = change(uploads(kept.files));
  const files = all.length ? JSON.stringify(all) : "";
  if (name !== current) return keepDraft(name, { values: { ...kept, files } });
  inputs.files.value = files;
  form.dispatchEvent(new Event("input"));
}

function drawFiles() {
  const chip = (/** @type {Upload} */ file) => {
    const click = () => changeFiles(current, {}, (all) => all.filter((it) => it.id !== file.id));
    const label = `${visible(file.name)} (${size(file.size)})`;
    const build = () =>
      h("button", { type: "button", class: "quiet", "aria-label": `Remove ${label}`, click }, `${label} ×`);
    return { key: file.id, build };
  };
  const waiting = uploading.get(current) ? [{ key: "waiting", build: () => h("span", {}, "Uploading…") }] : [];
  const parts = [...uploads(inputs.files.value).map(chip), ...waiting];
  reconcile(byId("attached"), parts);
  byId("attached").hidden = !parts.length;
}

/** Opens the box for a new message. @param {Place["write"]} what */
export function write(what) {
  go({ open: "", write: what });
  (inputs.to.value ? inputs.body : inputs.to).focus();
}

export const focusBody = () => inputs.body.focus();

export function drawComposer() {
  if (current !== draftName(place())) {
    current = draftName(place());
    restore();
  }
  const addresses = new Set([...known.agents.flatMap((agent) => [agent.name, ...agent.groups]), "all"]);
  reconcile(
    byId("addresses"),
    [...addresses].map((value) => ({ key: value, build: () => h("option", { value }) })),
  );
  drawLabels();
}

function drawLabels() {
  const [{ open }, original] = [place(), opened()];
  const kind = open ? "" : inputs.kind.value;
  const isSignal = SIGNALS.includes(kind);
  form.hidden = original?.by === "system";
  byId("addressing").hidden = inputs.kind.hidden = Boolean(open);
  byId("ordering").hidden = kind !== "request";
  byId("replying").hidden = !open;
  inputs.to.readOnly = Boolean(addressee());
  inputs.priority.hidden = isSignal;
  inputs.body.placeholder = isSignal ? "Why (optional)" : "Write in Markdown; Ctrl+Enter sends";
  const { name, by } = known.me;
  setText(byId("sender"), name && `as ${name}${by === "person" ? "" : ", marked as an agent"}`);
  setText(byId("replying"), original ? describeReply(original) : `Reply to message ${open.slice(0, 8)}`);
  setText(byId("send"), isSignal ? `Send ${kind}` : "Send");
  byId("send").ariaDisabled = String(isBusy(current));
  drawFiles();
}

/** @param {Message} message */
function describeReply(message) {
  const mine = myCopy(message);
  const isOwed = mine && owing(message).includes(mine);
  const to =
    !mine && message.from === known.me.name ? list(message.to) : (isOwed && message.forwarded_from) || message.from;
  return `${isOwed ? "Answer" : "Reply to"} ${to}: ${gist(message)}`;
}

/** What is in the box, as the API takes it. */
function compose() {
  const given = (/** @type {keyof typeof inputs} */ name) => inputs[name].value.trim() || undefined;
  const [kind, body, priority] = [inputs.kind.value, inputs.body.value, given("priority")];
  const attach = uploads(inputs.files.value).map((it) => it.id);
  if (place().open) return { reply_to: place().open, body, priority, attach };
  const mail = { to: given("to"), subject: given("subject"), body, attach };
  if (SIGNALS.includes(kind)) return { ...mail, signal: kind };
  const order = { task: given("task"), after: given("after"), due: given("due"), one: given("takers") === "one" };
  return { ...mail, type: kind, priority, ...(kind === "request" && order) };
}

/** @param {object} consent What the person has overruled, for exactly what is in the box. */
async function send(consent) {
  const [name, message] = [current, compose()];
  if (isBusy(name)) return;
  if ("to" in message && !message.to) return inputs.to.focus();
  if (!message.body.trim() && !message.attach.length && !("signal" in message)) return focusBody();
  // The key is kept before the request goes, so that any later try of the same message is known for one.
  const text = JSON.stringify(message);
  if (tried?.text !== text) tried = { text, key: `page-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}` };
  save();
  sending.add(name);
  drawLabels();
  try {
    const sent = await post("messages", { ...message, ...consent, key: tried.key });
    useUp(name, message, sent);
    report(
      `Sent to ${list(sent.to)}`,
      sent.remarks?.filter((remark) => !remark.startsWith("that key was used")),
    );
  } catch (error) {
    if (name === current) refuse(error, text === JSON.stringify(compose()) ? consent : undefined);
    else report(`"${message.body.slice(0, 30)}" is still a draft`, [explain(error)]);
  } finally {
    sending.delete(name);
    drawLabels();
  }
}

/** Takes what was sent out of its draft. The reader may have typed on meanwhile. @param {string} name @param {{ body: string, attach: string[] }} message @param {Message} sent */
function useUp(name, { body, attach }, sent) {
  const { to = "", body: typed = "", files } = readDraft(name)?.values ?? {};
  const rest = typed.startsWith(body) ? typed.slice(body.length).trimStart() : typed;
  const later = uploads(files).filter((it) => !attach.includes(it.id));
  const left = { to, body: rest, files: later.length ? JSON.stringify(later) : "" };
  keepDraft(name, rest || left.files ? { values: left } : undefined);
  if (name !== current) return;
  restore();
  if (place().open) go({ in: bookmark(sent.id) }, true);
  else if (!rest && !left.files) go({ write: "" }, true);
}

/** @param {unknown} error @param {object | undefined} consent Missing if the box has changed since. */
function refuse(error, consent) {
  const way = OVERRULINGS.find(({ flag }) => error instanceof Problem && error.hint?.includes(flag));
  const click = () => send({ ...consent, ...way?.consent });
  const doubt = isProblem(error, "unreachable") ? " Send it again as it is, and it will arrive only once." : "";
  byId("refusal").replaceChildren(
    explain(error) + doubt,
    way && consent ? h("button", { type: "button", click }, way.label) : "",
  );
  byId("refusal").hidden = false;
}
