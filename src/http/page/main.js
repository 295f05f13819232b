// Ties the views together: fetch what is on the screen whenever something happens, then draw it.

import { get, listen, Problem, takeToken } from "./api.js";
import { drawComposer, setUpComposer, writeTo } from "./composer.js";
import { all, byId, field, setText } from "./dom.js";
import { leave, onKey, placeTabStops } from "./keys.js";
import { countYours, drawList, drawYours, loadList, loadYours } from "./lists.js";
import { drawRoster, setUpRoster } from "./roster.js";
import { go, known, place } from "./state.js";
import { drawThread, loadThread, markWhatIsSeen, openMessage, openThread } from "./thread.js";
import { drawTimeline, loadTimeline, setUpTimeline } from "./timeline.js";
import { explain, hue, updateAges } from "./widgets.js";
import { visible } from "./words.js";

/** What sessions are doing is no event, so it has to be asked for. */
const PRESENCE_POLL = 2000;
/** A burst of events is fetched in one go. */
const BREATHER = 200;
const TYPING_PAUSE = 150;

/** @type {Record<string, string>} */
const TITLES = { timeline: "Timeline", threads: "Threads", waiting: "Waiting", search: "Search" };

const search = field("search", HTMLInputElement);
let lastOpened = "";

/** The roster is a view of its own only in a narrow window, where it covers the timeline. */
function mainView() {
  const { q, view } = place();
  return q.trim() ? "search" : view === "agents" ? "timeline" : view;
}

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
  known.me = await get("me");
  const view = mainView();
  // A hidden tab shows only the count in its title.
  const onScreen = document.hidden ? [] : [view === "timeline" ? loadTimeline() : loadList(view), loadThread()];
  await Promise.all([loadAgents(), loadYours(), ...onScreen]);
}

/** @param {unknown} [error] */
function report(error) {
  const isLockedOut = error instanceof Problem && error.code === "unauthorized";
  const text = isLockedOut
    ? "Open the address that msg serve printed: it holds a token, which is new at each start."
    : explain(error);
  byId("trouble").hidden = !error;
  setText(byId("trouble"), error ? text : "");
}

const refresh = () =>
  load()
    .then(() => report(), report)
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

function drawPresence() {
  const [count, project] = [countYours(), visible(known.me.project)];
  document.title = `${count && `(${count}) `}${project && `${project} · `}agent-mail`;
  setText(byId("project"), project);
  setText(byId("waiting-count"), count);
  byId("waiting-count").hidden = !count;
  drawRoster();
  drawYours(mainView() === "waiting");
  if (mainView() !== "timeline") drawList(mainView(), openThread());
  updateAges();
}

function draw() {
  if (!known.me.name) return;
  const [{ view, agent, open, q }, main] = [place(), mainView()];
  document.body.dataset.view = main === "search" ? main : view;
  document.body.classList.toggle("reading", Boolean(open));
  for (const tab of all(document, "nav button"))
    tab.ariaCurrent = tab.dataset.view === document.body.dataset.view ? "page" : null;
  if (document.activeElement !== search) search.value = q;
  setText(byId("view-title"), TITLES[main] ?? "");
  setText(byId("unfilter"), `only ${visible(agent)} ✕`);
  byId("unfilter").hidden = !agent || main === "threads";
  byId("timeline").hidden = byId("legend").hidden = main !== "timeline";
  byId("list").hidden = main === "timeline";
  byId("yours").hidden = Boolean(open);
  byId("thread").hidden = !open;

  drawPresence();
  if (main === "timeline") drawTimeline(openThread());
  else byId("latest").hidden = true;
  drawComposer(openMessage(), openThread());
  setText(byId("panel-title"), open ? drawThread() : main === "waiting" ? "New message" : "For you");
  placeTabStops();
  // Where the panel covers or replaces the list, the focus must not stay behind.
  const isFocusLost =
    getComputedStyle(byId("panel")).position === "fixed" || !all(document, ":focus").some((it) => it.offsetParent);
  if (open && !lastOpened && isFocusLost) byId("thread").focus();
  lastOpened = open;
}

function onMove() {
  if (takeToken()) return location.reload();
  draw();
  refresh();
}

/** @param {string | null} theme */
function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = theme;
  else delete document.documentElement.dataset.theme;
  localStorage.setItem("theme", theme ?? "");
}

function setUpHeader() {
  for (const tab of all(document, "nav button")) {
    const view = tab.dataset.view ?? "timeline";
    tab.onclick = () => {
      document.body.classList.remove("writing");
      go({ view, q: "", ...(view === "threads" && { agent: "" }) });
    };
  }
  let typing = 0;
  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => go({ q: search.value }, Boolean(place().q)), TYPING_PAUSE);
  };
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  byId("theme").onclick = () =>
    setTheme(localStorage.getItem("theme") ? null : systemIsDark.matches ? "light" : "dark");
  byId("compose").onclick = () => writeTo();
  byId("help-button").onclick = () => field("help", HTMLDialogElement).showModal();
  byId("unfilter").onclick = () => go({ agent: "" });
  byId("close").onclick = leave;
}

async function pollPresence() {
  const mustRetry = !byId("trouble").hidden;
  await (mustRetry ? refresh() : loadAgents().then(drawPresence, report));
  setTimeout(pollPresence, PRESENCE_POLL);
}

takeToken();
setTheme(localStorage.getItem("theme"));
setUpHeader();
setUpRoster();
setUpTimeline();
setUpComposer();
byId("thread").onscroll = markWhatIsSeen;
addEventListener("keydown", onKey);
addEventListener("moved", onMove);
addEventListener("popstate", onMove);
addEventListener("redraw", draw);
document.addEventListener("visibilitychange", refreshSoon);
listen(refreshSoon, (isLive) => {
  setText(byId("connection"), isLive ? "live" : "offline");
  byId("connection").className = isLive ? "live" : "offline";
});
refresh();
setTimeout(pollPresence, PRESENCE_POLL);
// A TTL runs out with no event.
setInterval(refreshSoon, 60_000);
