// The header, and which panes are shown under which titles.

import { write } from "./composer.js";
import { all, byId, field, setText } from "../core/dom.js";
import { leave } from "./keys.js";
import { go, mainView, place } from "../core/state.js";
import { visible } from "../core/words.js";

const TYPING_PAUSE = 150;

/** @type {Record<string, string>} */
const TITLES = { board: "Board", timeline: "Timeline", threads: "Threads", waiting: "Waiting", search: "Search" };

const search = field("search", HTMLInputElement);

/** A choice of the reader's that the styles act on, and the browser keeps. @param {string} name @param {string | null} value */
function prefer(name, value = localStorage.getItem(name)) {
  document.documentElement.dataset[name] = value ?? "";
  localStorage.setItem(name, value ?? "");
  byId("widen").ariaPressed = String(Boolean(localStorage.getItem("panel")));
}

export function setUpFrame() {
  for (const tab of all(document, "nav button")) {
    const view = tab.dataset.view ?? "board";
    tab.onclick = () => go({ view, q: "", ...(view === "threads" && { agent: "" }) });
  }
  let typing = 0;
  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => go({ q: search.value }, Boolean(place().q)), TYPING_PAUSE);
  };
  // The box follows Back even while it has the focus.
  addEventListener("popstate", () => (search.value = place().q));
  prefer("theme");
  prefer("panel");
  const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
  byId("theme").onclick = () =>
    prefer("theme", localStorage.getItem("theme") ? "" : systemIsDark.matches ? "light" : "dark");
  byId("widen").onclick = () => prefer("panel", localStorage.getItem("panel") ? "" : "wide");
  byId("compose").onclick = () => write("new");
  byId("assign").onclick = () => write("task");
  byId("help-button").onclick = () => field("help", HTMLDialogElement).showModal();
  byId("unfilter").onclick = () => go({ agent: "" });
  byId("close").onclick = leave;
}

export function drawFrame() {
  const [{ view, agent, open, q, write }, main] = [place(), mainView()];
  document.body.dataset.view = main === "search" ? main : view;
  document.body.classList.toggle("reading", Boolean(open));
  document.body.classList.toggle("writing", Boolean(write));
  for (const tab of all(document, "nav button"))
    tab.ariaCurrent = tab.dataset.view === document.body.dataset.view ? "page" : null;
  if (document.activeElement !== search) search.value = q;
  setText(byId("view-title"), TITLES[main] ?? "");
  setText(byId("unfilter"), `only ${visible(agent)} ✕`);
  byId("unfilter").hidden = !agent || main === "threads";
  for (const part of all(document, "[data-for]")) part.hidden = part.dataset.for !== main;
  byId("list").hidden = main === "timeline";
  byId("list").classList.toggle("board", main === "board");
  byId("latest").hidden ||= main !== "timeline";
  byId("yours").hidden = Boolean(open || write);
  byId("thread").hidden = byId("thread-tools").hidden = !open;
  const heading = write === "task" ? "New task" : write || main === "waiting" ? "New message" : "For you";
  if (!open) setText(byId("panel-title"), heading);
}
