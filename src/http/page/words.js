// Short phrases about mail.

/** Writes out the characters that would hide or reorder the text around them. @param {string} text */
export const visible = (text) =>
  text.replace(
    /(?![\n\t])[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

/** The start of a body on one line, without Markdown's heavier marks. @param {string} body */
export const flatten = (body) =>
  visible(
    body
      .slice(0, 400)
      .replace(/^(#+ |```.*)|\*\*(?=\w)|(?<=[\w.:!?])\*\*|`/gm, "")
      .replace(/\s+/g, " ")
      .trim(),
  );

/** @param {Message} message */
export const gist = (message) => visible(message.subject ?? "") || flatten(message.body) || message.signal || "(data)";

/** @param {string[]} names */
export const list = (names, most = 3) =>
  names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");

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

/** @param {Recipient} copy */
export const wasShown = (copy) => ["delivered", "read", "acked"].includes(copy.status);

/** The copies whose recipients owe an answer or an ack. @param {Message} message */
export const owing = (message) => message.recipients.filter((copy) => copy.open);

const FILTERS = /^(from|to|type|task|since|until):(.+)$/;

/** Splits `from:bob timeout` into the API's filters and the words to look for. @param {string} text */
export function parseSearch(text) {
  /** @type {Record<string, string>} */
  const filters = {};
  const words = text.split(/\s+/).filter((word) => {
    const [, key, value] = FILTERS.exec(word) ?? [];
    if (key && value) filters[key] = value;
    return word && !key;
  });
  return { filters, words };
}
