// The messages that a search finds, each with the words that it was found by.

import { get } from "../core/api.js";
import { h } from "../core/dom.js";
import { pager } from "../core/pager.js";
import { findPhrases, loadSearchTerms, searchedId, searchTerms } from "../core/search.js";
import { known, place } from "../core/state.js";
import { visible } from "../core/words.js";
import { addMarks } from "../parts/marks.js";
import { row } from "../parts/rows.js";
import { emptiness, older } from "../parts/widgets.js";

/** @import { Pager } from "../core/pager.js" */

/** A text is shown from its start if its first hit is within this many characters, and so fits a narrow row. */
const FURTHEST_HIT = 30;
/** Otherwise the excerpt starts this many characters before the hit. */
const LEAD_IN = 20;
const EXCERPT_LENGTH = 240;

/** The message that was last searched for by its id. @type {Message | undefined} */
let named;

/** @param {SearchTerms} terms @returns {Pager<Message>} */
function found({ q, filters }) {
  // The words may be anywhere in a body, so an excerpt needs all of it.
  const format = q ? "full" : "brief";
  return pager("found", { ...filters, q, with: place().agent, format });
}

/** @param {string} anchor The result that the reader is on the way to. */
export async function loadResults(anchor) {
  const terms = await loadSearchTerms();
  // The reader may have typed on.
  if (!searchTerms()) return;

  await Promise.all([loadNamed(), found(terms).refresh(anchor)]);
}

async function loadNamed() {
  const id = searchedId();
  if (!id) return;

  // Many words could be the start of an id, so it is no error if there is no such message.
  const message = await get(`messages/${id}`, { format: "brief" }).catch(() => undefined);
  if (id === searchedId()) named = message;
}

/** The message whose id the search is, unless the view is narrowed to a name that has no part in it. */
function namedResult() {
  const id = searchedId();
  if (!id || !named?.id.startsWith(id)) return undefined;

  const { agent } = place();
  const addresses = agent === known.me.name ? known.me.addresses : [agent];
  const isLetThrough = !agent || [named.from, ...named.to].some((name) => addresses.includes(name));
  return isLetThrough ? named : undefined;
}

/** Nothing, while the results have yet to come. @returns {Part[] | undefined} */
export function resultParts() {
  const terms = searchTerms();
  if (!terms || !found(terms).isLoaded) return undefined;

  const byId = namedResult();
  const others = found(terms).items.filter((message) => message.id !== byId?.id);
  const rows = others.map((message) => resultRow(message, terms.phrases));
  if (byId) rows.unshift(row(byId));

  return rows.length ? [...rows, ...older(found(terms))] : [emptiness("No message fits all of that.")];
}

/** Excerpts take time, so they are made only for a row that has to be built. @param {Message} message @param {string[]} phrases @returns {Part} */
function resultRow(message, phrases) {
  const plain = row(message);
  if (!phrases.length) return plain;
  return { ...plain, build: () => markedRow(message, phrases).build() };
}

/** @param {Message} message @param {string[]} phrases */
function markedRow(message, phrases) {
  const body = excerpt(message.body, phrases);
  if (!message.subject) return row(message, [], [body]);
  return row(message, [body], [excerpt(message.subject, phrases)]);
}

/** The text around the first of the phrases, with each of them marked. @param {string} text @param {string[]} phrases */
function excerpt(text, phrases) {
  const firstHit = findPhrases(text, phrases)[0]?.start ?? 0;
  const start = firstHit <= FURTHEST_HIT ? 0 : firstHit - LEAD_IN;
  const line = visible(text.slice(start, start + EXCERPT_LENGTH).replace(/\s+/g, " "));

  const element = h("span", {}, start > 0 && "…", line);
  addMarks(element, findPhrases(element.textContent, phrases));
  return element;
}
