// The box to write in. The address alone decides which draft it shows, so no slow answer can send words astray.
//
// Its parts are in `composer/`: `box` has the fields and their draft, `files` the attachments, `replying`
// the target of a reply, and `sending` the way to the server.

import {
  addressee,
  currentDraft,
  followPlace,
  form,
  hasWords,
  inputs,
  isSignal,
  restore,
  save,
  setAttempt,
} from "../composer/box.js";
import { attach, drawFiles } from "../composer/files.js";
import { drawReplying, fixTarget, question, setUpReplying } from "../composer/replying.js";
import { drawSending, send, setUpSending } from "../composer/sending.js";
import { byId, field, h, reconcile, setText } from "../core/dom.js";
import { isChangeOf } from "../core/project.js";
import { go, known, opened, place } from "../core/state.js";
import { ignoreSecondClick } from "../parts/dialog.js";
import { isShown } from "../parts/focus.js";
import { complain } from "../parts/widgets.js";

const picker = field("picker", HTMLInputElement);

export function setUpComposer() {
  setUpReplying();
  setUpSending();

  form.oninput = onInput;
  form.onkeydown = onKey;
  form.onsubmit = onSubmit;
  byId("send").onclick = ignoreSecondClick;
  addEventListener("storage", onStorage);

  byId("attach").onclick = () => picker.click();
  picker.onchange = attachPicked;
  form.onpaste = (event) => attach([...(event.clipboardData?.files ?? [])]);
  addEventListener("dragover", onDragOver);
  addEventListener("dragleave", () => form.classList.remove("dropping"));
  addEventListener("drop", onDrop);
}

/** @param {Event} event */
function onInput(event) {
  // Whoever empties the box begins another message.
  if (event.target === inputs.body && !inputs.body.value) setAttempt(currentDraft(), undefined);

  byId("refusal").hidden = true;
  fixTarget();
  save();
  drawFields();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.key !== "Enter" || event.isComposing) return;

  if (event.ctrlKey || event.metaKey) {
    event.preventDefault();
    send();
  } else if (event.target instanceof HTMLInputElement) {
    // Enter in a one-line field would send a message that is half written.
    event.preventDefault();
    focusBody();
  }
}

/** @param {SubmitEvent} event */
function onSubmit(event) {
  event.preventDefault();
  send();
}

/**
 * Follows another tab that has changed this draft, or has sent it.
 * @param {StorageEvent} event
 */
function onStorage(event) {
  if (!isChangeOf(event, currentDraft())) return;

  restore();
  byId("refusal").hidden = true;
  drawFields();
}

function attachPicked() {
  attach([...(picker.files ?? [])]);
  picker.value = "";
}

/** @param {DragEvent} event */
const carriesFiles = (event) => event.dataTransfer?.types.includes("Files");

/**
 * The whole window takes a file, since the browser would otherwise leave the page to show it.
 * @param {DragEvent} event
 */
function onDragOver(event) {
  if (!carriesFiles(event)) return;

  event.preventDefault();
  form.classList.add("dropping");
}

/** @param {DragEvent} event */
function onDrop(event) {
  if (!event.dataTransfer || !carriesFiles(event)) return;
  event.preventDefault();
  form.classList.remove("dropping");

  const hasFolder = [...event.dataTransfer.items].some((item) => item.webkitGetAsEntry()?.isDirectory);
  if (hasFolder) return complain("A folder cannot be attached. Drop its files, or an archive of it.");

  if (!isShown(form)) write("new");
  attach([...event.dataTransfer.files]);
}

/**
 * Opens the box for a new message.
 * @param {Place["write"]} what
 */
export function write(what) {
  go({ open: "", write: what });

  const first = inputs.to.value ? inputs.body : inputs.to;
  first.focus();
}

export const focusBody = () => inputs.body.focus();

export function drawComposer() {
  followPlace();
  drawAddresses();
  drawFields();
}

function drawAddresses() {
  const names = known.agents.flatMap((agent) => [agent.name, ...agent.groups]);
  const addresses = [...new Set([...names, "all"])];
  const options = addresses.map((value) => ({ key: value, build: () => h("option", { value }) }));
  reconcile(byId("addresses"), options);
}

function drawFields() {
  const isReply = Boolean(place().open);

  // A notice takes no reply.
  form.hidden = opened()?.by === "system" && !question() && !hasWords();
  byId("addressing").hidden = isReply;
  byId("ordering").hidden = isReply || inputs.kind.value !== "request";
  inputs.kind.hidden = isReply;
  inputs.priority.hidden = isSignal();
  inputs.to.readOnly = Boolean(addressee());
  inputs.body.placeholder = isSignal() ? "Why (optional)" : "Write in Markdown; Ctrl+Enter sends";
  setText(byId("sender"), describeSender());

  drawReplying();
  drawFiles();
  drawSending();
}

function describeSender() {
  const { name, by } = known.me;
  if (!name) return "";
  return by === "person" ? `as ${name}` : `as ${name}, marked as an agent`;
}
