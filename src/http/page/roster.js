// Everyone, with what they are doing.

import { post } from "./api.js";
import { writeTo } from "./composer.js";
import { byId, h, reconcile } from "./dom.js";
import { go, known, place } from "./state.js";
import { age, complain, emptiness, hue, tag, toast, who } from "./widgets.js";
import { list, visible } from "./words.js";

const MOST_RESERVATIONS = 3;

/** The agents that cannot go on until their user does something. */
export const stuck = () => known.agents.filter((agent) => ["blocked", "failed"].includes(agent.state));

const live = () => known.agents.filter((agent) => agent.live && agent.name !== known.me.name);

/** @param {Agent[]} agents @param {"pause" | "resume"} signal */
function signal(agents, signal) {
  const to = agents.map((agent) => agent.name);
  return post("messages", { to, signal }).then(() => toast(`Told ${list(to)} to ${signal}`), complain);
}

export function setUpRoster() {
  byId("pause-all").onclick = () =>
    signal(
      live().filter((agent) => agent.state !== "paused"),
      "pause",
    );
  // A session that waits for a permission shows that, even while it is paused.
  byId("resume-all").onclick = () =>
    signal(
      live().filter((it) => it.state === "paused" || stuck().includes(it)),
      "resume",
    );
}

export function drawRoster() {
  const agents = known.agents.filter((agent) => !known.me.addresses.includes(agent.name));
  const chosen = place().agent;
  const parts = agents.map((agent) => ({
    key: agent.name,
    // A working agent is seen all the time, and that alone must not rebuild what is under the pointer.
    stamp: [{ ...agent, last_seen: agent.state === "working" || agent.last_seen }, agent.name === chosen],
    build: () => card(agent, agent.name === chosen),
  }));
  reconcile(byId("agents"), parts.length ? parts : [emptiness("Nobody has joined. Start an agent in this project.")]);
  byId("pause-all").hidden = live().every((agent) => agent.state === "paused");
  byId("resume-all").hidden = live().every((agent) => agent.state !== "paused");
}

/** @param {Agent} agent @param {boolean} isChosen */
function card(agent, isChosen) {
  const { name, state, status, reservations } = agent;
  const action = state === "paused" ? "resume" : "pause";
  const filter = () => go({ view: place().view === "waiting" ? "waiting" : "timeline", agent: isChosen ? "" : name });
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
        agent.remote && h("span", {}, `on ${visible(agent.machine)}`),
        agent.as_of && h("span", {}, "as of ", age(agent.as_of)),
        state !== "working" && !agent.as_of && agent.last_seen && h("span", {}, "seen ", age(agent.last_seen)),
      ),
      h("button", { class: "quiet", "aria-label": `Write to ${name}`, click: () => writeTo(name) }, "write"),
      agent.live &&
        h(
          "button",
          { class: "quiet", "aria-label": `${action} ${name}`, click: () => signal([agent], action) },
          action,
        ),
    ),
  );
}
