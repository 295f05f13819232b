// Ties the views together: fetch what is on the screen whenever something happens, then draw it.

import { get, listen } from "./core/api.js";
import { drawComposer, setUpComposer } from "./views/composer.js";
import { byId, setText } from "./core/dom.js";
import { keepingFocus } from "./parts/focus.js";
import { drawFrame, setUpFrame } from "./views/frame.js";
import { onKey } from "./views/keys.js";
import { drawList, loadList } from "./views/lists.js";
import { notify, setUpNotifying } from "./parts/notify.js";
import { drawRoster } from "./views/roster.js";
import { known, mainView, place, takeToken } from "./core/state.js";
import { drawThread, loadThread, setUpThread } from "./views/thread.js";
import { drawTimeline, loadTimeline, setUpTimeline } from "./views/timeline.js";
import { explain, hue, updateTimes } from "./parts/widgets.js";
import { visible } from "./core/words.js";
import { countYours, drawYours, loadYours, needs } from "./views/yours.js";

/** What sessions are doing is no event, so it has to be asked for. */
const PRESENCE_POLL = 2000;
/** A burst of events is fetched in one go. */
const BREATHER = 200;

let isLive = false;

async function loadAgents() {
  /** @type {Page<Agent>} */
  const { items } = await get("agents");
  known.agents = items;
  // In one order, so that a reload gives everyone the same colour again.
  items
    .map((agent) => agent.name)
    .sort()
    .forEach(hue);
}

async function load() {
  // Each time, since a session can change its name, and another server can take the port.
  [known.me] = await Promise.all([/** @type {Promise<Me>} */ (get("me")), loadAgents()]);
  // A hidden tab shows only the count in its title.
  const onScreen = document.hidden ? [] : [mainView() === "timeline" ? loadTimeline() : loadList(), loadThread()];
  await Promise.all([loadYours(), ...onScreen]);
  notify(needs());
}

/** @param {unknown} [error] */
function showTrouble(error) {
  byId("trouble").hidden = !error;
  setText(byId("trouble"), error ? explain(error) : "");
}

const refresh = () =>
  load()
    .then(() => showTrouble(), showTrouble)
    .then(draw);

let [isRefreshing, isStale] = [false, false];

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

function drawMail() {
  const [count, project] = [countYours(), visible(known.me.project)];
  document.title = `${count && `(${count}) `}${project && `${project} · `}agent-mail`;
  setText(byId("project"), project);
  setText(byId("waiting-count"), count);
  byId("waiting-count").hidden = !count;
  drawRoster();
  drawYours(mainView() === "waiting");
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
  if (takeToken()) return location.reload();
  draw();
  refresh();
}

/** What the board and the notifications depend on. */
const states = () => known.agents.map(({ name, state }) => `${name} ${state}`).join();

async function pollPresence() {
  const before = states();
  if (!isLive || !byId("trouble").hidden) await refreshSoon();
  else await loadAgents().then(() => (states() === before ? drawRoster() : refreshSoon()), showTrouble);
  setTimeout(pollPresence, PRESENCE_POLL);
}

takeToken();
// The panes keep their own positions, in the address.
history.scrollRestoration = "manual";
setUpFrame();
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
listen(refreshSoon, (isConnected) => {
  isLive = isConnected;
  setText(byId("connection"), isLive ? "live" : "offline");
  byId("connection").className = isLive ? "live" : "offline";
});
onMove();
setTimeout(pollPresence, PRESENCE_POLL);
// A TTL runs out with no event.
setInterval(refreshSoon, 60_000);
