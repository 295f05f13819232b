// What has become of a message at each of its recipients, in the words of `msg show`.

import { h } from "../core/dom.js";
import { visible } from "../core/words.js";
import { action, age } from "./widgets.js";

/** The receipts of further recipients are shown on request. */
const AT_FIRST = 12;

/** @param {Message} message @param {{isUnfolded: boolean, unfold: () => void}} folding */
export function receipts(message, { isUnfolded, unfold }) {
  const shown = isUnfolded ? message.recipients : message.recipients.slice(0, AT_FIRST);
  const hiddenCount = message.recipients.length - shown.length;
  return h(
    "p",
    { class: "fates" },
    h("code", {}, message.id.slice(0, 8)),
    ...shown.map(receipt),
    hiddenCount > 0 && action(`and ${hiddenCount} more`, unfold),
  );
}

/** Such as `bob: read 3m ago, answered in k3f9t2mq`. @param {Recipient} copy */
function receipt(copy) {
  /** @type {(Node | string)[]} */
  const facts = [];

  // A task that is withheld is not in the recipient's inbox, so "pending" would mislead.
  if (!(copy.status === "pending" && copy.withheld)) {
    facts.push(copy.at ? h("span", {}, `${copy.status} `, age(copy.at)) : copy.status);
  }
  if (copy.answer) facts.push(`${copy.failed ? "failed" : "answered"} in ${copy.answer.slice(0, 8)}`);
  if (copy.reason) facts.push(visible(copy.reason));

  const withCommas = facts.flatMap((fact, index) => (index ? [", ", fact] : [fact]));
  return h("span", {}, `${copy.name}: `, ...withCommas);
}
