// What has been typed and not sent. The browser keeps it across tabs, reloads and runs of the server.

import { toast } from "./widgets.js";

/** Those that the browser had no room for. @type {Map<string, Draft>} */
const unsaved = new Map();

/** The name of the draft that belongs to a place. It needs nothing from the server. @param {Partial<Place>} place */
export const draftName = ({ open, write }) => `draft ${open ? `reply ${open}` : write || "new"}`;

/** @param {string} name @returns {Draft | undefined} */
export const readDraft = (name) => unsaved.get(name) ?? JSON.parse(localStorage.getItem(name) ?? "null") ?? undefined;

/** @param {string} name @param {Draft | undefined} draft */
export function keepDraft(name, draft) {
  unsaved.delete(name);
  if (!draft) return localStorage.removeItem(name);
  try {
    localStorage.setItem(name, JSON.stringify(draft));
  } catch {
    unsaved.set(name, draft);
    toast("The browser has no room for this draft, so a reload would lose it", true);
  }
}
