// Arrows, the roster, the keyboard, a narrow window and the theme.

import assert from "node:assert/strict";
import { test } from "node:test";
import { engine } from "../browser.js";
import { until } from "../sandbox.js";
import { boxOf } from "./scenes.js";
import { visit } from "./visit.js";

test("new mail is drawn from its sender's lane to its recipient's, and its head fills when it is shown", async (t) => {
  const { project, page, see } = await visit(t);
  await see(".empty", "No mail yet").waitFor();
  project.as("bob", "send", "alice", "Rebase first");
  await see(".arrow .head.leftward.hollow").waitFor();
  const [alice, bob, line] = await Promise.all(
    [see("#lanes .who", "alice"), see("#lanes .who", "bob"), see(".arrow .line")].map(boxOf),
  );
  assert.ok(Math.abs(line.x - (alice.x + alice.width / 2)) < 2);
  assert.ok(Math.abs(line.x + line.width - (bob.x + bob.width / 2)) < 2);
  project.hook("alice", "SessionStart");
  await see(".arrow .head:not(.hollow)").waitFor();
  assert.ok(!page.url().includes("token"));
});

test("the roster follows state, progress and reservations, and pauses and resumes as the person", async (t) => {
  const { project, page, see, pending } = await visit(t, (project) => project.hook("bob", "SessionStart"));
  project.as("bob", "status", "migrating", "--progress", "0.4");
  project.as("bob", "reserve", "db/**");
  await see(".agent[data-name=bob]", /migrating.*40%.*db\/\*\*/).waitFor();
  await page.getByRole("button", { name: "pause bob" }).click();
  await see(".state.paused").waitFor();
  assert.deepEqual(
    pending("bob").map((it) => [it.from, it.by, it.signal]),
    [["pat", "person", "pause"]],
  );
  await page.getByRole("button", { name: "Resume all" }).click();
  await see(".state.idle").waitFor();
  project.hook("bob", "Notification", { notification_type: "permission_prompt" });
  await see("#yours", "bob is waiting for a permission").waitFor();
  assert.equal(await page.title(), "(1) storefront · agent-mail");
});

test("by keyboard alone, the person finds a question, answers it, and writes new mail", async (t) => {
  const { page, see, press, pending } = await visit(t, (project) => {
    project.as("alice", "send", "bob", "Which port?", "--type", "request");
    project.as("alice", "send", "human", "May I deploy?", "--type", "request");
  });
  await press("4");
  await see("#list", /your answer.*May I deploy.*agent's answer.*Which port.*Waits for bob/).waitFor();
  await press("j", "j", "k", "Enter");
  await see("#replying", "Answer alice").waitFor();
  await until("it is marked read", () => pending("human").length === 0);
  await press("r");
  await page.keyboard.type("Yes, 1 2 3 jk? Go");
  await press("Control+Enter");
  await see(".letter", "Yes, 1 2 3 jk? Go").waitFor();
  await see("#waiting-count").waitFor({ state: "hidden" });
  assert.deepEqual(
    pending("alice").map((it) => [it.by, it.type, it.body]),
    [["person", "response", "Yes, 1 2 3 jk? Go"]],
  );

  await press("Escape", "Escape", "c");
  await page.keyboard.type("bob\nShip it\ntoday");
  await press("Control+Enter");
  await until("bob has it", () => pending("bob").length === 2);
  assert.equal(pending("bob")[1].body, "Ship it\ntoday");
});

test("an agent's card narrows the timeline", async (t) => {
  const { page, see } = await visit(t, (project) => {
    project.as("alice", "send", "bob", "timeout in auth");
    project.as("bob", "send", "human", "timeout in billing");
  });
  await see(".arrow", "billing").waitFor();
  await see(".agent .name", "alice").click();
  await see(".arrow", "billing").waitFor({ state: "detached" });
  assert.match(await page.locator(".arrow").textContent(), /auth/);
});

test("in a narrow window, everything can be reached and nothing overflows", async (t) => {
  const long = "a-very-long-name-of-32-letters-x";
  const prepare = (project) => project.as(long, "send", "human,bob", "x".repeat(500), "--type", "request");
  const { page, see, pending } = await visit(t, prepare, { viewport: { width: 340, height: 640 } });
  const assertFits = async (selector) => {
    await see(selector).waitFor();
    const sticksOut = (all) => all.filter((it) => it.getBoundingClientRect().right > 341).map((it) => it.outerHTML);
    assert.deepEqual(await page.locator("button, input, select, textarea, .letter, time").evaluateAll(sticksOut), []);
  };
  for (const [name, content] of [
    ["Board", ".task"],
    ["Agents", ".agent"],
    ["Timeline", ".arrow"],
    ["Threads", "#list .item"],
    ["Waiting", "#list h3"],
  ]) {
    await page.getByRole("button", { name }).click();
    await assertFits(content);
  }
  await see("#list .item").click();
  await assertFits(".letter");
  await page.locator("#body").fill("yes");
  await page.locator("#send").click();
  await until("it is answered", () => pending(long).length === 1);
  await page.locator("#close").click();
  await see("#list").waitFor();
});

test("the theme follows the system until the reader chooses", async (t) => {
  // Firefox cannot be told that the system is dark.
  const isSystemDark = engine !== "firefox";
  const { page } = await visit(t, undefined, { colorScheme: isSystemDark ? "dark" : "light" });
  const isDark = () =>
    page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]) < 128);
  assert.equal(await isDark(), isSystemDark);
  await page.locator("#theme").click();
  await page.reload();
  assert.equal(await isDark(), !isSystemDark);
});
