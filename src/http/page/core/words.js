// Short phrases about mail.

const EMOJI = String.raw`[\xa9\xae\u203c-\u205f\u2070-\u2bff\u3030\u303d\u3297\u3299\u{1f000}-\u{1faff}]`;
const JOINS = String.raw`[\u0600-\u061b\u061d-\u0dff\u1800-\u180a\u1810-\u18af]`;
const RIGHT_TO_LEFT = String.raw`[\u0590-\u061b\u061d-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]`;
const UNSPACED = String.raw`[\u0e00-\u0eff\u1000-\u109f\u1780-\u17b3\u17b6-\u17ff]`;
const FLAGS = ["gbeng", "gbsct", "gbwls"].map((code) =>
  String.fromCodePoint(0x1f3f4, ...[...`${code}\x7f`].map((letter) => 0xe0000 + letter.charCodeAt(0))),
);

/** Where an invisible character is part of ordinary writing. `text/invisible.rs` has the same rule, with the reasons. */
const ORDINARY = [
  String.raw`[\n\t]`,
  String.raw`(?<=${UNSPACED})\u200b(?=${UNSPACED})`,
  String.raw`(?<=${JOINS})[\u200c\u200d\u180b-\u180f]`,
  String.raw`(?<=${EMOJI}|\ufe0f)\u200d(?=${EMOJI})`,
  String.raw`(?<=${RIGHT_TO_LEFT})[\u200e\u200f\u061c]|[\u200e\u200f\u061c](?=${RIGHT_TO_LEFT})`,
  String.raw`(?<=${EMOJI})[\ufe0e\ufe0f]|(?<=[#*0-9])\ufe0f(?=\u20e3)`,
  String.raw`(?<=\p{Script=Han})[\u{e0100}-\u{e011f}]`,
  ...FLAGS,
].join("|");
const HIDDEN = new RegExp(String.raw`(${ORDINARY})|[\p{Cc}\p{DI}\u2028\u2029\ufff9-\ufffb]`, "gu");

/** Writes out the characters that would hide or reorder the text around them. @param {string} text */
export const visible = (text) =>
  text.replace(HIDDEN, (character, ordinary) => {
    const code = (character.codePointAt(0) ?? 0).toString(16).padStart(4, "0");
    return ordinary ?? (code.length > 4 ? `\\u{${code}}` : `\\u${code}`);
  });

/** The start of a body, on one line. @param {string} body */
export const flatten = (body) => visible(body.slice(0, 400).replace(/\s+/g, " ").trim());

/** @param {Message} message */
export const gist = (message) => visible(message.subject ?? "") || flatten(message.body) || message.signal || "(data)";

/** @param {string[]} names */
export const list = (names, most = 3) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

/** A large number in few characters, such as `1.2M`. */
export const roundedNumber = new Intl.NumberFormat("en", { notation: "compact" }).format;

/** @param {string} time */
export function ago(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${minutes}m ago`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)}h ago` : `${Math.floor(minutes / 1440)}d ago`;
}

/** @param {Intl.DateTimeFormatOptions} options @returns {(time: string) => string} */
function format(options) {
  const formatter = new Intl.DateTimeFormat(undefined, options);
  return (time) => formatter.format(new Date(time));
}

export const clock = format({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
export const day = format({ dateStyle: "full" });
export const moment = format({ dateStyle: "medium", timeStyle: "medium" });
const date = format({ month: "short", day: "numeric" });
const dateWithYear = format({ dateStyle: "medium" });

/** The time of day, with as much of the date as differs from today's. @param {string} time */
export function shortTime(time) {
  const [then, now] = [new Date(time), new Date()];
  if (then.toDateString() === now.toDateString()) return clock(time);
  return `${(then.getFullYear() === now.getFullYear() ? date : dateWithYear)(time)}, ${clock(time)}`;
}

/** @param {Recipient} copy */
export const wasShown = (copy) => ["delivered", "read", "acked"].includes(copy.status);

/** The copies whose recipients owe an answer or an ack. @param {Message} message */
export const owing = (message) => message.recipients.filter((copy) => copy.open);

/** @param {Pick<Task, "state">} task */
export const isOpen = (task) => !["done", "failed", "cancelled"].includes(task.state);

/** @param {Pick<Task, "id" | "task">} task */
export const taskName = ({ id, task }) => visible(task ?? id.slice(0, 8));

/** @param {number} bytes */
export const size = (bytes) =>
  bytes < 1e3 ? `${bytes} B` : bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
