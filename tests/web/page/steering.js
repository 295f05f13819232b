// Cancelling, retrying, reassigning and handing over, from the board and the roster.

import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../sandbox.js";
import { visit } from "./visit.js";

const view = "Board";

function assign(project, to, label, ...flags) {
  return project.as("lead", "assign", to, `Do ${label}`, "--task", label, ...flags).id;
}

const cardOf = (page, label) => page.locator(".task", { hasText: `Do ${label}` });
const buttonsOf = (page, label) => cardOf(page, label).locator(".controls button").allTextContents();
const pressOn = (page, label, name) => cardOf(page, label).getByRole("button", { name, exact: true }).click();
const confirm = (page) => page.locator("dialog[open] .primary").click();

test("each card offers what its state allows, and a change reaches that task alone", async (t) => {
  function prepare(project) {
    project.as("alice", "reply", assign(project, "alice", "T1"), "No disk", "--failed");
    assign(project, "alice", "T2", "--after", "T1");
    assign(project, "bob", "T3");
    assign(project, "bob", "T4");
    assign(project, "alice,bob", "T5", "--one");
  }
  const { project, page, see, bodies } = await visit(t, prepare, { view });
  const task = (label) => project.msg("board", label)[0];

  await see(".task", "Do T5").waitFor();
  assert.deepEqual(await buttonsOf(page, "T1"), ["Retry"]);
  assert.deepEqual(await buttonsOf(page, "T2"), ["Retry", "Reassign", "Cancel"]);
  assert.deepEqual(await buttonsOf(page, "T5"), ["Reassign", "Cancel"]);
  assert.equal(await cardOf(page, "T1").locator(".id").textContent(), task("T1").id.slice(0, 8));

  await pressOn(page, "T1", "Retry");
  await page.getByLabel("Add to its text").fill("The disk is back");
  await confirm(page);
  await see("#toast.success", "Sent a new try of T1 to alice (queued: no live session)").waitFor();
  await see(".task.ready", /try 2.*Do T1/).waitFor();
  assert.equal(await cardOf(page, "T1").count(), 1);
  assert.deepEqual(await page.locator(".node b").allTextContents(), ["T1", "T2"]);
  assert.ok(bodies("alice").some((body) => body.endsWith("The disk is back")));

  await pressOn(page, "T3", "Reassign");
  await page.locator("#steer select").selectOption("alice");
  await confirm(page);
  await see(".task", /lead → alice.*Do T3/).waitFor();
  assert.equal(task("T4").holder, "bob");

  await pressOn(page, "T5", "Cancel");
  await confirm(page);
  await see(".task.cancelled", "Do T5").waitFor();
  assert.deepEqual(await buttonsOf(page, "T5"), ["Retry"]);
});

test("a retry of a task that has just been finished says so, and leaves it done", async (t) => {
  function prepare(project) {
    assign(project, "bob", "T1");
    project.hook("bob", "SessionStart");
    project.hook("bob", "Notification", { notification_type: "permission_prompt" });
  }
  const { project, page, see } = await visit(t, prepare, { view });

  await pressOn(page, "T1", "Retry");
  project.as("bob", "reply", "T1", "Finished after all");
  await see(".task.done").waitFor();
  await page.locator("#steer .primary").dblclick();
  await see("#steer .failure", "has just changed: it is done, for bob").waitFor();
  assert.equal(project.msg("board", "T1")[0].state, "done");
});

test("a handover lists what it will move, and moves that", async (t) => {
  function prepare(project) {
    assign(project, "bob", "T1");
    project.as("bob", "assign", "alice", "Review it", "--task", "T2");
    project.as("alice", "send", "bob", "A note");
    project.as("bob", "reserve", "db/**");
    project.msg("join", "carol");
  }
  const { project, page, see, button } = await visit(t, prepare, { view });

  await button("Hand over the work of bob").click();
  await see("#handover").waitFor();
  const listed = await page.locator("#handover li").allTextContents();
  assert.deepEqual(listed, ["T1: Do T1", "T2: Review it", "A note", "db/**"]);

  await page.locator("#heir").selectOption("carol");
  await confirm(page);
  const moved = "Moved from bob to carol: 1 request, 1 assigned task, 1 other message, 1 reservation";
  await see("#toast.success", moved).waitFor();
  await see(".task", /carol → alice.*Review it/).waitFor();
  assert.equal(project.msg("board", "T1")[0].holder, "carol");
});

test("a button stays under the pointer while the cards above it grow and shrink", async (t) => {
  function prepare(project) {
    project.hook("alice", "SessionStart");
    project.hook("bob", "SessionStart");
    assign(project, "bob", "T1");
  }
  const { project, page, see, button } = await visit(t, prepare, { view });

  async function assertStays(target, change) {
    await target.hover();
    const before = await target.boundingBox();
    await change();
    const after = await target.boundingBox();
    assert.ok(Math.abs(after.y - before.y) < 2 && Math.abs(after.x - before.x) < 2, JSON.stringify([before, after]));
  }

  await assertStays(button("pause bob"), async () => {
    project.as("alice", "status", "Migrating every table of the old schema, one by one", "--progress", "0.1");
    project.as("alice", "reserve", "db/migrations/**", "db/schema/**", "docs/database/**");
    project.as("bob", "status", "Reading", "--progress", "0.2");
    await see(".agent[data-name=alice]", "docs/database").waitFor();
    await see(".agent[data-name=bob]", "20%").waitFor();
  });

  await page.mouse.move(700, 10);
  await page.locator("#agents").evaluate((pane) => pane.scrollTo(0, 0));
  await assertStays(button("pause bob"), async () => {
    project.as("alice", "release", "db/migrations/**", "db/schema/**", "docs/database/**");
    await until("the reservations are gone", async () => (await page.locator(".agent code").count()) === 0);
  });

  await assertStays(cardOf(page, "T1").getByRole("button", { name: "Cancel" }), async () => {
    project.as("alice", "send", "human", "Which port?", "--type", "request");
    await see(".task.yours").waitFor();
  });
});
