// What the person can do to agents and their work, from whichever view.

import { post, query } from "../core/api.js";
import { byId, field, h } from "../core/dom.js";
import { known } from "../core/state.js";
import { complain, report } from "./widgets.js";
import { count, list } from "../core/words.js";

/** The server decides whom `all` means. @param {string} address @param {"pause" | "resume"} signal */
export function signal(address, signal) {
  /** @type {Promise<{to: string[], remarks: string[]}>} */
  const sent = post("messages", { to: address, signal });
  sent.then(({ to, remarks }) => report(`Told ${list(to)} to ${signal}`, remarks), complain);
}

/** @param {string} name */
export const canStart = (name) =>
  known.me.startable.includes(name) && !known.agents.some((it) => it.name === name && (it.live || it.paused));

/** It is mail that starts an agent, so the page runs no command, and all limits on starts hold. @param {string} name */
export function start(name) {
  // Only a person's note is a reason to start one. Anyone else must make a request.
  const type = known.me.by === "person" ? "notification" : "request";
  const body = "Please go on with your open tasks. `msg board` lists them.";
  post("messages", { to: name, type, body }).then(({ remarks }) => report(`Starting ${name}`, remarks), complain);
}

/** @param {string} id @param {string} title */
export function retract(id, title) {
  if (confirm(`Take back "${title}"?`)) post(`messages/${id}/retract`).catch(complain);
}

/** Asks who is to take over all of a name's work. @param {string} from */
export function handOver(from) {
  const [dialog, heir] = [field("handover", HTMLDialogElement), field("heir", HTMLSelectElement)];
  const heirs = known.agents.filter(({ name }) => name !== from && name !== "human");
  byId("handover-title").textContent = `Hand over all of ${from}'s work`;
  heir.replaceChildren(
    h("option", { value: "" }, "Choose an agent"),
    ...heirs.map(({ name, state, owes }) => h("option", { value: name }, `${name} (${state}, owes ${owes})`)),
  );
  byId("handover-cancel").onclick = () => dialog.close();
  dialog.onsubmit = () => {
    const to = heir.value;
    /** @type {Promise<{requests: string[], remarks: string[]}>} */
    const moved = post(`agents/${from}/handover?${query({ to })}`);
    moved.then((it) => report(`Moved ${count(it.requests.length, "task")} to ${to}`, it.remarks), complain);
  };
  dialog.showModal();
}
