// The page, in headless Chromium.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { launch } from "./browser.js";
import { PATIENCE, Project, until } from "./sandbox.js";

const browser = await launch();
after(() => browser.close());

/** A project with alice and bob, its server, and the page once it is live. The test fails on any error in the page. */
async function visit(t, prepare = () => {}, options = {}) {
  const project = new Project("alice", "bob");
  const page = await browser.newPage({ viewport: { width: 1400, height: 800 }, ...options });
  const faults = [];
  t.after(async () => {
    await page.close();
    await project.close();
    assert.deepEqual(faults, []);
  });
  const server = await project.serve();
  page.setDefaultTimeout(PATIENCE);
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (it) => /Content Security|Trusted/.test(it.text()) && faults.push(it.text()));
  page.on("request", (it) => it.url().startsWith(new URL(server.url).origin) || faults.push(it.url()));
  await prepare(project, server);
  await page.goto(server.url);
  await page.locator("#connection.live").waitFor();
  await page.locator(".agent").first().waitFor({ state: "attached" });
  const see = (selector, hasText) => page.locator(selector, { hasText }).first();
  const pending = (name) => project.as(name, "inbox", "--peek");
  return { project, server, page, see, pending };
}

test("new mail is drawn from its sender's lane to its recipient's, and its head fills when it is shown", async (t) => {
  const { project, page, see } = await visit(t);
  await see(".empty", "No mail yet").waitFor();
  project.as("bob", "send", "alice", "Rebase first");
  await see(".arrow .head.leftward.hollow").waitFor();
  const [alice, bob, line] = await Promise.all(
    [see("#lanes .who", "alice"), see("#lanes .who", "bob"), see(".arrow .line")].map((it) => it.boundingBox()),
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
  const { page, see, pending } = await visit(t, (project) => {
    project.as("alice", "send", "bob", "Which port?", "--type", "request");
    project.as("alice", "send", "human", "May I deploy?", "--type", "request");
  });
  const press = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await press("3");
  await see("#list", /your answer.*May I deploy.*agent's answer.*Which port.*Waits for bob/).waitFor();
  await press("j", "j", "k", "Enter");
  await see("#replying", "Answer alice").waitFor();
  await until("it is marked read", () => pending("human").length === 0);
  await press("r");
  await page.keyboard.type("Yes, 1 2 3 jk?");
  await press("Control+Enter");
  await see(".letter", "Yes, 1 2 3 jk?").waitFor();
  await see("#waiting-count").waitFor({ state: "hidden" });
  assert.deepEqual(
    pending("alice").map((it) => [it.by, it.type, it.body]),
    [["person", "response", "Yes, 1 2 3 jk?"]],
  );

  await press("Escape", "Escape", "c");
  await page.keyboard.type("bob\nShip it\ntoday");
  await press("Control+Enter");
  await until("bob has it", () => pending("bob").length === 2);
  assert.equal(pending("bob")[1].body, "Ship it\ntoday");
});

test("a sender's text is never live, wherever it is shown", async (t) => {
  const hostile = `<img src=x onerror="window.ran=1"><script>window.ran=1</script>\u202e\u{e0041}\u200b`;
  const body = `**bold** ${hostile}\n\n[a](javascript:window.ran=1) ![b](/b.png) [c](http://127.0.0.1/c)\n\n| t |\n|--:|\n| u |`;
  const { page, see } = await visit(t, (project) => {
    project.as(
      "alice",
      "send",
      "human",
      body,
      "--subject",
      hostile,
      "--task",
      hostile,
      "--data",
      JSON.stringify(hostile),
    );
    project.as("alice", "status", hostile, "--phase", hostile);
    project.as("alice", "reserve", hostile);
  });
  const assertInert = async () => {
    assert.equal(await page.locator("body script, body img:not(h1 img), [onerror]").count(), 0);
    assert.equal(await page.evaluate(() => window.ran ?? /\p{DI}/u.test(document.body.textContent)), false);
  };
  await assertInert();
  await see(".arrow").click();
  await see(".body strong", "bold").waitFor();
  await see(".body td", "u").waitFor();
  assert.ok((await see(".body").textContent()).includes("<script>window.ran=1</script>"));
  const links = await page.locator(".body a").evaluateAll((all) => all.map((it) => [it.href, it.rel]));
  assert.deepEqual(links, [["http://127.0.0.1/c", "noopener noreferrer"]]);
  await page.getByRole("button", { name: "Source" }).click();
  await see(".source", "**bold**").waitFor();
  await page.getByRole("button", { name: "Threads" }).click();
  await see("#list .item").waitFor();
  await assertInert();
  await page.locator("#search").fill("<script>");
  await see("mark", "<script>").waitFor();
  await assertInert();
});

test("a draft survives a refusal, new mail, another thread and a reload", async (t) => {
  const { project, page, see, pending } = await visit(t);
  await page.locator("#to").fill("bobb");
  await page.locator("#body").fill("half written");
  await page.locator("#send").click();
  await see("#refusal", 'did you mean "bob"').waitFor();
  project.as("alice", "send", "bob", "meanwhile");
  await see(".arrow", "meanwhile").click();
  await see("#replying", "Reply to alice").waitFor();
  assert.equal(await page.locator("#body").inputValue(), "");
  await page.goBack();
  await page.reload();
  await see(".arrow").waitFor();
  await page.locator("#to").fill("bob");
  await page.locator("#send").click();
  await see("#toast", "Sent to bob").waitFor();
  assert.deepEqual(
    pending("bob").map((it) => it.body),
    ["meanwhile", "half written"],
  );
  assert.equal(await page.locator("#body").inputValue(), "");
});

test("search takes words and filters, and an agent's card narrows the timeline", async (t) => {
  const { page, see } = await visit(t, (project) => {
    project.as("alice", "send", "bob", "timeout in (auth)");
    project.as("bob", "send", "human", "timeout in billing");
  });
  await page.locator("#search").fill("timeout from:bob");
  await see("#list mark").waitFor();
  assert.deepEqual(await page.locator("#list .title").allTextContents(), ["timeout in billing"]);
  await page.locator("#search").fill("(auth");
  await see("mark", "(auth").waitFor();
  await page.locator("#search").fill("since:then");
  await see("#list", "is not a time").waitFor();
  await page.getByRole("button", { name: "Timeline" }).click();
  await see(".agent .name", "alice").click();
  await see(".arrow", "billing").waitFor({ state: "detached" });
  assert.match(await page.locator(".arrow").textContent(), /auth/);
});

test("older mail comes by scrolling, and new mail moves neither the view nor the focus", async (t) => {
  const { server, page, see } = await visit(t, async (_, server) => {
    for (let n = 0; n < 130; n++) await server.send("alice", { to: "bob", body: `number ${n}.` });
  });
  await see(".arrow", "number 129.").waitFor();
  assert.equal(await page.locator(".arrow").count(), 100);
  const row = see(".arrow", "number 32.");
  await row.focus();
  await see(".arrow", "number 0.").waitFor();
  const before = await row.boundingBox();
  assert.ok(before.y > 0 && before.y < 800);
  await server.send("carol", { to: "bob", body: "newest" });
  await see(".arrow", "newest").waitFor();
  assert.ok(Math.abs((await row.boundingBox()).y - before.y) < 1.5);
  assert.ok(await row.evaluate((it) => it === document.activeElement));
  await page.locator("#latest").click();
  await server.send("alice", { to: "bob", body: "followed" });
  await see(".arrow", "followed").waitFor();
  assert.ok((await see(".arrow", "followed").boundingBox()).y < 800);
  assert.equal(await page.locator(".arrow").count(), 100);
});

test("the page says when the server has gone or its token is old, and then catches up", async (t) => {
  const { project, server, page, see } = await visit(t);
  await server.stop();
  await see("#connection.offline").waitFor();
  await see("#trouble", "does not answer").waitFor();
  project.as("alice", "send", "bob", "while away");
  const next = await project.serve(new URL(server.url).port);
  await see("#trouble", "Open the address").waitFor();
  await page.goto(next.url);
  await see(".arrow", "while away").waitFor();
  assert.ok(await see("#trouble").isHidden());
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
  const { page } = await visit(t, undefined, { colorScheme: "dark" });
  const isDark = () =>
    page.evaluate(() => Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]) < 128);
  assert.equal(await isDark(), true);
  await page.locator("#theme").click();
  await page.reload();
  assert.equal(await isDark(), false);
});
