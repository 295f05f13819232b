// Small elements that several views share.

import { Problem } from "./api.js";
import { all, byId, h, setText } from "./dom.js";
import { known, redraw } from "./state.js";
import { ago, list, moment, owing, visible } from "./words.js";

const HUES = [20, 150, 270, 60, 195, 305, 105, 235, 345];
/** @type {Map<string, number>} */
const hues = new Map();

/** A name keeps its colour, and shares it only once all are taken. @param {string} name */
export function hue(name) {
  if (name === "human" && known.me.addresses.includes(name)) return hue(known.me.name);
  if (!hues.has(name)) {
    const start = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 0) % HUES.length;
    const [choices, taken] = [[...HUES.slice(start), ...HUES.slice(0, start)], new Set(hues.values())];
    hues.set(name, choices.find((it) => !taken.has(it)) ?? choices[0] ?? 0);
  }
  return hues.get(name) ?? 0;
}

/** @param {string} name */
export const who = (name) => h("span", { class: "who", "--hue": hue(name) }, name);

/** @param {Message} message */
export const route = (message) => h("span", { class: "route" }, who(message.from), ` → ${list(message.to)}`);

/** @param {string} time */
export const age = (time) => h("time", { class: "age", datetime: time, title: moment(time) }, ago(time));

export function updateAges() {
  for (const time of all(document, "time.age")) setText(time, ago(time.getAttribute("datetime") ?? ""));
}

/** @param {string} text @param {"" | "warn" | "bad" | "good"} tone */
export const tag = (text, tone = "") => h("span", { class: `tag ${tone}` }, text);

/** What sets a message apart from a plain note. @param {Message} message */
export function tags(message) {
  const [open, isRequest] = [owing(message), message.type === "request"];
  const lost = message.recipients.find((copy) => copy.status === "failed" || copy.status === "expired");
  return [
    message.retracted && tag("retracted"),
    message.signal && tag(message.signal, message.signal === "resume" ? "good" : "bad"),
    ["command", "status"].includes(message.type) && tag(message.type),
    open.length > 0 && tag(isRequest ? "open" : "wants ack", "warn"),
    open.some((copy) => copy.reason) && tag("stalled", "bad"),
    !message.signal && ["high", "urgent"].includes(message.priority) && tag(message.priority, "bad"),
    lost && message.type !== "status" && tag(lost.status, "bad"),
  ];
}

/** @param {string} text @returns {Part} */
export const emptiness = (text) => ({ key: text, build: () => h("p", { class: "empty" }, text) });

/** The way to a listing's older part, if it has one. @param {import("./pager.js").Pager<any>} pager @returns {Part[]} */
export function older(pager, key = "older") {
  if (!pager.next) return [];
  if (pager.isFull) return [emptiness("To go further back, search with until: and a date.")];
  const click = () => pager.extend().then(redraw, complain);
  return [
    { key, stamp: [pager.path, pager.values], build: () => h("button", { class: "older", click }, "Show older") },
  ];
}

/** @param {unknown} error */
export function explain(error) {
  const message = error instanceof Error ? error.message : String(error);
  const hint = error instanceof Problem && error.hint ? `; ${error.hint}` : "";
  return visible(message.charAt(0).toUpperCase() + message.slice(1) + hint);
}

let toastTimer = 0;

/** @param {string} text */
export function toast(text, isBad = false) {
  const element = byId("toast");
  element.textContent = text;
  element.className = isBad ? "shown bad" : "shown";
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.classList.remove("shown"), isBad ? 10_000 : 3000);
}

/** @param {unknown} error */
export const complain = (error) => toast(explain(error), true);
