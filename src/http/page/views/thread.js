// The open conversation.

import { get, isProblem, post } from "../core/api.js";
import { all, byId, reconcile } from "../core/dom.js";
import { letter } from "./letter.js";
import { bookmark, Scroller } from "../parts/scroller.js";
import { go, known, opened, place } from "../core/state.js";
import { Stretch } from "../parts/stretch.js";
import { complain, emptiness, explain } from "../parts/widgets.js";
import { gist } from "../core/words.js";

const element = byId("thread");
const scroller = new Scroller(element, {
  part: "in",
  subject: () => place().open,
  home: "end",
  sticks: () => false,
  start: () => bookmark(opened()?.id ?? ""),
});

/** The thread that was fetched last. `first` is missing if it was purged. @type {{id: string, first?: Message, stretch: Stretch} | undefined} */
let fetched;
/** Why a message cannot be shown. */
let fault = { id: "", why: "" };

/** Never another thread than the one that the box below writes to. */
const shown = () => (fetched?.id === opened()?.thread ? fetched : undefined);

export function setUpThread() {
  element.onscroll = () => {
    shown()?.stretch.follow();
    afterMoving();
  };
  byId("thread-first").onclick = () => jump(bookmark(shown()?.id ?? ""));
  byId("thread-latest").onclick = () => jump("end");
}

/** @param {string} mark */
function jump(mark) {
  element.focus();
  go({ in: mark });
}

/** @param {string} id @returns {Promise<Message>} */
const fetchBrief = (id) => get(`messages/${id}`, { format: "brief" });

export async function loadThread() {
  const { open } = place();
  if (!open) return;
  try {
    const message = await fetchBrief(open);
    if (open !== place().open) return;
    known.opened = message;
    const id = message.thread;
    if (fetched?.id !== id) {
      fetched = { id, stretch: new Stretch(scroller, `threads/${message.id}`, { format: "html", limit: 50 }) };
    }
    const thread = fetched;
    const first = id === message.id ? message : (thread.first ?? fetchBrief(id).catch(() => undefined));
    [thread.first] = await Promise.all([first, thread.stretch.refresh()]);
    fault = { id: "", why: "" };
  } catch (error) {
    if (!isProblem(error, "not_found", "invalid")) throw error;
    [fault, fetched] = [{ id: open, why: explain(error) }, undefined];
  }
}

/** Returns the thread's title. */
export function drawThread() {
  const thread = shown();
  if (thread?.stretch.isLoaded) {
    const { messages, isComplete } = thread.stretch;
    const parts = thread.stretch.framed(messages.map((it) => letter(it, () => scroller.position)));
    scroller.draw(() => reconcile(element, parts), isComplete);
    for (const row of all(element, ".letter")) {
      row.classList.toggle("chosen", row.dataset.id === opened()?.id && messages.length > 1);
    }
  } else reconcile(element, [emptiness(fault.id === place().open ? fault.why : "Fetching the thread…")]);
  afterMoving();
  return thread?.first ? gist(thread.first) : "Thread";
}

function afterMoving() {
  const [thread, onScreen] = [shown(), scroller.visibleRows().map(([id]) => id)];
  const { messages = [], hasNewer = false } = thread?.stretch ?? {};
  byId("thread-first").hidden = !thread?.first || !onScreen.length || onScreen.includes(thread.id);
  byId("thread-latest").hidden = !onScreen.length || (!hasNewer && onScreen.at(-1) === messages.at(-1)?.id);
  if (!scroller.isDue) markRead(onScreen);
}

/** @type {Set<string>} */
const marking = new Set();

/** A person has read what has been on their screen. An agent's mail is left for the agent. @param {string[]} onScreen */
function markRead(onScreen) {
  if (document.hidden || !known.me.addresses.includes("human")) return;
  for (const id of all(element, ".letter.new").map((row) => row.dataset.id ?? "")) {
    if (onScreen.includes(id) && !marking.has(id)) {
      marking.add(id);
      post(`messages/${id}/read`).catch(complain);
    }
  }
}
