// Talking to the server. Addresses are relative, since a proxy may serve the page over HTTPS, or under a path.

import { token } from "./project.js";

/** A request that has had no answer by now is given up. */
const PATIENCE = 60_000;
const PING_EVERY = 2000;
const MOST_UNANSWERED_PINGS = 3;

/** An error that the server explained, or a failure to reach it. */
export class Problem extends Error {
  /** @param {string} code @param {string} message @param {string | null} hint */
  constructor(code, message, hint) {
    super(message);
    this.code = code;
    this.hint = hint;
  }
}

/** @param {unknown} error @param {...string} codes @returns {error is Problem} */
export const isProblem = (error, ...codes) => error instanceof Problem && codes.includes(error.code);

/** @param {QueryValues} values */
export function query(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  return new URLSearchParams(given.map(([key, value]) => [key, String(value)])).toString();
}

/** Numbers the fetches of one thing. They may overlap, and a slow one must not undo a later one. */
export class Turns {
  #lastStarted = 0;
  #lastKept = 0;

  start() {
    this.#lastStarted += 1;
    return this.#lastStarted;
  }

  /**
   * Whether the answer to this fetch is to be kept. If it is, no answer to an earlier fetch will be.
   * @param {number} turn
   */
  keep(turn) {
    if (turn < this.#lastKept) return false;

    this.#lastKept = turn;
    return true;
  }
}

/** Ends the reads that hang on a line that was cut. */
let reads = new AbortController();
/** Whether a live stream has gone silent, and no other has been ready since. */
let isLineCut = false;

function abortReads() {
  reads.abort();
  reads = new AbortController();
}

/** @param {string} path @param {RequestInit} options @param {AbortSignal} signal Ends the request. */
async function request(path, options, signal = AbortSignal.timeout(PATIENCE)) {
  const headers = { authorization: `Bearer ${token()}` };
  const response = await fetch(`api/${path}`, { ...options, headers, signal }).catch(() => undefined);
  const isFile = response?.ok && response.headers.get("content-type") === "application/octet-stream";
  const value = await (isFile ? response.blob() : response?.json())?.catch(() => undefined);
  if (response?.ok && value) return value;
  // A proxy that cannot reach the server answers in a shape of its own.
  const { code, message, hint } = value?.error ?? {};
  if (code && message) throw new Problem(code, message, hint);
  throw new Problem("unreachable", "the server does not answer", "is `msg serve` still running?");
}

/** @template T @param {string} path @param {QueryValues} [values] @returns {Promise<T>} */
export function get(path, values = {}) {
  const signal = AbortSignal.any([AbortSignal.timeout(PATIENCE), reads.signal]);
  return request(`${path}?${query(values)}`, {}, signal);
}

/** @template [T=Message] @param {string} path @param {object} [body] @returns {Promise<T>} */
export function post(path, body, patience = PATIENCE) {
  return request(path, { method: "POST", body: JSON.stringify(body) }, AbortSignal.timeout(patience));
}

/** @param {File} file @returns {Promise<Upload>} */
export const upload = (file) => request(`uploads?${query({ name: file.name })}`, { method: "POST", body: file });

/**
 * Keeps a stream open. The page fetches afresh on every signal, so it has no need to resume.
 * @param {() => void} onChange
 * @param {(isLive: boolean) => void} onConnection
 */
export function listen(onChange, onConnection, delay = 250) {
  const address = new URL(`api/events?${query({ token: token() })}`, location.href);
  const socket = new WebSocket(address.href.replace(/^http/, "ws"));
  let [unanswered, wasLive] = [0, false];
  // A cut line closes no socket. Pings are counted, not timed, since a hidden tab's timers run late.
  const pinging = setInterval(() => {
    if (++unanswered <= MOST_UNANSWERED_PINGS) return socket.readyState === WebSocket.OPEN && socket.send("ping");
    if (wasLive) {
      isLineCut = true;
      abortReads();
    }
    startOver();
  }, PING_EVERY);
  function startOver() {
    clearInterval(pinging);
    socket.onmessage = socket.onclose = null;
    socket.close();
    onConnection(false);
    setTimeout(() => listen(onChange, onConnection, Math.min(delay * 2, 5000)), delay);
  }
  function onReady() {
    // A read that began while the line was cut gets no answer, and the next refresh would wait for it.
    if (isLineCut) abortReads();
    isLineCut = false;
    onConnection(true);
  }
  socket.onclose = startOver;
  socket.onmessage = ({ data }) => {
    const { kind } = JSON.parse(data);
    [unanswered, wasLive, delay] = [0, true, 250];
    if (kind === "ready") onReady();
    // What follows a reset is all of history.
    if (kind === "reset") startOver();
    if (kind !== "pong") onChange();
  };
}
