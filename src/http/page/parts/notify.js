// Telling the person, through the browser, of what has begun to need them while they look elsewhere.

import { byId } from "../core/dom.js";
import { go, known } from "../core/state.js";
import { complain } from "./widgets.js";
import { visible } from "../core/words.js";

/** A burst gives this many notifications. The tab's title has the count. */
const MOST_AT_ONCE = 3;

/** The keys of what needed them at the last look. @type {Set<string> | undefined} */
let told;

const isOn = () => localStorage.getItem("notify") === "on" && window.Notification?.permission === "granted";

export function setUpNotifying() {
  const button = byId("notify");
  button.ariaPressed = String(isOn());
  button.onclick = async () => {
    const wantsOn = !isOn();
    localStorage.setItem("notify", wantsOn ? "on" : "");
    if (wantsOn) await window.Notification?.requestPermission();
    if (wantsOn && !isOn()) complain("The browser does not let this page notify you; its settings can allow that");
    button.ariaPressed = String(isOn());
  };
}

/** @param {Need[]} needs All that needs the person now. */
export function notify(needs) {
  const news = needs.filter(({ key }) => told && !told.has(key));
  told = new Set(needs.map(({ key }) => key));
  if (!isOn() || document.hasFocus()) return;
  for (const { key, title, body, open } of news.slice(0, MOST_AT_ONCE)) {
    // With the same tag, several tabs make one notification.
    const notification = new Notification(`${visible(known.me.project)}: ${title}`, { body, tag: key });
    notification.onclick = () => {
      window.focus();
      go(open ? { open } : { view: "waiting", q: "" });
    };
  }
}
