// What the page knows, and where the reader is. The address holds the latter, so Back and reload work.

import { query } from "./api.js";

export const known = {
  /** @type {Me} */
  me: { name: "", by: "agent", addresses: [], project: "" },
  /** @type {Agent[]} */
  agents: [],
};

export function place() {
  const given = new URLSearchParams(location.hash.slice(1));
  const view = ["threads", "waiting", "agents"].find((it) => it === given.get("view")) ?? "timeline";
  // An id goes into a path, and a link from anywhere can set it.
  const open = /^[0-9a-v]+$/.exec(given.get("open") ?? "")?.[0] ?? "";
  return { view, open, agent: given.get("agent") ?? "", q: given.get("q") ?? "" };
}

/** @param {Partial<ReturnType<typeof place>>} change */
export function go(change, replace = false) {
  const { view, ...rest } = { ...place(), ...change };
  const hash = query({ view: view === "timeline" ? "" : view, ...rest });
  if (hash !== location.hash.slice(1)) {
    history[replace ? "replaceState" : "pushState"](null, "", hash ? `#${hash}` : location.pathname);
  }
  dispatchEvent(new Event("moved"));
}

/** Asks for what is on the screen to be drawn again. */
export const redraw = () => dispatchEvent(new Event("redraw"));

/** The reader's own copy of a message. @param {Message} message */
export const myCopy = (message) =>
  message.recipients.find((it) => known.me.addresses.includes(it.name) && !(it.name === "human" && message.remote));
