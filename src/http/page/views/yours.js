// The pane that lists what waits on the reader.

import { byId, reconcile } from "../core/dom.js";
import { asked, haltedAgentRows, haltedAgents, haltedTaskRows, news, unread } from "../parts/needs.js";
import { row } from "../parts/rows.js";
import { emptiness, older, section } from "../parts/widgets.js";
import { mainView } from "../core/state.js";

export function drawYours() {
  reconcile(byId("yours"), paneParts());
}

function paneParts() {
  if (mainView() === "waiting") return [emptiness("Open a message to read its thread here.")];

  const parts = yourParts();
  return parts.length ? parts : [emptiness("No mail is waiting for you.")];
}

export function yourParts() {
  const questions = asked().items.map((message) => row(message));
  const notes = news().map((message) => row(message));
  return [
    ...section("Cannot go on without you", [...haltedAgentRows(haltedAgents()), ...haltedTaskRows()]),
    ...section("Waiting for your answer", [...questions, ...older(asked(), "older asked")]),
    ...section("Unread", [...notes, ...older(unread(), "older unread")]),
  ];
}
