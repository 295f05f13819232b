// A message as a row of the timeline: an arrow from its sender's lane to those of its recipients.

import { h } from "../core/dom.js";
import { open } from "../core/state.js";
import { clock, gist, list, moment, wasShown } from "../core/words.js";
import { laneOf } from "./lanes.js";
import { hue, route, tags } from "./widgets.js";

/** The tooltip names this many recipients. */
const MOST_NAMES = 30;

/**
 * @typedef {object} ArrowState
 * @property {boolean} isOpen
 * @property {boolean} isKin Whether it is in the thread that is open.
 * @property {boolean} isAnswer Whether it closed a request.
 */

/** @param {Message} message @param {string[]} lanes @param {ArrowState} state */
export function arrow(message, lanes, { isOpen, isKin, isAnswer }) {
  const from = laneOf(message.from, lanes, "from");
  const ends = arrowEnds(message, lanes);

  const track = h("span", { class: "track" }, label(message, isAnswer), h("i", { class: "line" }));
  if (ends.has(from)) track.append(h("i", { class: "loop", "--at": `${from}%` }));
  track.append(h("i", { class: "tail", "--at": `${from}%` }));
  for (const [at, isShown] of ends) {
    const head = h("i", { class: "head", "--at": `${at}%` });
    head.classList.toggle("leftward", at <= from);
    head.classList.toggle("hollow", !isShown);
    track.append(head);
  }

  const attributes = {
    class: `item arrow ${message.type}`,
    title: `${message.from} → ${list(message.to, MOST_NAMES)}, ${moment(message.sent_at)}\n${gist(message)}`,
    tabindex: -1,
    "aria-current": isOpen && "true",
    "data-id": message.id,
    "--hue": hue(message.from),
    "--left": `${Math.min(from, ...ends.keys())}%`,
    "--right": `${100 - Math.max(from, ...ends.keys())}%`,
    click: () => open(message),
  };
  const button = h("button", attributes, h("time", { datetime: message.sent_at }, clock(message.sent_at)), track);
  button.classList.toggle("retracted", message.retracted);
  button.classList.toggle("kin", isKin);
  return button;
}

/**
 * For each lane that the arrow ends in, whether all who share that lane have been shown the message.
 * @param {Message} message
 * @param {string[]} lanes
 */
function arrowEnds(message, lanes) {
  /** @type {Map<number, boolean>} */
  const ends = new Map();
  for (const copy of message.recipients) {
    const at = laneOf(copy.name, lanes, copy.name === message.from ? "from" : "to");
    ends.set(at, wasShown(copy) && (ends.get(at) ?? true));
  }
  return ends;
}

/** @param {Message} message @param {boolean} isAnswer */
function label(message, isAnswer) {
  return h(
    "span",
    { class: "label" },
    h("span", { class: "lead" }, route(message, 2), ...tags(message, isAnswer)),
    h("span", { class: "gist", dir: "auto" }, gist(message)),
  );
}
