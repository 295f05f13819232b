// The team, what it has landed and used, and what its agents were denied. The person starts and stops it here.

import { post } from "../core/api.js";
import { h } from "../core/dom.js";
import { known, redraw, refetch } from "../core/state.js";
import { isOpen, list, roundedNumber, shortTime, visible } from "../core/words.js";
import { labelled, openDialog } from "./dialog.js";
import { describeDiffstat } from "./landing.js";
import { action, age, report, section, showMore, tag, who } from "./widgets.js";

/** A start runs the project's check once, which may take long. */
const START_PATIENCE = 3_600_000;
const MOST_NAMES = 6;

/** How many denials are listed, until the reader asks for all. */
const FIRST_DENIALS = 5;

let showsAllDenials = false;

/**
 * @param {Totals} totals
 * @returns {Part}
 */
export function teamPart(totals) {
  const { team, landing, tokens, check } = totals;

  function build() {
    return h(
      "dl",
      { id: "team" },
      ...entry("Goal", team?.goal && visible(team.goal.summary)),
      ...entry("Team", describeTeam(totals), teamButton(totals)),
      ...entry("Landed", landing && describeLanding(landing)),
      ...entry("Tokens", tokens && describeTokens(tokens)),
    );
  }

  // The stamp has only what is shown or offered, since a button that is built anew loses a click that has begun.
  const goalFacts = team?.goal && [team.goal.summary, isOpen(team.goal)];
  const teamFacts = [describeTeam(totals), team?.state, team?.client, goalFacts];
  const stamp = [teamFacts, landing, tokens && describeTokens(tokens), check, known.me.by];
  return { key: "team", stamp, build };
}

/**
 * @param {string} title
 * @param {import("../core/dom.js").Child} content The entry is left out if there is none.
 * @param {import("../core/dom.js").Child} [button]
 */
function entry(title, content, button) {
  if (!content) return [];
  return [h("dt", {}, title), h("dd", {}, h("span", { dir: "auto" }, content), button)];
}

/** @param {Totals} totals */
function describeTeam({ team, ending_text }) {
  if (!team) return "none is at work";
  if (team.ended_at) return `ended ${shortTime(team.ended_at)}: ${ending_text}`;

  const names = team.members.map((member) => member.name);
  if (team.state === "starting") return `starting ${list(names, MOST_NAMES)}`;
  return `${list(names, MOST_NAMES)}, until ${shortTime(team.until)}`;
}

/** @param {Landing} landing */
function describeLanding({ branch, diffstat, merge_command }) {
  if (diffstat.files === 0) return `${visible(branch)} has nothing that your checkout lacks`;

  const words = `${describeDiffstat(diffstat)} on ${visible(branch)}; to merge it: `;
  return h("span", {}, words, h("code", {}, visible(merge_command)));
}

/**
 * The kinds are named, since their prices differ widely, and the cheapest is most of the total.
 * @param {Tokens} tokens
 */
function describeTokens({ total, input, output, cache_read, cache_write }) {
  const kinds = [`${roundedNumber(input)} input`, `${roundedNumber(output)} output`];
  if (cache_read > 0) kinds.push(`${roundedNumber(cache_read)} cache reads`);
  if (cache_write > 0) kinds.push(`${roundedNumber(cache_write)} cache writes`);
  return `${roundedNumber(total)} (${kinds.join(", ")})`;
}

/** @param {Totals} totals */
function teamButton(totals) {
  const { team } = totals;
  if (known.me.by !== "person") return undefined;
  if (team && team.state !== "ended") return action("Stop the team", askToStop);
  return action("Start a team", () => askToStart(totals));
}

/** @param {Totals} totals */
function askToStart({ team, check }) {
  const hasOpenGoal = Boolean(team?.goal && isOpen(team.goal));
  const goal = h("textarea", { rows: 4, dir: "auto", required: !hasOpenGoal });
  const workers = h("input", { type: "number", min: 1, placeholder: team ? "as before" : "2" });
  const until = h("input", { placeholder: "07:00 or 8h; the default is 12h", autocomplete: "off" });
  const client = h("input", { placeholder: team?.client ?? "the default of msg team", autocomplete: "off" });

  async function act() {
    const choices = {
      goal: goal.value.trim() || undefined,
      workers: workers.value ? Number(workers.value) : undefined,
      until: until.value.trim() || undefined,
      client: client.value.trim() || undefined,
    };
    /** @type {Outcome} */
    const { remarks } = await post("team", choices, START_PATIENCE);
    report("The team has started", remarks);
    refetch();
  }

  const content = [
    labelled(hasOpenGoal ? "Goal (leave it empty to go on with the open one)" : "Goal", goal),
    labelled("Workers", workers),
    labelled("Until, by the server's clock", until),
    labelled("Client", client),
    h("p", {}, "Each agent may edit and commit in a worktree of its own, without asking you."),
    checkNotice(check),
  ];
  openDialog({ id: "start-team", title: "Start a team", content, verb: "Start the team", act });
}

/** @param {string | null} check */
function checkNotice(check) {
  if (check)
    return h("p", {}, "Work lands once it passes ", h("code", {}, visible(check)), ", which first runs once now.");

  const command = h("code", {}, "msg config task.check COMMAND");
  return h("p", {}, "No check is set, so work lands untested. To set one, run ", command, " in a terminal.");
}

function askToStop() {
  async function act() {
    /** @type {Outcome} */
    const { remarks } = await post("team/stop", {});
    report("The team has stopped", remarks);
    refetch();
  }

  const content = [h("p", {}, "Its agents end now. Their tasks and worktrees stay, so the team can go on later.")];
  openDialog({ id: "stop-team", title: "Stop the team?", content, verb: "Stop the team", act });
}

/**
 * The calls that agents were denied, newest first.
 * @param {Denial[]} denials Oldest first.
 */
export function denialParts(denials) {
  if (!denials.length) return [];

  const shown = denials.slice(showsAllDenials ? 0 : -FIRST_DENIALS).reverse();
  const build = () => h("ul", { id: "denials" }, ...shown.map(denialRow));
  /** @type {Part[]} */
  const parts = [{ key: "denials", stamp: shown, build }];

  const rest = denials.length - shown.length;
  if (rest > 0) parts.push(showMore("more denials", rest, `Show ${rest} more`, showAllDenials));
  return section("Denied", parts, denials.length);
}

async function showAllDenials() {
  showsAllDenials = true;
  redraw();
}

/** @param {Denial} denial */
function denialRow({ name, call, count, at }) {
  const facts = h("span", { class: "facts" }, who(name), count > 1 && tag(`${count} times`), age(at));
  return h("li", {}, facts, h("code", {}, visible(call)));
}
