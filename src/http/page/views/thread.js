// The open conversation.
//
// New mail never moves it, since the reader may be in the middle of a sentence or of an answer. Buttons say what is
// off the screen: the first message, the latest, and any of the reader's own mail that is unread.

import { get, isProblem, Turns } from "../core/api.js";
import { all, byId, reconcile, setText } from "../core/dom.js";
import { loadSearchTerms } from "../core/search.js";
import { go, known, opened, place } from "../core/state.js";
import { gist } from "../core/words.js";
import { centreIn } from "../parts/marks.js";
import { Reading } from "../parts/reading.js";
import { bookmark, Scroller } from "../parts/scroller.js";
import { Stretch } from "../parts/stretch.js";
import { emptiness, explain } from "../parts/widgets.js";
import { letter } from "./letter.js";

/** How many messages are fetched on each side of the reader. */
const EACH_SIDE = 50;
/** A step through a long letter moves by this part of the pane, so that some lines stay on the screen. */
const PAGE_STEP = 0.85;

/**
 * @typedef {object} FetchedThread
 * @property {string} id
 * @property {Stretch} stretch
 * @property {Message} [first] Missing if it was purged.
 */

const element = byId("thread");
const scroller = new Scroller(element, {
  part: "in",
  subject: () => place().open,
  home: "end",
  sticks: () => false,
  keepsOrder: true,
  start: openingBookmark,
  onMove: afterMoving,
});
const reading = new Reading(element, () => scroller.isSettled);

/** The thread that was fetched last. @type {FetchedThread | undefined} */
let fetched;
/** The message that cannot be shown, and why. */
let failure = { id: "", why: "" };
const turns = new Turns();

/** Never another thread than the one that the box below writes to. */
function shown() {
  return fetched?.id === opened()?.thread ? fetched : undefined;
}

export function setUpThread() {
  element.onscroll = () => shown()?.stretch.follow();
  byId("thread-first").onclick = () => jump(bookmark(shown()?.id ?? ""));
  byId("thread-latest").onclick = () => jump("end");
  byId("thread-unread").onclick = goToUnread;
}

/** @param {string} mark */
function jump(mark) {
  element.focus();
  go({ in: mark });
}

export async function loadThread() {
  const id = place().open;
  if (!id) return;

  try {
    await fetchThread(id);
    failure = { id: "", why: "" };
  } catch (error) {
    if (!isProblem(error, "not_found", "invalid")) throw error;
    if (id !== place().open) return;

    // If the message was purged, nothing on the page may go on quoting it.
    failure = { id, why: explain(error) };
    fetched = undefined;
    known.opened = undefined;
  }
}

/** @param {string} id The open message's. */
async function fetchThread(id) {
  const turn = turns.start();
  const [message] = await Promise.all([fetchBrief(id), fetchWordsToMark()]);
  if (id !== place().open) return;
  if (turns.keep(turn)) known.opened = message;

  // The thread is asked for by the open message, since any other may have been purged.
  const path = `threads/${message.id}`;
  if (fetched?.id !== message.thread) {
    fetched = { id: message.thread, stretch: new Stretch(scroller, path, { format: "html", limit: EACH_SIDE }) };
  }
  const thread = fetched;
  thread.stretch.path = path;

  const [first] = await Promise.all([fetchFirst(message), thread.stretch.refresh()]);
  thread.first = first;
}

/** @param {string} id @returns {Promise<Message>} */
function fetchBrief(id) {
  return get(`messages/${id}`, { format: "brief" });
}

/** It is fetched each time, since it may have been purged. @param {Message} message Any of the thread. */
async function fetchFirst(message) {
  if (message.id === message.thread) return message;
  try {
    return await fetchBrief(message.thread);
  } catch (error) {
    if (isProblem(error, "not_found")) return undefined;
    throw error;
  }
}

/** A search that is refused marks nothing. The list of results says why. */
async function fetchWordsToMark() {
  if (place().q) await loadSearchTerms().catch(() => {});
}

/** Returns the thread's title. */
export function drawThread() {
  const thread = shown();
  if (thread?.stretch.isLoaded) {
    scroller.draw(() => drawLetters(thread.stretch), thread.stretch.isComplete);
  } else {
    const why = failure.id === place().open ? failure.why : "Fetching the thread…";
    reconcile(element, [emptiness(why)]);
  }

  afterMoving();
  return thread?.first ? gist(thread.first) : "Thread";
}

/** @param {Stretch} stretch */
function drawLetters(stretch) {
  const letters = stretch.messages.map((message) => letter(message, () => scroller.position));
  reconcile(element, stretch.framed(letters));

  for (const row of all(element, ".letter")) {
    row.classList.toggle("chosen", letters.length > 1 && row.dataset.id === opened()?.id);
  }

  // A block of code scrolls by itself, and may have the hit out of sight.
  const hit = openedLetter()?.querySelector("mark");
  const box = hit?.closest("pre, table, .fixed-width .body");
  if (hit && box && scroller.isDue) centreIn(box, hit);
}

function openedLetter() {
  return element.querySelector(`[data-id="${opened()?.id}"]`);
}

/** The top of the open message, unless the search's first hit in it would then be off the screen. */
function openingBookmark() {
  const id = opened()?.id ?? "";
  const row = openedLetter();
  const hit = row?.querySelector("mark");
  if (!row || !hit) return bookmark(id);

  const depth = hit.getBoundingClientRect().bottom - row.getBoundingClientRect().top;
  const height = element.clientHeight;
  return depth < height * PAGE_STEP ? bookmark(id) : bookmark(id, height / 2 - depth);
}

function afterMoving() {
  const thread = shown();
  const top = scroller.visibleRows()[0];
  byId("thread-first").hidden = !top || !thread?.first || top.id === thread.id;
  byId("thread-latest").hidden = !top || scroller.isAtEnd;

  reading.look();
  drawUnreadCue();
}

/** The ends of unread letters that the reader must scroll to see. */
function unreadOffScreen() {
  return reading.unseenEdges().filter((edge) => edge.side !== "in view");
}

function drawUnreadCue() {
  const edges = unreadOffScreen();
  const letterCount = new Set(edges.map((edge) => edge.id)).size;
  const arrow = edges[0]?.side === "above" ? "↑" : "↓";

  const cue = byId("thread-unread");
  cue.hidden = !letterCount;
  setText(cue, `${arrow} ${letterCount} unread`);
}

/** Goes to the start of the first unread letter, or on through it if the reader has seen its start. */
function goToUnread() {
  const edge = unreadOffScreen()[0];
  const row = element.querySelector(`[data-id="${edge?.id}"]`);
  if (!edge || !row) return;

  element.focus({ preventScroll: true });
  if (edge.end === "start") row.scrollIntoView();
  else element.scrollBy(0, (edge.side === "above" ? -1 : 1) * PAGE_STEP * element.clientHeight);
}
