// The fields of the box to write in, and the draft that they show.
//
// Each place has a draft of its own. A draft may change while another is in the box, as when an upload
// or a send ends, so it is changed by its name.

import { byId, field } from "../core/dom.js";
import { place } from "../core/state.js";
import { draftName, keepDraft, readDraft, removeDraft } from "../parts/drafts.js";

export const form = field("composer", HTMLFormElement);

export const inputs = {
  to: field("to", HTMLInputElement),
  subject: field("subject", HTMLInputElement),
  task: field("task", HTMLInputElement),
  after: field("after", HTMLInputElement),
  due: field("due", HTMLInputElement),
  takers: field("takers", HTMLSelectElement),
  body: field("body", HTMLTextAreaElement),
  kind: field("kind", HTMLSelectElement),
  priority: field("priority", HTMLSelectElement),
  /** The uploads, as JSON. */
  files: field("files", HTMLInputElement),
  /** The id of the message that a reply is to, once that is fixed. */
  target: field("target", HTMLInputElement),
  /** What a reply does to its question, once the person has chosen. */
  verdict: field("verdict", HTMLInputElement),
};

let current = "";

/** The name of the draft that is in the box. */
export const currentDraft = () => current;

/** The name whose card the box was opened from. */
export const addressee = () => /^@(.+)/.exec(place().write)?.[1];

export const isSignal = () => !place().open && ["pause", "resume", "abort"].includes(inputs.kind.value);

/** @returns {Draft["values"]} */
export function values() {
  return Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, input.value]));
}

export function hasWords() {
  const typed = [inputs.body, inputs.files, inputs.subject, inputs.task, inputs.after];
  if (!addressee()) typed.push(inputs.to);
  return typed.some((input) => input.value);
}

/** Puts the draft of the reader's place in the box, if another is there. */
export function followPlace() {
  const name = draftName(place());
  if (name === current) return;

  current = name;
  byId("refusal").hidden = true;
  restore();
}

/** Fills the box from what is stored. A field that is right already keeps its caret. */
export function restore() {
  /** @type {Draft["values"]} */
  const stored = {
    to: addressee() ?? "",
    kind: place().write === "task" ? "request" : "notification",
    takers: "each",
    ...readDraft(current)?.values,
  };
  for (const [name, input] of Object.entries(inputs)) {
    const value = stored[name] ?? "";
    if (input.value !== value) input.value = value;
  }
}

/** Stores what is in the box. */
export function save() {
  setAttempt(current, readDraft(current)?.attempt);
}

/**
 * Records the send of a draft whose end is not known, or with `undefined` that there is none.
 * @param {string} name
 * @param {Attempt | undefined} attempt
 */
export function setAttempt(name, attempt) {
  if (name !== current) {
    const draft = readDraft(name);
    if (draft) keepDraft(name, { ...draft, attempt });
  } else if (hasWords() || attempt) {
    keepDraft(name, { values: values(), attempt });
  } else {
    // A type that was only chosen must never meet later words.
    removeDraft(name);
  }
}

/**
 * @param {string} name
 * @param {Draft | undefined} draft
 */
export function replaceDraft(name, draft) {
  if (draft) keepDraft(name, draft);
  else removeDraft(name);

  if (name === current) restore();
}
