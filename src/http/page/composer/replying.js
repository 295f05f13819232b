// Which message a reply is to, and what it does to a question.
//
// In a thread that has a question for the reader, the box answers that question, whichever message is
// open. The target is fixed by the first words, so that mail which comes later cannot take them over.

import { all, byId, setText } from "../core/dom.js";
import { known, myCopy, opened, place, redraw } from "../core/state.js";
import { gist, list } from "../core/words.js";
import { asked } from "../parts/needs.js";
import { hasWords, inputs, save } from "./box.js";

/** What each verdict adds to the reply, as the flags of `msg reply` do. */
const VERDICTS = {
  done: { type: "response" },
  failed: { failed: true },
  open: { open: true },
};

const verdictButtons = () => all(byId("verdicts"), "input").filter((input) => input instanceof HTMLInputElement);

export function setUpReplying() {
  for (const button of verdictButtons()) button.onclick = () => chooseVerdict(button.value);
  byId("retarget").onclick = retarget;
}

/** The reader's open questions in this thread. The one that the box answers by default is first. */
function questions() {
  const message = opened();
  if (!message) return [];

  const inThread = asked().items.filter((other) => other.type === "request" && other.thread === message.thread);
  const isQuestion = message.type === "request" && myCopy(message)?.open;
  return [...(isQuestion ? [message] : []), ...inThread.filter((other) => other.from === message.from), ...inThread];
}

const areQuestionsKnown = () => Boolean(opened()) && asked().isLoaded;

const targetId = () => inputs.target.value || questions()[0]?.id || place().open;

/** The question that the box answers, if it answers one. */
export const question = () => questions().find((message) => message.id.startsWith(targetId()));

/** Fixes the target of a draft that has words, once the questions of its thread are known. */
export function fixTarget() {
  if (hasWords() && areQuestionsKnown()) inputs.target.value = targetId();
}

function canRetarget() {
  const [first] = questions();
  if (!first) return false;
  if (!question()) return true;

  // A notice takes no reply.
  return first.id !== opened()?.id && opened()?.by !== "system";
}

/** Switches between the thread's question and the open message. */
function retarget() {
  inputs.target.value = question() ? place().open : (questions()[0]?.id ?? "");
  inputs.verdict.value = "";
  save();
  redraw();
  inputs.body.focus();
}

/** @param {string} verdict */
function chooseVerdict(verdict) {
  inputs.verdict.value = verdict;
  inputs.target.value = targetId();
  save();
}

/** Until the person chooses, a reply that asks back leaves the question open, as on the command line. */
function verdict() {
  if (areQuestionsKnown() && !question()) return undefined;

  const chosen = inputs.verdict.value;
  if (chosen === "done" || chosen === "failed" || chosen === "open") return chosen;
  if (!question()) return undefined;

  return /[?？؟]\s*$/.test(inputs.body.value) ? "open" : "done";
}

/** The members of a send that make it this reply. */
export function replyFields() {
  const chosen = verdict();
  return { reply_to: targetId(), ...(chosen && VERDICTS[chosen]) };
}

export function drawReplying() {
  const answered = question();

  byId("reply-line").hidden = !place().open;
  setText(byId("replying"), describeTarget());

  byId("retarget").hidden = !canRetarget();
  setText(byId("retarget"), answered ? "Only reply" : "Answer the question");

  byId("verdicts").hidden = !answered;
  for (const button of verdictButtons()) button.checked = button.value === verdict();
}

function describeTarget() {
  const answered = question();
  if (answered) return `Answer ${answered.forwarded_from ?? answered.from}: ${gist(answered)}`;

  const message = opened();
  if (!message?.id.startsWith(targetId())) return `Reply to message ${targetId().slice(0, 8)}`;

  const isOwn = message.from === known.me.name && !myCopy(message);
  return `Reply to ${isOwn ? list(message.to) : message.from}: ${gist(message)}`;
}
