// What has been typed and not sent. The browser keeps it across tabs, reloads and runs of the server.

import { readStored, removeStored, store } from "../core/project.js";
import { complain } from "./widgets.js";

/**
 * The drafts that the browser had no room for.
 * @type {Map<string, Draft>}
 */
const unsaved = new Map();

/**
 * The name of the draft that belongs to a place. It needs nothing from the server.
 * @param {Partial<Place>} place
 */
export function draftName({ open, write }) {
  if (open) return `draft reply ${open}`;
  return `draft ${write || "new"}`;
}

/**
 * @param {string} name
 * @returns {Draft | undefined}
 */
export function readDraft(name) {
  if (unsaved.has(name)) return unsaved.get(name);

  const text = readStored(name);
  return text ? JSON.parse(text) : undefined;
}

/**
 * @param {string} name
 * @param {Draft} draft
 */
export function keepDraft(name, draft) {
  try {
    store(name, JSON.stringify(draft));
    unsaved.delete(name);
  } catch {
    unsaved.set(name, draft);
    complain("The browser has no room for this draft, so a reload would lose it");
  }
}

/** @param {string} name */
export function removeDraft(name) {
  unsaved.delete(name);
  removeStored(name);
}
