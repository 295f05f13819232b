// Talking to the server.

/** An error that the server explained, or a failure to reach it. */
export class Problem extends Error {
  /** @param {string} code @param {string} message @param {string | null} hint */
  constructor(code, message, hint) {
    super(message);
    this.code = code;
    this.hint = hint;
  }
}

/** Moves the token out of the address, where a screenshot or a bookmark would keep it. */
export function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given) {
    // Unlike a cookie, this is not sent to other servers on this machine.
    localStorage.setItem("token", given.replace(/\W/g, ""));
    history.replaceState(null, "", location.pathname);
  }
  return Boolean(given);
}

const token = () => localStorage.getItem("token") ?? "";

/** @param {QueryValues} values */
export function query(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  return new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
}

/** @param {string} path @param {RequestInit} options */
async function request(path, options) {
  let response, value;
  try {
    response = await fetch(`/api/${path}`, { ...options, headers: { authorization: `Bearer ${token()}` } });
    value = await response.json();
  } catch {
    throw new Problem("unreachable", "the server does not answer", "is `msg serve` still running?");
  }
  if (!response.ok) throw new Problem(value.error.code, value.error.message, value.error.hint);
  return value;
}

/** @template T @param {string} path @param {QueryValues} [values] @returns {Promise<T>} */
export const get = (path, values = {}) => request(`${path}?${query(values)}`, {});

/** @param {string} path @param {object} [body] @returns {Promise<Message>} */
export const post = (path, body) => request(path, { method: "POST", body: JSON.stringify(body) });

/**
 * Keeps a stream open. The page fetches afresh on every signal, so it has no need to resume.
 * @param {() => void} onChange
 * @param {(isLive: boolean) => void} onConnection
 */
export function listen(onChange, onConnection, delay = 250) {
  const socket = new WebSocket(`ws://${location.host}/api/events?${query({ token: token() })}`);
  socket.onmessage = ({ data }) => {
    const { kind } = JSON.parse(data);
    if (kind === "ready") onConnection(true);
    // What follows a reset is all of history.
    if (kind === "reset") socket.close();
    delay = 250;
    onChange();
  };
  socket.onclose = () => {
    onConnection(false);
    setTimeout(() => listen(onChange, onConnection, Math.min(delay * 2, 5000)), delay);
  };
}
