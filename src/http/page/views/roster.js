// Everyone, with what they are doing. The words for an agent's state are those of `msg who`.

import { byId, h, reconcile } from "../core/dom.js";
import { go, known, place } from "../core/state.js";
import { visible } from "../core/words.js";
import { canStart, signal, start } from "../parts/actions.js";
import { askToHandOver } from "../parts/steering.js";
import { age, emptiness, hue, section, tag, who } from "../parts/widgets.js";
import { write } from "./composer.js";

const MOST_RESERVATIONS = 3;

export function setUpRoster() {
  // Both always apply, since an agent that is not listed may be started, or may be paused without having said so.
  byId("pause-all").onclick = () => signal("all", "pause");
  byId("resume-all").onclick = () => signal("all", "resume");
}

export function drawRoster() {
  const agents = known.agents.filter((agent) => !known.me.addresses.includes(agent.name));
  const parts = agents.filter((agent) => !agent.remote).map(card);

  const elsewhere = agents.filter((agent) => agent.remote);
  const titles = [...new Set(elsewhere.map(whereaboutsOf))].sort();
  for (const title of titles) {
    const members = elsewhere.filter((agent) => whereaboutsOf(agent) === title);
    parts.push(...section(title, members.map(card)));
  }

  if (!parts.length) parts.push(emptiness("Nobody has joined. Start an agent in this project."));
  reconcile(byId("agents"), parts);
}

/** @param {Agent} agent */
const linkedProjectOf = (agent) => agent.name.split("@")[1];

/** @param {Agent} agent */
function whereaboutsOf(agent) {
  const project = linkedProjectOf(agent);
  return project ? `Project ${project}` : `On ${visible(agent.machine)}`;
}

/**
 * The buttons come before all that can grow, and are built apart from it, so that news of the agent
 * neither moves them nor takes them away in the middle of a click.
 * @param {Agent} agent
 * @returns {Part}
 */
function card(agent) {
  const { name } = agent;
  const isChosen = name === place().agent;
  const lastSeen = agent.state === "working" || agent.as_of ? null : agent.last_seen;
  const stamp = { ...agent, last_seen: lastSeen };

  /** @param {HTMLElement} article */
  function update(article) {
    article.classList.toggle("away", !agent.live);
    reconcile(article, [
      { key: "header", stamp: [stamp, isChosen], build: () => header(agent, isChosen) },
      { key: "controls", build: () => h("div", { class: "controls" }), update: (row) => drawControls(row, agent) },
      { key: "details", stamp, build: () => details(agent, lastSeen) },
    ]);
  }
  return { key: name, build: () => h("article", { class: "agent", "data-name": name, "--hue": hue(name) }), update };
}

/**
 * @param {Agent} agent
 * @param {boolean} isChosen
 */
function header(agent, isChosen) {
  const { name, state } = agent;
  const where = [agent.client, agent.worktree, agent.machine, ...agent.groups].filter(Boolean).join(" · ");
  const click = () => narrowTo(isChosen ? "" : name);

  return h(
    "header",
    {},
    h("button", { class: "name", "aria-pressed": String(isChosen), title: visible(where), click }, who(name)),
    h("span", { class: "role" }, agent.role),
    agent.paused && state !== "paused" && h("span", { class: "state paused notable" }, "paused"),
    h("span", { class: `state ${state} ${agent.tone}` }, state),
  );
}

/** @param {string} agent */
function narrowTo(agent) {
  const { view } = place();
  const canBeNarrowed = view === "board" || view === "waiting";
  go({ view: canBeNarrowed ? view : "timeline", agent });
}

/**
 * Each button keeps its position whether or not it applies, so that a second click never undoes the
 * first. An agent that is blocked or gone may be paused too.
 * @param {HTMLElement} row
 * @param {Agent} agent
 */
function drawControls(row, agent) {
  const { name } = agent;
  const canPause = Boolean(agent.live) && !agent.paused;
  const goOn = canStart(name)
    ? control("start", `Start ${name}`, true, () => start(name))
    : control("resume", `resume ${name}`, agent.paused, () => signal(name, "resume"));

  reconcile(row, [
    control("write", `Write to ${name}`, true, () => write(`@${name}`)),
    control("hand over", `Hand over the work of ${name}`, !linkedProjectOf(agent), () => askToHandOver(name)),
    control("pause", `pause ${name}`, canPause, () => signal(name, "pause")),
    goOn,
  ]);
}

/**
 * @param {string} text
 * @param {string} label What a screen reader says.
 * @param {boolean} applies
 * @param {() => unknown} act
 * @returns {Part}
 */
function control(text, label, applies, act) {
  function click() {
    if (applies) act();
  }
  const attributes = { class: "quiet", "aria-label": label, "aria-disabled": String(!applies), click };
  return { key: text, stamp: applies, build: () => h("button", attributes, text) };
}

/**
 * @param {Agent} agent
 * @param {string | null} lastSeen
 */
function details(agent, lastSeen) {
  const { status } = agent;
  const doing = visible([status?.phase, status?.text].filter(Boolean).join(": "));
  const qualifiers = agent.qualifiers.filter((words) => words !== "paused").join(", ");

  return h(
    "div",
    { class: "details" },
    qualifiers && h("p", { class: `qualifiers ${agent.tone}` }, qualifiers),
    doing && h("p", { class: "doing", title: doing }, doing),
    status?.progress !== undefined && progressBar(agent.name, status.progress),
    h(
      "p",
      { class: "counts" },
      ...reservationsOf(agent),
      agent.pending > 0 && tag(`${agent.pending} unread`, "warn"),
      agent.owes > 0 && tag(`owes ${agent.owes}`),
      lastSeen && h("span", {}, "seen ", age(lastSeen)),
    ),
  );
}

/**
 * @param {string} name
 * @param {number} value From 0 to 1.
 */
function progressBar(name, value) {
  const bar = h("progress", { value, "aria-label": `Progress of ${name}` });
  return h("p", { class: "progress" }, bar, `${Math.round(value * 100)}%`);
}

/** @param {Agent} agent */
function reservationsOf(agent) {
  const patterns = agent.reservations.map(visible);
  const shown = patterns.slice(0, MOST_RESERVATIONS);
  const rest = patterns.slice(MOST_RESERVATIONS);

  return [
    ...shown.map((pattern) => h("code", { title: `Reserved: ${pattern}` }, pattern)),
    rest.length > 0 && h("span", { title: rest.join("\n") }, `+${rest.length}`),
  ];
}
