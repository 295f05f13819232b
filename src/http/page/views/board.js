// Every task, by where it stands. The totals come first, then what needs the person, then what went wrong.

import { get, Turns } from "../core/api.js";
import { h, reconcile } from "../core/dom.js";
import { go, place, redraw, refetch } from "../core/state.js";
import { count, isOpen } from "../core/words.js";
import { card, isQuestionForReader, partOf } from "../parts/card.js";
import { graphParts } from "../parts/graph.js";
import { asked, haltedAgentRows, haltedAgents, loadTasks, news } from "../parts/needs.js";
import { row } from "../parts/rows.js";
import { denialParts, teamPart } from "../parts/team.js";
import { action, emptiness, explain, section, showMore, tag } from "../parts/widgets.js";

/** How many cards each part shows at first, and how many more each click adds. */
const FIRST_CARDS = 30;
const FURTHER_CARDS = 60;

/** How many messages the board shows, of those that need the person and are no task. */
const MOST_MESSAGES = 3;

/** @typedef {{name: string, title: string, tone: TagTone}} Section */

/** @type {Section} */
const YOURS = { name: "yours", title: "Needs you", tone: "warn" };

/** @type {Section[]} */
const ABOVE_GRAPH = [
  { name: "failed", title: "Failed", tone: "bad" },
  { name: "stuck", title: "Stuck", tone: "bad" },
];

/** @type {Section[]} */
const BELOW_GRAPH = [
  { name: "working", title: "In progress", tone: "name" },
  { name: "checking", title: "Being checked", tone: "name" },
  { name: "ready", title: "Ready", tone: "" },
  { name: "waiting", title: "Waiting", tone: "" },
  { name: "done", title: "Done", tone: "good" },
  { name: "cancelled", title: "Cancelled", tone: "" },
];

/** How far back the ended tasks can go. Each value is a `since` of the API, whose default is that of `msg board`. */
const LOOKBACKS = [
  { since: "", label: "Recent" },
  { since: "3d", label: "Last 3 days" },
  { since: "7d", label: "Last week" },
  { since: "30d", label: "Last 30 days" },
  { since: "1970-01-02", label: "All time" },
];

const lookback = () => sessionStorage.getItem("lookback") ?? "";

/**
 * Oldest first.
 * @type {Task[] | undefined}
 */
let tasks;

/**
 * The part with the team, and what its agents were denied.
 * @type {{team: Part, denials: Denial[]} | undefined}
 */
let overview;

/**
 * How many cards a part shows, where the reader has asked for more.
 * @type {Map<string, number>}
 */
const lengths = new Map();

const turns = new Turns();

export async function loadBoard() {
  const turn = turns.start();
  const since = lookback();
  const [newTasks, newOverview] = await Promise.all([loadTasks(since), fetchOverview(since)]);
  if (since !== lookback() || !turns.keep(turn)) return;

  tasks = newTasks;
  overview = newOverview;
}

/** @param {string} since */
async function fetchOverview(since) {
  try {
    /** @type {Totals} */
    const totals = await get("team", { format: "card", since });
    return { team: teamPart(totals), denials: totals.denials };
  } catch (error) {
    // The totals need the project's git and the clients' files. The tasks are shown without those.
    return { team: emptiness(explain(error)), denials: [] };
  }
}

/**
 * @param {string} anchor The task that the reader is at.
 * @returns {Part[] | undefined} Nothing, while the board has yet to come.
 */
export function boardParts(anchor) {
  if (!tasks || !overview) return undefined;

  const tasksById = new Map(tasks.map((task) => [task.id, task]));
  const shown = tasks.filter(isOfChosenAgent);
  const agents = haltedAgents().filter((agent) => isChosen([agent.name]));
  const messages = messagesForPerson();
  const otherNeeds = agents.length + messages.length;

  /** @param {Section} part */
  const cardsOf = (part) => cards(part, membersOf(part, shown), tasksById, anchor);
  /** @param {Section} part */
  const sectionOf = (part) => section(part.title, cardsOf(part), membersOf(part, shown).length);

  const yours = [...haltedAgentRows(agents), ...cardsOf(YOURS), ...messageRows(messages)];
  return [
    counts(shown, otherNeeds),
    overview.team,
    ...section(YOURS.title, yours, membersOf(YOURS, shown).length + otherNeeds),
    ...ABOVE_GRAPH.flatMap(sectionOf),
    ...denialParts(overview.denials.filter((denial) => isChosen([denial.name]))),
    ...section("Order of work", graphParts(shown, tasksById)),
    ...BELOW_GRAPH.flatMap(sectionOf),
    ...(shown.length ? [] : [emptiness("No task is open, and none has ended in that time.")]),
  ];
}

/**
 * Whether the board is narrowed to one of these names, or to none.
 * @param {(string | null)[]} names
 */
function isChosen(names) {
  const { agent } = place();
  return !agent || names.includes(agent);
}

/** @param {Task} task */
const isOfChosenAgent = (task) => isChosen([task.from, task.owner, task.holder, ...task.holders, ...task.to]);

/** The mail that waits on the person and has no card. */
function messagesForPerson() {
  const messages = [...asked().items, ...news()];
  return messages.filter((message) => message.type !== "request" && isChosen([message.from]));
}

/** @param {Message[]} messages */
function messageRows(messages) {
  const rows = messages.slice(0, MOST_MESSAGES).map((message) => row(message));

  const rest = messages.length - rows.length;
  if (rest > 0) {
    const label = `and ${count(rest, "more message")}`;
    rows.push({ key: label, build: () => action(label, () => go({ view: "waiting" })) });
  }
  return rows;
}

/**
 * The tasks of one part. Of ended tasks the latest matter most, and of open tasks the oldest do.
 * @param {Section} part
 * @param {Task[]} tasks
 */
function membersOf(part, tasks) {
  const members = tasks.filter((task) => partOf(task) === part.name);
  if (!members.some(isOpen)) return members.sort((a, b) => b.since.localeCompare(a.since));

  return members.sort((a, b) => rankOf(a) - rankOf(b));
}

/**
 * A question comes before stuck work, and a task that is stuck by itself before one that only comes after it.
 * @param {Task} task
 */
function rankOf(task) {
  if (task.waits_for.length) return 2;
  return isQuestionForReader(task) ? 0 : 1;
}

/**
 * @param {Section} part
 * @param {Task[]} members
 * @param {Map<string, Task>} tasksById
 * @param {string} anchor
 */
function cards(part, members, tasksById, anchor) {
  let length = lengths.get(part.name) ?? FIRST_CARDS;
  const anchorIndex = members.findIndex((task) => task.id === anchor);
  if (anchorIndex >= length) {
    length = anchorIndex + FIRST_CARDS;
    lengths.set(part.name, length);
  }

  async function extend() {
    lengths.set(part.name, length + FURTHER_CARDS);
    redraw();
  }
  const parts = members.slice(0, length).map((task) => card(task, tasksById));
  if (members.length > length) parts.push(showMore(`more ${part.name}`, length, "Show more", extend));
  return parts;
}

/**
 * @param {Task[]} tasks
 * @param {number} otherNeeds How many agents and messages need the person.
 * @returns {Part}
 */
function counts(tasks, otherNeeds) {
  /** @type {Part[]} */
  const parts = [];
  for (const part of [YOURS, ...ABOVE_GRAPH, ...BELOW_GRAPH]) {
    const number = membersOf(part, tasks).length + (part === YOURS ? otherNeeds : 0);
    const words = part === YOURS ? "for you" : part.title.toLowerCase();
    if (number > 0) parts.push({ key: part.name, stamp: number, build: () => tag(`${number} ${words}`, part.tone) });
  }
  parts.push({ key: "lookback", build: lookbackMenu });

  return { key: "totals", build: () => h("div", { id: "totals" }), update: (element) => reconcile(element, parts) };
}

function lookbackMenu() {
  const options = LOOKBACKS.map(({ since, label }) => h("option", { value: since }, label));
  const menu = h("select", { id: "lookback", "aria-label": "Show the tasks that ended in", change }, ...options);
  menu.value = lookback();

  function change() {
    sessionStorage.setItem("lookback", menu.value);
    refetch();
  }
  return menu;
}
