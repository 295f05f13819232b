// The header, and which panes are shown under which titles.

import { all, byId, field, setText } from "../core/dom.js";
import { go, mainView, place } from "../core/state.js";
import { visible } from "../core/words.js";
import { write } from "./composer.js";
import { leave } from "./keys.js";

/** A search begins once no key has been pressed for this many milliseconds. */
const TYPING_PAUSE = 150;

/** @type {Record<string, string>} */
const TITLES = { board: "Board", timeline: "Timeline", threads: "Threads", waiting: "Waiting", search: "Search" };

const search = field("search", HTMLInputElement);
let searchTimer = 0;

export function setUpFrame() {
  for (const tab of all(document, "nav button")) tab.onclick = () => showView(tab.dataset.view ?? "board");

  search.oninput = searchSoon;
  // The box follows Back even while it has the focus.
  addEventListener("popstate", () => (search.value = place().q));

  applyPreferences();
  byId("theme").onclick = switchTheme;
  byId("widen").onclick = () => togglePreference("panel", "wide");

  byId("compose").onclick = () => write("new");
  byId("assign").onclick = () => write("task");
  byId("help-button").onclick = () => field("help", HTMLDialogElement).showModal();
  byId("unfilter").onclick = () => go({ agent: "" });
  byId("close").onclick = leave;
}

/** @param {string} view */
function showView(view) {
  // The list of threads cannot be narrowed to one agent.
  const agent = view === "threads" ? "" : place().agent;
  go({ view, q: "", agent });
}

function searchSoon() {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(() => go({ q: search.value }, Boolean(place().q)), TYPING_PAUSE);
}

function switchTheme() {
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)").matches;
  togglePreference("theme", systemIsDark ? "light" : "dark");
}

/**
 * Turns on or off a choice of the reader's, which the browser keeps for all projects.
 * @param {"theme" | "panel"} name
 * @param {string} value
 */
function togglePreference(name, value) {
  if (localStorage.getItem(name)) localStorage.removeItem(name);
  else localStorage.setItem(name, value);
  applyPreferences();
}

function applyPreferences() {
  const { dataset } = document.documentElement;
  dataset.theme = localStorage.getItem("theme") ?? "";
  dataset.panel = localStorage.getItem("panel") ?? "";
  byId("widen").ariaPressed = String(Boolean(dataset.panel));
}

export function drawFrame() {
  drawHeader();
  drawMainPane();
  drawPanel();
}

function drawHeader() {
  const { view, q } = place();
  const shownView = mainView() === "search" ? "search" : view;

  document.body.dataset.view = shownView;
  for (const tab of all(document, "nav button")) tab.ariaCurrent = tab.dataset.view === shownView ? "page" : null;
  if (document.activeElement !== search) search.value = q;
}

function drawMainPane() {
  const { agent } = place();
  const view = mainView();

  setText(byId("view-title"), TITLES[view] ?? "");
  setText(byId("unfilter"), `only ${visible(agent)} ✕`);
  byId("unfilter").hidden = !agent || view === "threads";

  for (const part of all(document, "[data-for]")) part.hidden = part.dataset.for !== view;
  byId("list").hidden = view === "timeline";
  byId("list").classList.toggle("board", view === "board");
  if (view !== "timeline") byId("latest").hidden = true;
}

function drawPanel() {
  const { open, write } = place();

  document.body.classList.toggle("reading", Boolean(open));
  document.body.classList.toggle("writing", Boolean(write));
  byId("yours").hidden = Boolean(open || write);
  byId("thread").hidden = !open;
  byId("thread-tools").hidden = !open;
  if (!open) setText(byId("panel-title"), panelTitle());
}

function panelTitle() {
  const { write } = place();
  if (write === "task") return "New task";
  if (write || mainView() === "waiting") return "New message";
  return "For you";
}
