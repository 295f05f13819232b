// The search that the address names, and where its words are in a text.
//
// The server splits what was typed, with the parser of `msg search`. Only times of day are read here, because they are
// in the browser's zone. The server also decides which mail fits. The matching here only finds what to mark, by the
// same rules: whole words, in any case, and with or without accents.

import { get } from "./api.js";
import { place } from "./state.js";

const DATE = String.raw`(?<year>\d{4})-(?<month>\d\d)-(?<day>\d\d)`;
const TIME_OF_DAY = String.raw`(?<hours>[01]?\d|2[0-3]):(?<minutes>[0-5]\d)(?::(?<seconds>[0-5]\d))?`;
const LOCAL_TIME = new RegExp(`^(?:${DATE})?(?:(?:^|[ T])${TIME_OF_DAY})?$`);

/** Scripts that put no spaces between words. `store/index/search.rs` has the same list. */
const UNSPACED = String.raw`[\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af\uf900-\ufaff\u{20000}-\u{3ffff}]`;
const WORD_CHARACTER = String.raw`[[\p{L}\p{N}\p{M}]--${UNSPACED}]`;
const TOKEN = new RegExp(`(?<word>${WORD_CHARACTER}+)|\\S`, "gv");
const ACCENTS = /[\u0300-\u036f]/g;

/** Marking more than this in one text would make the browser slow. */
const MOST_MATCHES = 500;

/** The text that was split last, and its terms. @type {{text: string, terms: SearchTerms} | undefined} */
let latest;

/**
 * A date or a time of day, which is in the browser's zone, as an instant. A time alone is the last time it was that.
 * Anything else is left for the server to read or refuse.
 * @param {string} text
 */
export function instant(text) {
  const parts = LOCAL_TIME.exec(text)?.groups;
  if (!text || !parts) return text;

  const now = new Date();
  const time = parts.year ? new Date(Number(parts.year), Number(parts.month) - 1, Number(parts.day)) : new Date(now);
  const isImpossibleDate = parts.year && time.getMonth() !== Number(parts.month) - 1;
  if (isImpossibleDate) return text;

  time.setHours(Number(parts.hours ?? 0), Number(parts.minutes ?? 0), Number(parts.seconds ?? 0), 0);
  if (!parts.year && time > now) time.setDate(time.getDate() - 1);
  return time.toISOString();
}

/** The terms of the search that the address names, once the server has split it. */
export function searchTerms() {
  return latest?.text === place().q ? latest.terms : undefined;
}

/** Has the server split the search. It fails as `msg search` would. @returns {Promise<SearchTerms>} */
export async function loadSearchTerms() {
  const known = searchTerms();
  if (known) return known;

  const text = place().q;
  /** @type {SearchTerms} */
  const terms = await get("search-terms", { q: text });
  if (terms.filters.since) terms.filters.since = instant(terms.filters.since);
  if (terms.filters.until) terms.filters.until = instant(terms.filters.until);

  if (text === place().q) latest = { text, terms };
  return terms;
}

/** The search, if it could be a message's id or the start of one. */
export function searchedId() {
  const text = place().q.trim().toLowerCase();
  return /^[0-9a-v]{6,32}$/.test(text) ? text : "";
}

/** A pattern that matches this text and nothing else. @param {string} text */
export function literal(text) {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
}

/** Where the phrases are in a text, in order. @param {string} text @param {string[]} phrases @returns {Span[]} */
export function findPhrases(text, phrases) {
  const patterns = phrases.map(phrasePattern).filter(Boolean);
  if (!patterns.length) return [];

  const spans = [];
  for (const match of withBareLetters(text).matchAll(new RegExp(patterns.join("|"), "giv"))) {
    spans.push({ start: match.index, end: match.index + match[0].length });
    if (spans.length === MOST_MATCHES) break;
  }
  return spans;
}

/** A star after a word matches any ending, and space counts only between two words. @param {string} phrase */
function phrasePattern(phrase) {
  const isPrefix = /[\p{L}\p{N}]\*$/u.test(phrase);
  const stem = isPrefix ? phrase.slice(0, -1) : phrase;
  const tokens = [...withBareLetters(stem).replace(ACCENTS, "").matchAll(TOKEN)];

  const patterns = [];
  for (const token of tokens) {
    const mayGoOn = isPrefix && token === tokens.at(-1);
    patterns.push(token.groups?.word ? wordPattern(token[0], mayGoOn) : literal(token[0]));
  }
  return patterns.join(String.raw`\s*`);
}

/** @param {string} word @param {boolean} mayGoOn */
function wordPattern(word, mayGoOn) {
  const spelling = word.replace(/ss|ß|./giu, letterPattern);
  const ending = mayGoOn ? "" : `(?!${WORD_CHARACTER})`;
  return `(?<!${WORD_CHARACTER})${spelling}${ending}`;
}

/** A text may write an accent as a character of its own, after the letter. @param {string} letter */
function letterPattern(letter) {
  return /ss|ß/i.test(letter) ? "(?:ss|ß)" : `${letter}${ACCENTS.source}*`;
}

/** Turns `é` into `e`. The length stays the same, so a match has the same offsets in both texts. @param {string} text */
function withBareLetters(text) {
  return text.replace(/\P{ASCII}/gu, (character) => {
    const bare = character.normalize("NFKD").replace(ACCENTS, "");
    return bare.length === character.length ? bare : character;
  });
}
