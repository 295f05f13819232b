// The timeline's columns. A name keeps its place among them, whatever mail comes.

import { byId, h, reconcile } from "../core/dom.js";
import { go, known, place } from "../core/state.js";
import { hue, who } from "./widgets.js";

/** In pixels: enough for a name that is written upright. */
const NARROWEST_LANE = 12;
/** In pixels: about what one letter of a name takes. */
const LETTER_WIDTH = 7.5;
/** A name of more letters than this is shortened. */
const LONGEST_LABEL = 11;

/** Those who have no lane of their own write from the first of these, and get mail in the second. No name has a space. */
const OTHERS = { from: "from others", to: "to others" };

/** All names in the order in which they got a lane, and the name that the timeline was narrowed to. */
let given = { agent: "", names: /** @type {string[]} */ ([]) };

/** The reader's two addresses are one lane. @param {string} name */
function owner(name) {
  return known.me.addresses.includes(name) ? known.me.name : name;
}

/** At first the reader, then the others by name. Names that come later are added at the end. @param {Message[]} messages */
export function chooseLanes(messages) {
  const { agent } = place();
  if (given.agent !== agent) given = { agent, names: [] };

  // The reader has one lane, and the others may need two. Where room is short, those who wrote last get the rest.
  const room = Math.max(4, Math.floor(byId("lifelines").clientWidth / NARROWEST_LANE));
  const names = namesByRecency(messages);
  const recent = names.slice(0, room - 3).sort();
  given.names = [...new Set([known.me.name, ...given.names, ...recent, ...names])];

  if (given.names.length <= room) return given.names;
  return [...given.names.slice(0, room - 2), OTHERS.from, OTHERS.to];
}

/** Everyone who should have a lane, apart from the reader. @param {Message[]} messages */
function namesByRecency(messages) {
  const names = messages.toReversed().flatMap((message) => [message.from, ...message.to]);

  // Those who are live have a lane before they write, so that their first message moves no other.
  if (!place().agent) {
    const live = known.agents.filter((agent) => agent.live);
    names.push(...live.map((agent) => agent.name));
  }

  const owners = new Set(names.map(owner));
  owners.delete(known.me.name);
  return [...owners];
}

/** How far across a name's lane is, in percent. @param {string} name @param {string[]} lanes @param {"from" | "to"} end */
export function laneOf(name, lanes, end) {
  const lane = lanes.includes(owner(name)) ? owner(name) : OTHERS[end];
  return ((lanes.indexOf(lane) + 0.5) / lanes.length) * 100;
}

/** @param {string[]} lanes */
export function drawLanes(lanes) {
  const longest = Math.max(...lanes.map((name) => label(name).length));
  const laneWidth = byId("lifelines").clientWidth / lanes.length;
  byId("lanes").classList.toggle("upright", laneWidth < longest * LETTER_WIDTH);

  const headings = lanes.map((name) => ({ key: name, build: () => heading(name) }));
  reconcile(byId("lanes"), headings);

  const lifelines = lanes.map((name) => ({ key: name, build: () => h("i", { "--hue": hue(name) }) }));
  reconcile(byId("lifelines"), lifelines);
}

/** Long names tend to differ at their ends, so it is the middle that is left out. @param {string} name */
function label(name) {
  return name.length > LONGEST_LABEL ? `${name.slice(0, 6)}…${name.slice(-4)}` : name;
}

/** @param {string} name */
function heading(name) {
  const text = who(name);
  text.textContent = label(name);

  const disabled = Object.values(OTHERS).includes(name);
  return h("button", { title: name, tabindex: -1, disabled, click: () => toggleFilter(name) }, text);
}

/** @param {string} name */
function toggleFilter(name) {
  go({ agent: place().agent === name ? "" : name });
}
