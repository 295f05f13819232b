// Who wrote to whom, as a sequence diagram. Time runs down.

import { byId, h, isAtEnd, keepingPlace, reconcile } from "./dom.js";
import { Pager } from "./pager.js";
import { go, known, place, redraw } from "./state.js";
import { complain, emptiness, hue, older, tags, who } from "./widgets.js";
import { clock, day, gist, list, moment, wasShown } from "./words.js";

const NARROWEST_LANE = 26;
const MOST_LANES = 16;
/** No name has a space in it. */
const OTHERS = "the rest";

const scroller = byId("timeline");
/** @type {Pager<Message>} */
let pager = new Pager("messages", { with: "" }, 100);

export function setUpTimeline() {
  scroller.onscroll = () => {
    byId("latest").hidden = isAtEnd(scroller);
    if (scroller.scrollTop < 400 && !isAtEnd(scroller) && pager.next && !pager.isFull) {
      pager.extend().then(redraw, complain);
    }
  };
  byId("latest").onclick = () => scroller.scrollTo({ top: scroller.scrollHeight });
  new ResizeObserver(redraw).observe(scroller);
}

export function loadTimeline() {
  const { agent } = place();
  if (pager.values.with !== agent) pager = new Pager("messages", { with: agent }, 100);
  // Older rows are let go once the reader is back at the end, so a page left open does not grow.
  return pager.refresh(isAtEnd(scroller));
}

/** The reader's two addresses are one lane. @param {string} name */
const laneOf = (name) => (known.me.addresses.includes(name) ? known.me.name : name);

/** The reader first, then the others by name. Where room is short, those who wrote last get it. */
function chooseLanes() {
  const names = [...pager.items.map((it) => it.from), ...pager.items.flatMap((it) => it.to)].map(laneOf);
  const active = new Set([...names.filter((name) => name === known.me.name), ...names]);
  const room = Math.max(3, Math.min(MOST_LANES, Math.floor(byId("lifelines").clientWidth / NARROWEST_LANE)));
  const kept = [...active].slice(0, active.size > room ? room - 1 : room).sort();
  kept.sort((a, b) => Number(b === known.me.name) - Number(a === known.me.name));
  return active.size > room ? [...kept, OTHERS] : kept;
}

/** @param {string} openThread */
export function drawTimeline(openThread) {
  if (!pager.isLoaded) return;
  const lanes = chooseLanes();
  const parts = older(pager);
  let lastDay = "";
  for (const message of pager.items.toReversed()) {
    const date = day(message.sent_at);
    if (date !== lastDay) {
      parts.push({ key: `day ${message.id}`, build: () => h("h3", { class: "day" }, h("span", {}, date)) });
    }
    lastDay = date;
    const marks = { isOpen: message.id === place().open, isKin: message.thread === openThread };
    parts.push({ key: message.id, stamp: [message, lanes, marks], build: () => arrow(message, lanes, marks) });
  }
  keepingPlace(scroller, () => {
    const longest = Math.max(0, ...lanes.map((name) => name.length));
    byId("lanes").classList.toggle(
      "upright",
      byId("lifelines").clientWidth / lanes.length < Math.min(longest, 11) * 7.5,
    );
    reconcile(
      byId("lanes"),
      lanes.map((name) => ({ key: name, build: () => heading(name) })),
    );
    reconcile(
      byId("lifelines"),
      lanes.map((name) => ({ key: name, build: () => h("i", { "--hue": hue(name) }) })),
    );
    reconcile(byId("arrows"), parts.length ? parts : [emptiness("No mail yet. It appears here as it is sent.")]);
  });
  byId("latest").hidden = isAtEnd(scroller);
}

/** @param {string} name */
function heading(name) {
  const click = () => go({ agent: place().agent === name ? "" : name });
  // Long names tend to differ at their ends.
  const label = Object.assign(who(name), {
    textContent: name.length > 11 ? `${name.slice(0, 6)}…${name.slice(-4)}` : name,
  });
  return h("button", { title: name, tabindex: -1, disabled: name === OTHERS, click }, label);
}

/** @param {Message} message @param {string[]} lanes @param {{isOpen: boolean, isKin: boolean}} marks */
function arrow(message, lanes, { isOpen, isKin }) {
  const x = (/** @type {string} */ name) => {
    const lane = lanes.indexOf(laneOf(name));
    return (((lane < 0 ? lanes.length - 1 : lane) + 0.5) / lanes.length) * 100;
  };
  const from = x(message.from);
  // Where several copies end in one lane, one that has not been shown speaks for them.
  const copies = message.recipients.toSorted((a, b) => Number(wasShown(b)) - Number(wasShown(a)));
  const ends = new Map(copies.map((copy) => [x(copy.name), wasShown(copy)]));
  const [left, right] = [Math.min(from, ...ends.keys()), Math.max(from, ...ends.keys())];
  const heads = [...ends].map(([at, isShown]) =>
    h("i", { class: `head ${at <= from ? "leftward" : ""} ${isShown ? "" : "hollow"}`, "--at": `${at}%` }),
  );
  const names = `${message.from} → ${list(message.to)}`;
  return h(
    "button",
    {
      class: `item arrow ${message.type} ${message.retracted ? "retracted" : ""} ${isKin ? "kin" : ""}`,
      title: `${names}, ${moment(message.sent_at)}\n${gist(message)}`,
      tabindex: -1,
      "aria-current": isOpen && "true",
      "data-id": message.id,
      "--hue": hue(message.from),
      "--left": `${left}%`,
      "--right": `${100 - right}%`,
      click: () => go({ open: message.id }),
    },
    h("time", { datetime: message.sent_at }, clock(message.sent_at)),
    h(
      "span",
      { class: "track" },
      h("span", { class: "unseen" }, `${names}: `),
      h(
        "span",
        { class: `label ${left > 40 && left + right > 100 ? "from-right" : ""}` },
        ...tags(message),
        h("span", {}, gist(message)),
      ),
      h("i", { class: "line" }),
      ends.has(from) && h("i", { class: "loop", "--at": `${from}%` }),
      h("i", { class: "tail", "--at": `${from}%` }),
      ...heads,
    ),
  );
}
