// What is typed reaches the right agent, once.

import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../sandbox.js";
import { visit } from "./visit.js";

function twoQuestions(project) {
  project.as("alice", "send", "human", "Delete the branch?", "--type", "request");
  project.as("bob", "send", "human", "May I deploy?", "--type", "request");
}

const isSend = ({ method, url }) => method === "POST" && url === "/api/messages";

/** Runs in the page. From here on, `window.posts` has the answer to each POST, as a promise. */
function recordPosts() {
  const plainFetch = window.fetch.bind(window);
  window.posts = [];
  window.fetch = (address, options) => {
    const answer = plainFetch(address, options);
    if (options?.method === "POST") window.posts.push(answer);
    return answer;
  };
}

test("a reply that is typed and sent before its thread has come reaches the one it is for, whole", async (t) => {
  const { page, see, press, typed, bodies, proxy } = await visit(t, twoQuestions, { view: "Waiting", proxy: "http" });
  await see("#list .item", "deploy").click();
  await see(".letter", "deploy").waitFor();
  proxy.hold(({ url }) => url.startsWith("/api/threads/"));
  await press("j", "r");
  await page.keyboard.type("do not delete it");
  assert.match(await see("#replying").textContent(), /^Answer alice/);
  assert.equal(await page.locator(".letter").count(), 0);
  await press("Control+Enter");
  await see("#toast", "Sent to alice").waitFor();
  proxy.release();
  assert.deepEqual([bodies("alice"), bodies("bob")], [["do not delete it"], []]);
  await see("#list .item", "deploy").click();
  assert.equal(await typed(), "");
});

test("a restart of plain msg serve keeps the port, the open thread, and what was typed meanwhile", async (t) => {
  const { project, server, page, see, press, bodies, openTab } = await visit(t, twoQuestions, { view: "Waiting" });
  await see("#list .item", "deploy").click();
  await see(".letter", "deploy").waitFor();
  await server.stop();
  await see("#connection.offline").waitFor();
  await see("#trouble", "does not answer").waitFor();
  await press("j", "r");
  await page.keyboard.type("keep");
  const next = await project.serve();
  assert.equal(next.api, server.api);
  await page.reload();
  await see("#trouble", "Open the address").waitFor();
  await page.locator("#body").focus();
  await press("End");
  await page.keyboard.type(" it");
  await press("Control+Enter");
  await see("#refusal", "Open the address").waitFor();
  assert.doesNotMatch(await see("#refusal").textContent(), /Authorization/);

  const tab = await openTab(next.url);
  await tab.see(".letter", "Delete the branch?").waitFor();
  assert.equal(await tab.typed(), "keep it");
  await tab.button("Send").click();
  await tab.see("#toast", "Sent to alice").waitFor();
  assert.deepEqual([bodies("alice"), bodies("bob")], [["keep it"], []]);
  await until("the first tab drops the draft", async () => (await page.locator("#body").inputValue()) === "");
  await page.bringToFront();
  await see("#trouble").waitFor({ state: "hidden" });
});

test("a send whose answer was lost arrives once, and the page learns of it from the next run of the server", async (t) => {
  const { project, server, proxy, page, see, button, bodies } = await visit(t, undefined, { proxy: "http" });
  await button("Write to bob").click();
  await page.keyboard.type("deploy");
  proxy.hold(isSend);
  await button("Send").click();
  await until("the server has kept it", () => proxy.held);
  await server.stop();
  proxy.release("fail");
  await see("#refusal", "only once").waitFor();
  const next = await project.serve();
  await page.evaluate((hash) => setTimeout(() => (location.hash = hash)), new URL(next.url).hash);
  await see("#toast", "Sent to bob").waitFor();
  assert.equal(await page.locator("#body").inputValue(), "");
  assert.deepEqual(bodies("bob"), ["deploy"]);

  await button("Write to bob").click();
  await page.keyboard.type("deploy");
  proxy.hold(isSend);
  await page.keyboard.press("Control+Enter");
  await page.keyboard.type(" and then test");
  await until("the server has kept it", () => proxy.held);
  proxy.release();
  await until("only the rest is left", async () => (await page.locator("#body").inputValue()) === "and then test");
  assert.deepEqual(bodies("bob"), ["deploy", "deploy"]);
});

test("a card's box has a draft of its own, and no other's type", async (t) => {
  const { page, see, button, typed, pending } = await visit(t);
  await button("Write to alice").click();
  await page.keyboard.type("stop that");
  await page.locator("#kind").selectOption("abort");
  await button("Write to bob").click();
  await page.keyboard.type("nice work");
  await button("Send").click();
  await see("#toast", "Sent to bob").waitFor();
  assert.deepEqual(
    pending("bob").map((it) => [it.body, it.signal]),
    [["nice work", null]],
  );
  await button("Write to alice").click();
  assert.deepEqual([await typed(), await see("#send").textContent()], ["stop that", "Send abort"]);
});

test("a refusal names no flag, and overruling it holds only for the text that was refused", async (t) => {
  const { page, see, button, bodies } = await visit(t);
  const secret = (letter) => `ghp_${`${letter}b3D`.repeat(9)}`;
  const insist = button("It is no secret: send it");
  await page.locator("#to").fill("carol");
  await page.locator("#body").fill(secret("a"));
  await button("Send").click();
  await see("#refusal", 'No agent is named "carol"').waitFor();
  assert.doesNotMatch(await see("#refusal").textContent(), /--/);
  await button("Send it, to wait until that name joins").click();
  await insist.waitFor();
  assert.doesNotMatch(await see("#refusal").textContent(), /--/);
  await page.locator("#body").fill(secret("c"));
  assert.ok(await insist.isHidden());
  await button("Send").click();
  await button("Send it, to wait until that name joins").click();
  await insist.click();
  await see("#toast", "Sent to carol").waitFor();
  assert.deepEqual(bodies("carol"), [secret("c")]);
});

test("a second click on pause resumes nobody, and whoever is paused shows it and can be resumed", async (t) => {
  const { project, page, see, button } = await visit(t, (project) => {
    project.hook("alice", "SessionStart");
    project.hook("bob", "SessionStart");
    project.hook("bob", "Notification", { notification_type: "permission_prompt" });
    project.msg("join", "carol");
    project.as("alice", "signal", "carol", "pause");
  });
  const paused = () => project.msg("who").flatMap((it) => (it.paused ? it.name : []));
  await page.evaluate(recordPosts);
  const { x, y } = await button("Pause all").boundingBox();
  await page.mouse.click(x + 20, y + 10);
  await see(".agent[data-name=alice] .state.paused").waitFor();
  await page.mouse.click(x + 20, y + 10);
  // A second click that comes late pauses all again, and the resume below must not overtake that.
  await page.evaluate(async () => {
    await Promise.all(window.posts);
  });
  await see(".agent[data-name=bob]", /paused.*blocked/).waitFor();
  await see(".agent[data-name=carol] .state.paused").waitFor();
  await button("resume carol").click();
  await see("#toast", "Told carol to resume").waitFor();
  assert.deepEqual(paused(), ["alice", "bob"]);
  await button("resume bob").click();
  await see("#toast", "Told bob to resume").waitFor();
  assert.deepEqual(paused(), ["alice"]);
});

test("pause all holds an agent that mail could start, and resume all frees it", async (t) => {
  const { project, see, button } = await visit(t, (project) => project.msg("config", "start.dave", "true"));
  const paused = () => project.msg("who").flatMap((it) => (it.paused ? it.name : []));
  await button("Pause all").click();
  await see("#toast", "Told alice, bob, dave to pause").waitFor();
  assert.deepEqual(paused(), ["alice", "bob", "dave"]);
  await button("Resume all").click();
  await see("#toast", "to resume").waitFor();
  assert.deepEqual(paused(), []);
});

test("a draft survives a refusal, new mail, another thread and a reload", async (t) => {
  const { project, page, see, pending, back } = await visit(t);
  await page.locator("#to").fill("bobb");
  await page.locator("#body").fill("half written");
  await page.locator("#send").click();
  await see("#refusal", 'did you mean "bob"').waitFor();
  project.as("alice", "send", "bob", "meanwhile");
  await see(".arrow", "meanwhile").click();
  await see("#replying", "Reply to alice").waitFor();
  assert.equal(await page.locator("#body").inputValue(), "");
  await back();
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
