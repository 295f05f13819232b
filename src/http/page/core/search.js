// Reading what is typed into the search box.

const TIME = String.raw`(?:(\d{4})-(\d\d)-(\d\d))?(?:(?:^|[ T])(\d\d?):(\d\d)(?::(\d\d))?)?`;

/**
 * A date or a time of day, which is in the browser's zone, as an instant. A time alone is the last time it was that.
 * Anything else is left for the server to read or refuse. @param {string} text
 */
export function instant(text, now = new Date()) {
  const [whole, year, month, day, hours = "0", minutes = "0", seconds = "0"] = RegExp(`^${TIME}$`).exec(text) ?? [];
  if (!whole || Number(hours) > 23 || Number(minutes) > 59 || Number(seconds) > 59) return text;
  const time = year ? new Date(Number(year), Number(month) - 1, Number(day)) : new Date(now);
  if (year && time.getMonth() !== Number(month) - 1) return text;
  time.setHours(Number(hours), Number(minutes), Number(seconds), 0);
  if (!year && time > now) time.setDate(time.getDate() - 1);
  return time.toISOString();
}

/** A value is in quotes, or is a date and a time, or is an age with "ago", or is one word. */
const TERM = /(?:(from|to|type|task|since|until):)?("[^"]*"(?!\S)|\d{4}-\d\d-\d\d \d\d?:\S+|\d\S* ago\b|\S+)/gi;

/** Splits `from:bob "cart schema"` into the API's parameters, and the phrases to mark in what is found. @param {string} text */
export function parseSearch(text) {
  /** @type {Record<string, string>} */
  const filters = {};
  /** @type {string[]} */
  const terms = [];
  const unquoted = (/** @type {string} */ term) => term.replace(/^"(.*)"$/, "$1");
  for (const [, given, value = ""] of text.replace(/[“”]/g, '"').matchAll(TERM)) {
    const key = given?.toLowerCase();
    if (!key) terms.push(value);
    else filters[key] = key === "since" || key === "until" ? instant(unquoted(value)) : unquoted(value);
  }
  const phrases = terms.map((term) => unquoted(term.replace(/(?<=\w)\*$/, "")).trim()).filter(Boolean);
  const id = /^[0-9a-v]{6,32}$/.exec(text.trim().toLowerCase())?.[0] ?? "";
  return { filters, q: terms.join(" "), phrases, id };
}
