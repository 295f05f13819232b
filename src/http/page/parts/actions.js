// What the person can do to an agent or a message with one click, from whichever view.

import { post } from "../core/api.js";
import { known } from "../core/state.js";
import { list } from "../core/words.js";
import { complain, report } from "./widgets.js";

/** A repeat within this many milliseconds of the answer is taken for a double click. */
const DOUBLE_CLICK_TIME = 1500;

/** The latest message that a click has sent, and the time before which it is not sent again. */
let lastSend = { text: "", notBefore: 0 };

/**
 * Sends a message and reports that, unless the same message has only just been sent.
 * @param {object} message
 * @param {(sent: Sent) => string} describe
 */
async function sendOnce(message, describe) {
  const text = JSON.stringify(message);
  if (text === lastSend.text && performance.now() < lastSend.notBefore) return;

  const thisSend = { text, notBefore: Infinity };
  lastSend = thisSend;
  try {
    /** @type {Sent} */
    const sent = await post("messages", message);
    report(describe(sent), [`Sent to ${sent.outcome}`, ...sent.remarks]);
  } catch (error) {
    complain(error);
  }
  thisSend.notBefore = performance.now() + DOUBLE_CLICK_TIME;
}

/**
 * @param {string} address The server decides whom `all` means.
 * @param {"pause" | "resume"} signal
 */
export function signal(address, signal) {
  sendOnce({ to: address, signal }, (sent) => `Told ${list(sent.to)} to ${signal}`);
}

/** @param {string} name */
export function canStart(name) {
  const agent = known.agents.find((agent) => agent.name === name);
  const isUpOrHeld = agent?.live || agent?.paused || agent?.stopped || agent?.limited_until;
  return known.me.startable.includes(name) && !isUpOrHeld;
}

/**
 * It is mail that starts an agent, so the page runs no command, and all limits on starts hold.
 * @param {string} name
 */
export function start(name) {
  // Only a person's note is a reason to start an agent. Anyone else must make a request.
  const type = known.me.by === "person" ? "notification" : "request";
  const body = "Please go on with your open tasks. `msg board` lists them.";
  sendOnce({ to: name, type, body }, () => `Starting ${name}`);
}

/**
 * @param {string} id
 * @param {string} title
 */
export function retract(id, title) {
  if (confirm(`Take back "${title}"?`)) post(`messages/${id}/retract`).catch(complain);
}
