// The files of a draft. They are uploaded at once, and the draft keeps their ids.

import { upload } from "../core/api.js";
import { byId, h, reconcile } from "../core/dom.js";
import { redraw } from "../core/state.js";
import { size, visible } from "../core/words.js";
import { readDraft } from "../parts/drafts.js";
import { complain } from "../parts/widgets.js";
import { currentDraft, inputs, replaceDraft, save, values } from "./box.js";

/**
 * One entry for each batch of files that is on its way into a draft.
 * @type {Set<{draft: string}>}
 */
const batches = new Set();

/** @param {string} name */
export const isUploading = (name) => [...batches].some((batch) => batch.draft === name);

/**
 * @param {string | undefined} text
 * @returns {Upload[]}
 */
export const parseUploads = (text) => JSON.parse(text || "[]");

/** @param {Upload[]} uploads */
export const formatUploads = (uploads) => (uploads.length ? JSON.stringify(uploads) : "");

/**
 * The files join the draft that is in the box now, wherever the reader is when they are up.
 * @param {File[]} files
 */
export async function attach(files) {
  if (!files.length) return;

  const batch = { draft: currentDraft() };
  const valuesAtStart = values();
  batches.add(batch);
  redraw();

  for (const file of files) {
    try {
      addUpload(batch.draft, valuesAtStart, await upload(file));
    } catch (error) {
      complain(error);
    }
  }
  batches.delete(batch);
  redraw();
}

/**
 * @param {string} name
 * @param {Draft["values"]} valuesAtStart For a draft that had no words, and so was not stored.
 * @param {Upload} added
 */
function addUpload(name, valuesAtStart, added) {
  const draft = readDraft(name) ?? { values: name === currentDraft() ? values() : valuesAtStart };
  const files = formatUploads([...parseUploads(draft.values.files), added]);
  replaceDraft(name, { ...draft, values: { ...draft.values, files } });
}

/** @param {Upload} removed */
function removeUpload(removed) {
  const rest = parseUploads(inputs.files.value).filter((file) => file.id !== removed.id);
  inputs.files.value = formatUploads(rest);
  save();
  drawFiles();
}

export function drawFiles() {
  const parts = parseUploads(inputs.files.value).map(chip);
  if (isUploading(currentDraft())) parts.push({ key: "waiting", build: () => h("span", {}, "Uploading…") });

  reconcile(byId("attached"), parts);
  byId("attached").hidden = !parts.length;
}

/**
 * @param {Upload} file
 * @returns {Part}
 */
function chip(file) {
  const label = `${visible(file.name)} (${size(file.size)})`;
  const click = () => removeUpload(file);
  const attributes = { type: "button", class: "quiet", "aria-label": `Remove ${label}`, click };
  return { key: file.id, build: () => h("button", attributes, `${label} ×`) };
}
