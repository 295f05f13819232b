// What the page knows, and where the reader is. The address holds the latter, so Back and reload work.

import { query } from "./api.js";
import { keepToken, readStored, store } from "./project.js";

export const known = {
  /** @type {Me} */
  me: { name: "", by: "agent", addresses: [], project: "", startable: [] },
  /** @type {Agent[]} */
  agents: [],
  /** The message that was opened last. @type {Message | undefined} */
  opened: undefined,
};

/** @returns {Place} */
export function place() {
  const given = new URLSearchParams(location.hash.slice(1));
  const part = (/** @type {string} */ name) => given.get(name) ?? "";
  const view = ["timeline", "threads", "waiting", "agents"].find((name) => name === part("view")) ?? "board";
  // An id goes into a path, and a link from anywhere can set it.
  const open = /^[0-9a-v]+$/.exec(part("open"))?.[0] ?? "";
  return {
    view,
    agent: part("agent"),
    q: part("q"),
    at: part("at"),
    back: part("back"),
    open,
    in: part("in"),
    write: part("write"),
  };
}

/** The roster is a view of its own only in a narrow window, where it covers the board. */
export function mainView() {
  const { q, view } = place();
  return q.trim() ? "search" : view === "agents" ? "board" : view;
}

/** Changes whenever the main pane lists something else. */
export const mainSubject = () => JSON.stringify([place().view, place().agent, place().q]);

/** Changes the address, and nothing else. @param {Partial<Place>} change */
export function note(change, replace = true) {
  const { view, ...rest } = { ...place(), ...change };
  const hash = query({ view: view === "board" ? "" : view, ...rest });
  if (hash !== location.hash.slice(1)) {
    history[replace ? "replaceState" : "pushState"](null, "", hash ? `#${hash}` : location.pathname);
  }
  store("place", hash);
}

/** @param {Partial<Place>} change */
export function go(change, replace = false) {
  dispatchEvent(new Event("leaving"));
  const [from, to] = [place(), { ...place(), ...change }];
  note(
    {
      ...viewBookmarks(from, to),
      in: from.open === to.open ? from.in : "",
      write: to.open ? "" : from.write,
      ...change,
    },
    replace,
  );
  dispatchEvent(new Event("moved"));
}

/** Which of the reader's positions in the main pane last through a move. @param {Place} from @param {Place} to */
function viewBookmarks(from, to) {
  if (from.view !== to.view) return { at: "", back: "" };

  // The timeline has a place for any moment, whomever it is narrowed to. Another list starts again at its top.
  const inView = from.q.trim() ? from.back : from.at;
  const kept = from.agent === to.agent || to.view === "timeline" ? inView : "";
  if (!to.q.trim()) return { at: kept, back: "" };

  const isSameSearch = from.q === to.q && from.agent === to.agent;
  return { at: isSameSearch ? from.at : "", back: kept };
}

/** @param {Message} message @param {Partial<Place>} more */
export function open(message, more = {}, replace = false) {
  known.opened = message;
  go({ open: message.id, ...more }, replace);
}

/** The open message, if it is known yet. */
export const opened = () => (place().open && known.opened?.id.startsWith(place().open) ? known.opened : undefined);

/** Moves a token out of the address, where a bookmark would keep it, and puts the reader's last place there. */
export function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    keepToken(given);
    history.replaceState(null, "", `#${readStored("place") ?? ""}`);
  }
  note({});
  return Boolean(given);
}

/** Asks for what is on the screen to be drawn again. */
export const redraw = () => dispatchEvent(new Event("redraw"));

/** Asks for it to be fetched again, too. */
export const refetch = () => dispatchEvent(new Event("refetch"));

/** The reader's own copy of a message. @param {Message} message */
export const myCopy = (message) =>
  message.recipients.find(
    (copy) => known.me.addresses.includes(copy.name) && !(copy.name === "human" && message.remote),
  );
