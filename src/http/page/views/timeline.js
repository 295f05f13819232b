// Who wrote to whom, as a sequence diagram. Time runs down.

import { get } from "../core/api.js";
import { byId, field, h, reconcile } from "../core/dom.js";
import { chooseLanes, drawLanes, laneOf } from "../parts/lanes.js";
import { bookmark, Scroller } from "../parts/scroller.js";
import { instant } from "../core/search.js";
import { go, mainSubject, open, opened, place, redraw } from "../core/state.js";
import { Stretch } from "../parts/stretch.js";
import { complain, emptiness, hue, route, tags } from "../parts/widgets.js";
import { clock, day, gist, list, moment, wasShown } from "../core/words.js";

/** Leaves room above a message for the lanes' names, and for what came just before. */
const LEAD_IN = 160;

const element = byId("timeline");
/** @type {Scroller} */
const scroller = new Scroller(element, {
  part: "at",
  subject: mainSubject,
  home: "end",
  // New mail moves no row that the reader has open, or has the keyboard on.
  sticks: () =>
    !element.querySelector(".item:focus-visible") && scroller.visibleRows().every(([id]) => id !== place().open),
});

let fetched = new Stretch(scroller, "messages", {});

function stretch() {
  const values = { with: place().agent, format: "brief", limit: 100 };
  if (fetched.values.with !== values.with) fetched = new Stretch(scroller, "messages", values);
  return fetched;
}

export const loadTimeline = () => stretch().refresh();

/** @param {string} id */
export const timelineAt = (id) => ({ view: "timeline", q: "", at: bookmark(id, LEAD_IN) });

export function setUpTimeline() {
  element.onscroll = () => {
    byId("latest").hidden = scroller.isAtEnd;
    stretch().follow();
  };
  byId("latest").onclick = () => {
    element.focus();
    go({ at: "" });
  };
  byId("jump").onsubmit = (event) => {
    event.preventDefault();
    jumpTo(field("time", HTMLInputElement).value.trim()).catch(complain);
  };
  new ResizeObserver(redraw).observe(element);
}

/** @param {string} time */
async function jumpTo(time) {
  if (!time) return;
  /** @type {Page<Message>} */
  const { items, middle } = await get("messages", { ...stretch().values, around: instant(time), limit: 1 });
  if (items.length && middle) go(timelineAt(middle));
}

export function drawTimeline() {
  const { messages, isLoaded, isComplete } = stretch();
  if (!isLoaded) return;
  const lanes = chooseLanes(messages);
  const answers = new Set(messages.flatMap((it) => it.recipients.map((copy) => copy.answer)));
  /** @type {Part[]} */
  const parts = [];
  let lastDay = "";
  for (const message of messages) {
    const date = day(message.sent_at);
    if (date !== lastDay) {
      parts.push({ key: `day ${message.id}`, build: () => h("h3", { class: "day" }, h("span", {}, date)) });
    }
    lastDay = date;
    const marks = {
      isOpen: message.id === place().open,
      isKin: message.thread === opened()?.thread,
      isAnswer: answers.has(message.id),
    };
    parts.push({ key: message.id, stamp: [message, lanes, marks], build: () => arrow(message, lanes, marks) });
  }
  scroller.draw(() => {
    drawLanes(lanes);
    const nothing = emptiness("No mail yet. It appears here as it is sent.");
    reconcile(byId("arrows"), parts.length ? stretch().framed(parts) : [nothing]);
  }, isComplete);
  byId("latest").hidden = scroller.isAtEnd;
}

/** @param {Message} message @param {string[]} lanes @param {{isOpen: boolean, isKin: boolean, isAnswer: boolean}} marks */
function arrow(message, lanes, { isOpen, isKin, isAnswer }) {
  const from = laneOf(message.from, lanes, "from");
  // Where several copies end in one lane, one that has not been shown speaks for them.
  const copies = message.recipients.toSorted((a, b) => Number(wasShown(b)) - Number(wasShown(a)));
  const end = (/** @type {string} */ name) => (name === message.from ? from : laneOf(name, lanes, "to"));
  const ends = new Map(copies.map((copy) => [end(copy.name), wasShown(copy)]));
  const [left, right] = [Math.min(from, ...ends.keys()), Math.max(from, ...ends.keys())];
  const heads = [...ends].map(([at, isShown]) =>
    h("i", { class: `head ${at <= from ? "leftward" : ""} ${isShown ? "" : "hollow"}`, "--at": `${at}%` }),
  );
  return h(
    "button",
    {
      class: `item arrow ${message.type} ${message.retracted ? "retracted" : ""} ${isKin ? "kin" : ""}`,
      title: `${message.from} → ${list(message.to, 30)}, ${moment(message.sent_at)}\n${gist(message)}`,
      tabindex: -1,
      "aria-current": isOpen && "true",
      "data-id": message.id,
      "--hue": hue(message.from),
      "--left": `${left}%`,
      "--right": `${100 - right}%`,
      click: () => open(message),
    },
    h("time", { datetime: message.sent_at }, clock(message.sent_at)),
    h(
      "span",
      { class: "track" },
      h(
        "span",
        { class: "label" },
        route(message, 2),
        ...tags(message, isAnswer),
        h("span", { class: "gist", dir: "auto" }, gist(message)),
      ),
      h("i", { class: "line" }),
      ends.has(from) && h("i", { class: "loop", "--at": `${from}%` }),
      h("i", { class: "tail", "--at": `${from}%` }),
      ...heads,
    ),
  );
}
