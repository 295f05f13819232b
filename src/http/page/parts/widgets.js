// Small elements that several views share.

import { isProblem, Problem } from "../core/api.js";
import { all, byId, h, setText } from "../core/dom.js";
import { known, redraw } from "../core/state.js";
import { ago, list, moment, owing, shortTime, visible, wasShown } from "../core/words.js";

const HUES = [20, 150, 270, 60, 195, 305, 105, 235, 345];
/** @type {Map<string, number>} */
const hues = new Map();

/** A name keeps its colour, and shares it only once all are taken. @param {string} name */
export function hue(name) {
  if (name === "human" && known.me.addresses.includes(name)) return hue(known.me.name);
  if (!hues.has(name)) {
    const start = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 0) % HUES.length;
    const [choices, taken] = [[...HUES.slice(start), ...HUES.slice(0, start)], new Set(hues.values())];
    hues.set(name, choices.find((choice) => !taken.has(choice)) ?? choices[0] ?? 0);
  }
  return hues.get(name) ?? 0;
}

/** @param {string} name */
export const who = (name) => h("span", { class: "who", "--hue": hue(name) }, name);

/** @param {Message} message */
export const route = (message, most = 3) =>
  h("span", { class: "route" }, who(message.from), ` → ${message.one ? "one of " : ""}${list(message.to, most)}`);

/** How long ago it was. @param {string} time */
export const age = (time) => h("time", { class: "age", datetime: time, title: moment(time) }, ago(time));

/** What the clock said. @param {string} time */
export const when = (time) => h("time", { class: "when", datetime: time, title: moment(time) }, shortTime(time));

export function updateTimes() {
  for (const time of all(document, "time.age, time.when")) {
    setText(time, (time.matches(".age") ? ago : shortTime)(time.getAttribute("datetime") ?? ""));
  }
}

/** @param {string} label @param {() => unknown} click */
export const action = (label, click) => h("button", { class: "quiet", click }, label);

/** @param {string} text @param {TagTone} tone */
export const tag = (text, tone = "") => h("span", { class: `tag ${tone}` }, text);

/** What sets a message apart from a plain note. @param {Message} message @param {boolean} isAnswer Whether it closed a request. */
export function tags(message, isAnswer = false) {
  const [open, isRequest] = [owing(message), message.type === "request"];
  const lost = message.recipients.find((copy) => copy.status === "failed" || copy.status === "expired");
  const hasFailed = message.failed || message.recipients.some((copy) => copy.failed);
  const isAnswered = isRequest && !open.length && message.recipients.some((copy) => copy.answer);
  // A task that waits for others, or for a taker, has a reason not to be shown, and that is no stall.
  const isKeptBack = (/** @type {Recipient} */ copy) => (message.one || message.after) && !wasShown(copy);
  return [
    message.task && tag(visible(message.task), "name"),
    hasFailed ? tag("failed", "bad") : message.task && (isAnswer || isAnswered) && tag("done", "good"),
    message.retracted && tag("retracted"),
    message.signal && tag(message.signal, message.signal === "resume" ? "good" : "bad"),
    ["command", "status"].includes(message.type) && tag(message.type),
    open.length > 0 && tag(isRequest ? "open" : "wants ack", "warn"),
    open.some((copy) => copy.reason && !isKeptBack(copy)) && tag("stalled", "bad"),
    !message.signal && ["high", "urgent"].includes(message.priority) && tag(message.priority, "bad"),
    lost && !hasFailed && message.type !== "status" && tag(lost.status, "bad"),
  ];
}

/** @param {string} text @returns {Part} */
export const emptiness = (text) => ({ key: text, build: () => h("p", { class: "empty" }, text) });

/** A heading and its rows, or nothing. @param {string} title @param {Part[]} parts @param {number} [count] @returns {Part[]} */
export function section(title, parts, count) {
  const text = count ? `${title} (${count})` : title;
  return parts.length ? [{ key: text, build: () => h("h3", {}, text) }, ...parts] : [];
}

/**
 * A button at the end of a list. The keyboard goes on with the first row that it adds.
 * @param {string} key @param {unknown} stamp @param {string} label @param {() => Promise<unknown>} extend @returns {Part}
 */
export function showMore(key, stamp, label, extend) {
  const build = () => {
    const click = () => {
      const list = button.parentElement ?? button;
      const at = all(list, ".item").indexOf(button);
      const moveOn = () => {
        const isStillHere = document.activeElement?.matches("body, .more");
        if (isStillHere) all(list, ".item")[at]?.focus();
      };
      extend().then(moveOn, complain);
    };
    const button = h("button", { class: "item more", tabindex: -1, click }, label);
    return button;
  };
  return { key, stamp, build };
}

/** The way to a listing's older part, if it has one. @param {import("../core/pager.js").Pager<any>} pager @returns {Part[]} */
export const older = (pager, key = "older") =>
  pager.next ? [showMore(key, [pager.path, pager.values], "Show older", () => pager.extend().then(redraw))] : [];

/** An error, less the advice that only a command or a program could follow. @param {unknown} error */
export function explain(error) {
  if (isProblem(error, "unauthorized")) {
    return "Open the address that msg serve printed: it holds a token, which is new at each start. Your drafts are kept.";
  }
  const message = error instanceof Error ? error.message : String(error);
  const advice = error instanceof Problem ? (error.hint ?? "").split(/; |, or (?=pass )/) : [];
  const useful = advice.filter((clause) => clause && !/(^|\s)--\w/.test(clause.replace(/`msg .*?`/g, "")));
  return visible([message.charAt(0).toUpperCase() + message.slice(1), ...useful].join("; "));
}

/** For how many milliseconds a toast stays: one line, or one that takes longer to read. */
const SHORT_TOAST = 4000;
const LONG_TOAST = 10_000;

let toastTimer = 0;

/**
 * @param {string} text
 * @param {"success" | "failure"} kind
 */
function toast(text, kind) {
  const element = byId("toast");
  element.textContent = text;
  element.className = `shown ${kind}`;

  const isBrief = kind === "success" && !text.includes("\n");
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => element.classList.remove("shown"), isBrief ? SHORT_TOAST : LONG_TOAST);
}

/**
 * Says what was done. The notes follow it, as they do on the command line, and make it no failure.
 * @param {string} text
 * @param {string[]} notes
 */
export const report = (text, notes = []) => toast(visible([text, ...notes].join("\n")), "success");

/** @param {unknown} error An error, or the words for one. */
export const complain = (error) => toast(explain(error), "failure");
