// Who wrote to whom, as a sequence diagram. Time runs down.

import { get } from "../core/api.js";
import { byId, field, h, reconcile } from "../core/dom.js";
import { instant } from "../core/search.js";
import { go, mainSubject, opened, place, redraw } from "../core/state.js";
import { day } from "../core/words.js";
import { arrow } from "../parts/arrow.js";
import { chooseLanes, drawLanes } from "../parts/lanes.js";
import { bookmark, Scroller } from "../parts/scroller.js";
import { Stretch } from "../parts/stretch.js";
import { complain, emptiness } from "../parts/widgets.js";

/** In pixels: room above a message for the lanes' names, and for what came just before. */
const LEAD_IN = 160;
/** How many messages are fetched on each side of the reader. */
const EACH_SIDE = 100;

const element = byId("timeline");
/** @type {Scroller} */
const scroller = new Scroller(element, {
  part: "at",
  subject: mainSubject,
  home: "end",
  sticks: followsNewMail,
  keepsOrder: true,
  rowFor: (id) => stretch().nearestTo(id),
});

/** @type {Stretch | undefined} */
let fetched;

/** The messages around the reader, of the name that the timeline is narrowed to. */
function stretch() {
  const { agent } = place();
  if (!fetched || fetched.values.with !== agent) {
    fetched = new Stretch(scroller, "messages", { with: agent, format: "brief", limit: EACH_SIDE });
  }
  return fetched;
}

/** New mail moves no row that the reader has open, or has the keyboard on. */
function followsNewMail() {
  if (element.querySelector(".item:focus-visible")) return false;

  const openId = place().open;
  return scroller.visibleRows().every((row) => row.id !== openId);
}

export function loadTimeline() {
  return stretch().refresh();
}

/** The place that shows a message in the timeline. @param {string} id */
export function timelineAt(id) {
  return { view: "timeline", q: "", at: bookmark(id, LEAD_IN) };
}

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
    jumpToTypedTime().catch(complain);
  };
  // The width decides how many lanes there is room for.
  new ResizeObserver(redraw).observe(element);
}

async function jumpToTypedTime() {
  const time = field("time", HTMLInputElement).value.trim();
  if (!time) return;

  /** @type {Page<Message>} */
  const page = await get("messages", { ...stretch().values, around: instant(time), limit: 1 });
  if (page.middle) go(timelineAt(page.middle));
}

export function drawTimeline() {
  const current = stretch();
  if (!current.isLoaded) return;

  scroller.draw(() => drawDiagram(current), current.isComplete);
  byId("latest").hidden = scroller.isAtEnd;
}

/** @param {Stretch} current */
function drawDiagram(current) {
  const lanes = chooseLanes(current.messages);
  drawLanes(lanes);

  const rows = rowsOf(current.messages, lanes);
  const parts = rows.length ? current.framed(rows) : [emptiness("No mail yet. It appears here as it is sent.")];
  reconcile(byId("arrows"), parts);
}

/** An arrow for each message, under a heading for each day. @param {Message[]} messages @param {string[]} lanes */
function rowsOf(messages, lanes) {
  const copies = messages.flatMap((message) => message.recipients);
  const answers = new Set(copies.map((copy) => copy.answer));
  const openId = place().open;
  const openThread = opened()?.thread;

  /** @type {Part[]} */
  const parts = [];
  let lastDate = "";
  for (const message of messages) {
    const date = day(message.sent_at);
    if (date !== lastDate) {
      parts.push({ key: `day ${message.id}`, build: () => h("h3", { class: "day" }, h("span", {}, date)) });
      lastDate = date;
    }

    const state = {
      isOpen: message.id === openId,
      isKin: message.thread === openThread,
      isAnswer: answers.has(message.id),
    };
    parts.push({ key: message.id, stamp: [message, lanes, state], build: () => arrow(message, lanes, state) });
  }
  return parts;
}
