// Sending a draft, so that it arrives once whatever becomes of the server.
//
// Before the request goes, the draft stores an attempt with a key. The key stays until the page knows
// how the attempt ended, however the draft is edited, and the server keeps only one message for a key.
// If the draft differs from the message that arrived, the person is asked before it goes too.

import { get, isProblem, post, Problem } from "../core/api.js";
import { byId, h, setText } from "../core/dom.js";
import { go, place, redraw } from "../core/state.js";
import { gist, list } from "../core/words.js";
import { readDraft } from "../parts/drafts.js";
import { bookmark } from "../parts/scroller.js";
import { complain, explain, report } from "../parts/widgets.js";
import { currentDraft, inputs, isSignal, replaceDraft, setAttempt, values } from "./box.js";
import { formatUploads, isUploading, parseUploads } from "./files.js";
import { fixTarget, replyFields } from "./replying.js";

/** The refusals that a person may overrule, by the flag that the server's hint names. */
const OVERRULINGS = [
  { flag: "--allow-secret", label: "It is no secret: send it", consent: { allow_secret: true } },
  { flag: "--new", label: "Send it, to wait until that name joins", consent: { new: true } },
];

/** The errors after which the message may have been kept all the same. */
const DOUBTFUL_ERRORS = ["unreachable", "failed"];

/**
 * The names of the drafts that are on their way.
 * @type {Set<string>}
 */
const sending = new Set();

export function setUpSending() {
  byId("send-too").onclick = sendAsSecondMessage;
  byId("discard").onclick = () => finish(currentDraft(), undefined);
}

function canSend() {
  const name = currentDraft();
  return !sending.has(name) && !isUploading(name) && !readDraft(name)?.attempt?.arrived;
}

export function drawSending() {
  const arrived = readDraft(currentDraft())?.attempt?.arrived;
  byId("arrived").hidden = !arrived;
  setText(byId("arrived-text"), arrived ?? "");

  setText(byId("send"), isSignal() ? `Send ${inputs.kind.value}` : "Send");
  byId("send").ariaDisabled = String(!canSend());
}

/** @param {keyof typeof inputs} name */
const given = (name) => inputs[name].value.trim() || undefined;

/** What is in the box, as the API takes it. */
function compose() {
  const content = { body: inputs.body.value, attach: parseUploads(inputs.files.value).map((file) => file.id) };
  if (place().open) return { ...content, ...replyFields(), priority: given("priority") };

  const mail = { ...content, to: given("to"), subject: given("subject") };
  if (isSignal()) return { ...mail, signal: given("kind") };

  const note = { ...mail, type: given("kind"), priority: given("priority") };
  if (note.type !== "request") return note;
  return { ...note, task: given("task"), after: given("after"), due: given("due"), one: given("takers") === "one" };
}

/** The field that must be filled in before the box can be sent. */
function missingField() {
  if (!place().open && !given("to")) return inputs.to;
  if (!given("body") && !given("files") && !isSignal()) return inputs.body;
  return undefined;
}

const newKey = () => `page-${crypto.getRandomValues(new BigUint64Array(2)).join("-")}`;

/** @param {object} consent What the person has overruled, for exactly what is in the box. */
export async function send(consent = {}) {
  if (!canSend()) return;
  const missing = missingField();
  if (missing) return missing.focus();

  fixTarget();
  const name = currentDraft();
  const sentValues = values();
  const earlier = readDraft(name)?.attempt;
  const attempt = earlier ?? { key: newKey(), values: sentValues };
  setAttempt(name, attempt);

  sending.add(name);
  byId("refusal").hidden = true;
  drawSending();
  try {
    /** @type {Sent} */
    const sent = await post("messages", { ...compose(), ...consent, key: attempt.key });
    if (sent.duplicate) concludeLate(name, attempt, sent);
    else conclude(name, { key: attempt.key, values: sentValues }, sent);
  } catch (error) {
    if (!earlier && !isProblem(error, ...DOUBTFUL_ERRORS)) setAttempt(name, undefined);
    showRefusal(name, error, areEqual(sentValues, values()) ? consent : undefined);
  }
  sending.delete(name);
  redraw();
}

function sendAsSecondMessage() {
  setAttempt(currentDraft(), undefined);
  send();
}

/** Asks the server what became of the draft in the box, if its send got no answer. */
export async function loadAttempt() {
  const name = currentDraft();
  const attempt = readDraft(name)?.attempt;
  if (!attempt || attempt.arrived || sending.has(name)) return;

  try {
    /** @type {Sent} */
    const sent = await get(`keys/${attempt.key}`);
    if (!sending.has(name)) concludeLate(name, attempt, sent);
  } catch (error) {
    if (!isProblem(error, "not_found")) throw error;
  }
}

/**
 * Takes what was just sent out of its draft. The reader may have typed on meanwhile.
 * @param {string} name
 * @param {Attempt} attempt
 * @param {Sent} sent
 */
function conclude(name, attempt, sent) {
  report(`Sent to ${sent.outcome}`, sent.remarks);

  const draft = readDraft(name);
  if (draft?.attempt?.key !== attempt.key) return;

  const { to = "", body = "", files } = draft.values;
  const sentBody = attempt.values.body ?? "";
  if (!body.startsWith(sentBody)) return markArrived(name, attempt, sent);

  const sentIds = parseUploads(attempt.values.files).map((file) => file.id);
  const laterFiles = parseUploads(files).filter((file) => !sentIds.includes(file.id));
  const rest = { to, body: body.slice(sentBody.length).trimStart(), files: formatUploads(laterFiles) };
  finish(name, rest.body || rest.files ? { values: rest } : undefined, sent);
}

/**
 * Deals with the news that an attempt which got no answer has arrived.
 * @param {string} name
 * @param {Attempt} attempt
 * @param {Sent} sent
 */
function concludeLate(name, attempt, sent) {
  const draft = readDraft(name);
  if (draft?.attempt?.key !== attempt.key) return;

  if (name === currentDraft()) byId("refusal").hidden = true;
  // Several versions may have gone out under the key, so the text that arrived is compared too.
  const isUnchanged = areEqual(draft.values, attempt.values) && sent.body.trim() === draft.values.body?.trim();
  if (!isUnchanged) return markArrived(name, attempt, sent);

  report(`Sent to ${sent.outcome}`);
  finish(name, undefined, sent);
}

/**
 * @param {string} name
 * @param {Attempt} attempt
 * @param {Message} sent
 */
function markArrived(name, attempt, sent) {
  const arrived = `This was already sent to ${list(sent.to)}, as "${gist(sent)}".`;
  setAttempt(name, { ...attempt, arrived });
}

/**
 * Leaves only `rest` of a draft. If the draft is in the box, this shows the reply or closes the box.
 * @param {string} name
 * @param {Draft | undefined} rest
 * @param {Message} [sent]
 */
function finish(name, rest, sent) {
  replaceDraft(name, rest);
  if (name !== currentDraft()) return;

  if (place().open && sent) go({ in: bookmark(sent.id) }, true);
  else if (!rest) go({ write: "" }, true);
}

/**
 * @param {Draft["values"]} one
 * @param {Draft["values"]} other
 */
const areEqual = (one, other) => Object.keys(inputs).every((name) => one[name] === other[name]);

/**
 * @param {string} name
 * @param {unknown} error
 * @param {object | undefined} consent It is missing if the box has changed since the send.
 */
function showRefusal(name, error, consent) {
  if (name !== currentDraft()) return complain(`A message is still a draft. ${explain(error)}`);

  const refusal = byId("refusal");
  refusal.replaceChildren(explain(error));
  if (isProblem(error, "unreachable")) refusal.append(" If you send it again, it will arrive only once.");

  const hint = error instanceof Problem ? error.hint : null;
  const overruling = OVERRULINGS.find(({ flag }) => hint?.includes(flag));
  if (overruling && consent) {
    const click = () => send({ ...consent, ...overruling.consent });
    refusal.append(h("button", { type: "button", click }, overruling.label));
  }
  refusal.hidden = false;
}
