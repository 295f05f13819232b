// The timeline's columns. A name keeps its place among them, whatever mail comes.

import { byId, h, reconcile } from "../core/dom.js";
import { go, known, place } from "../core/state.js";
import { hue, who } from "./widgets.js";

/** In pixels: enough for a name that is written upright. */
const NARROWEST = 12;
/** Those who have no lane of their own write from the first of these, and get mail in the second. No name has a space. */
const OTHERS = { from: "from others", to: "to others" };

/** All names in the order in which they got a lane, and whose mail that was for. */
let given = { agent: "", names: /** @type {string[]} */ ([]) };

/** The reader's two addresses are one lane. @param {string} name */
const owner = (name) => (known.me.addresses.includes(name) ? known.me.name : name);

/** At first the reader, then the others by name. Names that come later are added at the end. @param {Message[]} messages */
export function chooseLanes(messages) {
  const { agent } = place();
  const room = Math.max(4, Math.floor(byId("lifelines").clientWidth / NARROWEST));
  if (given.agent !== agent) given = { agent, names: [] };
  // Those who are live have a lane before they write, so that their first message moves no other.
  const live = agent ? [] : known.agents.filter((it) => it.live).map((it) => it.name);
  const active = messages.toReversed().flatMap((it) => [it.from, ...it.to]);
  const names = [...new Set([...active, ...live].map(owner))].filter((it) => it !== known.me.name);
  // Where room is short, those who wrote last get it.
  const [first, rest] = [names.slice(0, room - 3).sort(), names.slice(room - 3)];
  given.names = [...new Set([known.me.name, ...given.names, ...first, ...rest])];
  return given.names.length > room ? [...given.names.slice(0, room - 2), OTHERS.from, OTHERS.to] : given.names;
}

/** How far across a name's lane is, in percent. @param {string} name @param {string[]} lanes @param {"from" | "to"} end */
export function laneOf(name, lanes, end) {
  const lane = lanes.includes(owner(name)) ? owner(name) : OTHERS[end];
  return ((lanes.indexOf(lane) + 0.5) / lanes.length) * 100;
}

/** @param {string[]} lanes */
export function drawLanes(lanes) {
  const longest = Math.max(...lanes.map((name) => name.length));
  const width = byId("lifelines").clientWidth / lanes.length;
  byId("lanes").classList.toggle("upright", width < Math.min(longest, 11) * 7.5);
  reconcile(
    byId("lanes"),
    lanes.map((name) => ({ key: name, build: () => heading(name) })),
  );
  reconcile(
    byId("lifelines"),
    lanes.map((name) => ({ key: name, build: () => h("i", { "--hue": hue(name) }) })),
  );
}

/** @param {string} name */
function heading(name) {
  const click = () => go({ agent: place().agent === name ? "" : name });
  // Long names tend to differ at their ends.
  const label = Object.assign(who(name), {
    textContent: name.length > 11 ? `${name.slice(0, 6)}…${name.slice(-4)}` : name,
  });
  return h("button", { title: name, tabindex: -1, disabled: Object.values(OTHERS).includes(name), click }, label);
}
