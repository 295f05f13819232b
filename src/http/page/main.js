// Ties the views together: fetch what is on the screen whenever something happens, then draw it.

import { loadAttempt } from "./composer/sending.js";
import { get, listen } from "./core/api.js";
import { byId, setText } from "./core/dom.js";
import { known, mainView, place, takeToken } from "./core/state.js";
import { visible } from "./core/words.js";
import { keepingFocus } from "./parts/focus.js";
import { countNeeds, loadNeeds, loadOpenTasks, needs } from "./parts/needs.js";
import { notify, setUpNotifying } from "./parts/notify.js";
import { keepingPointer } from "./parts/pointer.js";
import { explain, hue, updateTimes } from "./parts/widgets.js";
import { drawComposer, setUpComposer } from "./views/composer.js";
import { drawFrame, setUpFrame } from "./views/frame.js";
import { onKey } from "./views/keys.js";
import { drawList, loadList } from "./views/lists.js";
import { drawRoster, setUpRoster } from "./views/roster.js";
import { drawThread, loadThread, setUpThread } from "./views/thread.js";
import { drawTimeline, loadTimeline, setUpTimeline } from "./views/timeline.js";
import { drawYours } from "./views/yours.js";

/** What sessions are doing is no event, so it has to be asked for. */
const PRESENCE_POLL = 2000;
/** A TTL runs out with no event either. */
const EXPIRY_POLL = 60_000;
/** A burst of events is fetched in one go. */
const BREATHER = 200;

let isLive = false;
let isRefreshing = false;
let isStale = false;
let isReloading = false;

async function loadAgents() {
  /** @type {Page<Agent>} */
  const { items } = await get("agents", { format: "card" });
  known.agents = items;

  // In one order, so that a reload gives everyone the same colour again.
  const names = items.map((agent) => agent.name).sort();
  for (const name of names) hue(name);
}

/** It is fetched each time, since a session can change its name. */
async function loadMe() {
  known.me = await get("me");
}

async function loadViews() {
  // A hidden tab shows only the count in its title.
  if (document.hidden) return;

  const mainPane = mainView() === "timeline" ? loadTimeline() : loadList();
  await Promise.all([mainPane, loadThread()]);
}

/** The count and the notifications need the open tasks in every view. A board that is shown fetches them itself. */
async function loadTasksUnlessShown() {
  if (document.hidden || mainView() !== "board") await loadOpenTasks();
}

async function load() {
  await Promise.all([loadMe(), loadAgents()]);
  await Promise.all([loadNeeds(), loadTasksUnlessShown(), loadAttempt(), loadViews()]);
  notify(needs());
}

/** @param {unknown} [error] */
function showTrouble(error) {
  byId("trouble").hidden = !error;
  setText(byId("trouble"), error ? explain(error) : "");
}

async function refresh() {
  // A lost send is reported once, and a page that is about to go would take that report with it.
  if (isReloading) return;

  try {
    await load();
    showTrouble();
  } catch (error) {
    showTrouble(error);
  }
  keepingPointer(draw);
}

async function refreshSoon() {
  isStale = true;
  if (isRefreshing) return;

  isRefreshing = true;
  try {
    while (isStale) {
      isStale = false;
      await refresh();
      await new Promise((done) => setTimeout(done, BREATHER));
    }
  } finally {
    isRefreshing = false;
  }
}

function drawTitles() {
  const count = countNeeds();
  const project = visible(known.me.project);

  document.title = `${count && `(${count}) `}${project && `${project} · `}agent-mail`;
  setText(byId("project"), project);
  setText(byId("waiting-count"), count);
  byId("waiting-count").hidden = !count;
}

function drawMail() {
  drawTitles();
  drawRoster();
  drawYours();
  if (mainView() === "timeline") drawTimeline();
  else drawList();
  if (place().open) setText(byId("panel-title"), drawThread());
  updateTimes();
}

function draw() {
  keepingFocus(() => {
    // These two need nothing from the server, so that one can write while it is away.
    drawFrame();
    drawComposer();
    if (known.me.name) drawMail();
  });
}

function onMove() {
  if (takeToken()) {
    isReloading = true;
    location.reload();
    return;
  }

  draw();
  refresh();
}

/** What the board and the notifications depend on. */
function states() {
  const facts = known.agents.map((agent) => [
    agent.name,
    agent.state,
    agent.silent,
    agent.stopped,
    agent.limited_until,
    agent.wakeable,
  ]);
  return JSON.stringify(facts);
}

async function refreshPresence() {
  const before = states();
  try {
    await loadAgents();
  } catch (error) {
    return showTrouble(error);
  }

  if (states() === before) keepingPointer(drawRoster);
  else await refreshSoon();
}

async function pollPresence() {
  const isInTouch = isLive && byId("trouble").hidden;
  if (isInTouch) await refreshPresence();
  else await refreshSoon();
  setTimeout(pollPresence, PRESENCE_POLL);
}

/** @param {boolean} isConnected */
function onConnection(isConnected) {
  isLive = isConnected;
  setText(byId("connection"), isLive ? "live" : "offline");
  byId("connection").className = isLive ? "live" : "offline";
}

takeToken();
// The panes keep their own positions, in the address.
history.scrollRestoration = "manual";
setUpFrame();
setUpRoster();
setUpTimeline();
setUpThread();
setUpComposer();
setUpNotifying();
addEventListener("keydown", onKey);
addEventListener("moved", onMove);
addEventListener("popstate", onMove);
addEventListener("redraw", draw);
addEventListener("refetch", refreshSoon);
document.addEventListener("visibilitychange", refreshSoon);
listen(refreshSoon, onConnection);
onMove();
setTimeout(pollPresence, PRESENCE_POLL);
setInterval(refreshSoon, EXPIRY_POLL);
