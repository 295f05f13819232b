// Everyone, with what they are doing.

import { canStart, signal, start } from "../parts/actions.js";
import { write } from "./composer.js";
import { byId, h, reconcile } from "../core/dom.js";
import { go, known, place } from "../core/state.js";
import { age, emptiness, hue, section, tag, who } from "../parts/widgets.js";
import { visible } from "../core/words.js";

const MOST_RESERVATIONS = 3;

/** The signal that would change something for an agent. One that is blocked or gone may be paused too. @param {Agent} agent */
const signalFor = (agent) => (agent.paused ? "resume" : agent.live ? "pause" : undefined);

/** Pause and resume each keep a place of their own, so that a second click never undoes the first. */
const SIGNALS = /** @type {const} */ (["pause", "resume"]);

/** The linked project that it is in. @param {Agent} agent */
const projectOf = (agent) => agent.name.split("@")[1];

/** @param {Agent} agent */
const placeOf = (agent) => (projectOf(agent) ? `Project ${projectOf(agent)}` : `On ${visible(agent.machine)}`);

export function drawRoster() {
  const agents = known.agents.filter((agent) => !known.me.addresses.includes(agent.name));
  const chosen = place().agent;
  /** @type {(agent: Agent) => Part} */
  const part = (agent) => ({
    key: agent.name,
    // A working agent is seen all the time, and that alone must not rebuild what is under the pointer.
    stamp: [
      { ...agent, last_seen: agent.state === "working" || agent.last_seen },
      agent.name === chosen,
      canStart(agent.name),
    ],
    build: () => card(agent, agent.name === chosen),
  });
  const [here, elsewhere] = [agents.filter((it) => !it.remote), agents.filter((it) => it.remote)];
  const places = [...new Set(elsewhere.map(placeOf))].sort();
  const parts = [
    ...here.map(part),
    ...places.flatMap((title) => section(title, elsewhere.filter((it) => placeOf(it) === title).map(part))),
  ];
  reconcile(byId("agents"), parts.length ? parts : [emptiness("Nobody has joined. Start an agent in this project.")]);
  // Both always apply, since an agent that is not listed may be started, or may be paused without having said so.
  for (const kind of SIGNALS) byId(`${kind}-all`).onclick = () => signal("all", kind);
}

/** @param {Agent} agent @param {"pause" | "resume"} kind */
function signalButton(agent, kind) {
  const applies = signalFor(agent) === kind;
  const click = () => applies && signal(agent.name, kind);
  const label = `${kind} ${agent.name}`;
  return h("button", { class: "quiet", "aria-label": label, "aria-disabled": String(!applies), click }, kind);
}

/** @param {Agent} agent @param {boolean} isChosen */
function card(agent, isChosen) {
  const { name, state, status, reservations } = agent;
  const view = () => ["board", "waiting"].find((it) => it === place().view) ?? "timeline";
  const filter = () => go({ view: view(), agent: isChosen ? "" : name });
  const where = [agent.client, agent.worktree, agent.machine, ...agent.groups].filter(Boolean).join(" · ");
  const doing = [status?.phase, status?.text].filter(Boolean).join(": ");
  const rest = reservations.slice(MOST_RESERVATIONS);
  return h(
    "article",
    { class: `agent ${agent.live ? "" : "away"}`, "data-name": name, "--hue": hue(name) },
    h(
      "header",
      {},
      h("button", { class: "name", "aria-pressed": String(isChosen), title: visible(where), click: filter }, who(name)),
      h("span", { class: "role" }, agent.role),
      agent.paused && state !== "paused" && h("span", { class: "state paused" }, "paused"),
      h("span", { class: `state ${state}` }, state),
    ),
    doing && h("p", { class: "doing", title: visible(doing) }, visible(doing)),
    status?.progress !== undefined &&
      h(
        "p",
        { class: "progress" },
        h("progress", { value: status.progress, "aria-label": `Progress of ${name}` }),
        `${Math.round(status.progress * 100)}%`,
      ),
    h(
      "footer",
      {},
      h(
        "p",
        {},
        ...reservations
          .slice(0, MOST_RESERVATIONS)
          .map((it) => h("code", { title: `Reserved: ${visible(it)}` }, visible(it))),
        rest.length > 0 && h("span", { title: visible(rest.join("\n")) }, `+${rest.length}`),
        agent.pending > 0 && tag(`${agent.pending} unread`, "warn"),
        agent.owes > 0 && tag(`owes ${agent.owes}`),
        agent.as_of && h("span", {}, "as of ", age(agent.as_of)),
        state !== "working" && !agent.as_of && agent.last_seen && h("span", {}, "seen ", age(agent.last_seen)),
      ),
      h(
        "span",
        {},
        canStart(name) &&
          h("button", { class: "quiet", "aria-label": `Start ${name}`, click: () => start(name) }, "start"),
        h("button", { class: "quiet", "aria-label": `Write to ${name}`, click: () => write(`@${name}`) }, "write"),
        ...(signalFor(agent) ? SIGNALS.map((kind) => signalButton(agent, kind)) : []),
      ),
    ),
  );
}
