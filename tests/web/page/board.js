// The board, and running the team from it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../sandbox.js";
import { boxOf } from "./scenes.js";
import { visit } from "./visit.js";

const view = "Board";

test("the board is the first view, with each task in its part, its holder, and the order of work", async (t) => {
  const prepare = (project) => {
    const assign = (to, label, ...more) => project.as("lead", "assign", to, `Do ${label}`, "--task", label, ...more).id;
    project.as("alice", "reply", assign("alice", "T1"), "In 4e1c9a2");
    project.as("alice", "reply", assign("alice", "T2"), "No disk", "--failed");
    assign("bob", "T3", "--after", "T1");
    assign("alice", "T4", "--after", "T1,T3");
    assign("alice", "T5", "--after", "T2");
    project.hook("bob", "SessionStart");
    project.as("bob", "send", "human", "Which port?", "--type", "request");
  };
  const { project, page, see, show } = await visit(t, prepare, { view });
  assert.equal(await page.evaluate(() => location.hash), "");
  const parts =
    /Needs you.*Which port.*Failed.*No disk.*Stuck.*Do T5.*In progress.*T3lead → bob.*Waiting.*waits for T3.*Done.*4e1c9a2/;
  await see("#list", parts).waitFor();
  const [t1, t3, t4] = await Promise.all(["T1", "T3", "T4"].map((label) => boxOf(see(".node", label))));
  assert.ok(t1.x + t1.width < t3.x && t3.x + t3.width < t4.x);
  assert.deepEqual([await page.locator("path.met").count(), await page.locator("path.unmet").count()], [2, 2]);
  project.hook("bob", "Notification", { notification_type: "permission_prompt" });
  await see(".task.stuck", "Do T3").waitFor();
  await see(".node", "T2").click();
  await see(".letter", "No disk").waitFor();
  await show("Timeline");
  await see(".arrow", /T1doneIn 4e1c9a2/).waitFor();
  await see(".arrow", /T2failedNo disk/).waitFor();
  await see(".arrow", /T4openDo T4/).waitFor();
});

test("the person assigns a task to one of several, after another and with a due time", async (t) => {
  const prepare = (project) => project.as("lead", "assign", "bob", "Schema", "--task", "T1");
  const { project, page, see, button } = await visit(t, prepare, { view });
  const task = (label) => project.msg("board").find((it) => it.task === label);
  await button("Assign").click();
  await page.keyboard.type("alice,bob\nAdd the routes");
  await page.getByLabel("Label").fill("T2");
  await page.getByLabel("After").fill("T1");
  await page.locator("#takers").selectOption("one");
  await button("Send").click();
  await see(".task.waiting", "one of alice, bob").waitFor();
  const { from, one, after } = task("T2");
  assert.deepEqual([from, one, after], ["pat", true, [task("T1").id]]);
});

test("only an agent whose start command is set can be started, and that command is what runs", async (t) => {
  const prepare = (project) => project.msg("config", "start.bob", "sh -c 'msg inbox --json >started'");
  const { project, button } = await visit(t, prepare, { view });
  assert.deepEqual([await button("Start alice").count(), project.read("started")], [0, ""]);
  await button("Start bob").click();
  await until("bob has run, and has read its mail", () => project.read("started").includes("go on with your open"));
});

test("the roster shows other machines", async (t) => {
  const { see } = await visit(t, async (project) => {
    const other = project.sharedWith("build-box");
    t.after(() => other.close());
    project.msg("sync");
    other.as("carol", "send", "alice", "Hello from afar");
    project.msg("sync");
  });
  await see("#agents", /alice.*bob.*On build-box.*carol/).waitFor();
});

/** Runs in the page, which from here on lacks the focus, and keeps its notifications in `window.made`. */
function recordNotifications() {
  document.hasFocus = () => false;
  window.made = [];
  window.Notification = class extends Notification {
    constructor(...given) {
      super(...given);
      window.made.push(this);
    }
  };
}

const notificationsOf = (page) => page.evaluate(() => window.made.map(({ title, body }) => `${title}: ${body}`));

test("once asked to, the browser notifies of what begins to need the person", async (t) => {
  const prepare = async (project, _, context) => {
    project.as("alice", "send", "human", "An old question", "--type", "request");
    await context.addInitScript(recordNotifications);
  };
  const { project, page, see, button } = await visit(t, prepare, { view, permissions: ["notifications"] });
  await see(".task.yours").waitFor();
  await button("Notify me").click();
  await see("#notify[aria-pressed=true]").waitFor();
  project.as("alice", "send", "bob", "Not for the person");
  project.as("bob", "send", "human", "May I deploy?", "--type", "request");
  await see(".task.yours", "May I deploy?").waitFor();
  await until("it is made", async () => (await notificationsOf(page)).length);
  assert.deepEqual(await notificationsOf(page), ["storefront: bob asks: May I deploy?"]);
  await page.evaluate(() => window.made[0].dispatchEvent(new Event("click")));
  await see(".letter", "May I deploy?").waitFor();
});

test("a stuck task whose owner has left is counted, notified and listed, away from the board too", async (t) => {
  async function prepare(project, _, context) {
    project.msg("join", "lead");
    project.as("lead", "assign", "alice", "Do T1", "--task", "T1");
    project.as("lead", "assign", "alice", "Do T2", "--task", "T2", "--after", "T1");
    project.as("alice", "reply", "T1", "No disk", "--failed");
    await context.addInitScript(recordNotifications);
  }
  const { project, page, see, button, show } = await visit(t, prepare, { view, permissions: ["notifications"] });
  await see(".task.stuck", "Do T2").waitFor();
  assert.equal(await page.title(), "storefront · agent-mail");
  await button("Notify me").click();
  await see("#notify[aria-pressed=true]").waitFor();
  await show("Waiting");

  project.as("lead", "leave");
  await see("#waiting-count", /^1$/).waitFor();
  assert.equal(await page.title(), "(1) storefront · agent-mail");
  await until("it is made", async () => (await notificationsOf(page)).length);
  assert.deepEqual(await notificationsOf(page), ["storefront: T2 needs you: Do T2"]);

  await see("#list", /Cannot go on without you.*Do T2/).waitFor();
  await see("#list .item", "Do T2").click();
  await see(".letter", "Do T2").waitFor();
});
