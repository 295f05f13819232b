// The page finds what `msg search` finds, shows where it is, and tells what `msg show` tells.

import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../sandbox.js";
import { comesIntoView, goTo, writeThread } from "./scenes.js";
import { visit } from "./visit.js";

test("a search finds what the command finds, within the name that the chip shows", async (t) => {
  const prepare = (project) => {
    project.as("carol", "send", "alice", "deploy one");
    project.as("carol", "send", "bob", "deploy two");
    project.as("bob", "send", "alice", "deploy three");
  };
  const { project, page, see } = await visit(t, prepare);
  const finds = async (text, titles) => {
    await see("#search").fill(text);
    const shown = async () => (await page.locator("#list .title").allTextContents()).join();
    await until(`${text} finds ${titles}`, async () => (await shown()) === titles.join());
  };

  for (const [text, count] of [
    ["from: carol", 2],
    ["since:2 hours ago deploy", 3],
    ["To:bob", 1],
  ]) {
    const found = project.msg("search", text).map((message) => message.body);
    assert.equal(found.length, count);
    await finds(text, found.toReversed());
  }

  const twice = "from:carol from:bob";
  assert.throws(() => project.msg("search", twice));
  await see("#search").fill(twice);
  await see("#list", "`from:` is given twice").waitFor();

  await goTo(page, { view: "timeline", agent: "alice" });
  await see("#unfilter", "only alice").waitFor();
  await finds("from:carol", ["deploy one"]);
  await see("#unfilter").click();
  await see("#list .title", "deploy two").waitFor();
});

test("a hit is marked and in view, however deep in its letter", async (t) => {
  const filler = "some words\n".repeat(80);
  const bodies = {
    3: `${filler}le **Café** noir, not cafeteria\n${filler}`,
    5: `${filler}\`\`\`\n${filler}${" ".repeat(200)}needle\n${filler}\`\`\``,
  };
  const prepare = (project) => writeThread(project, 9, (n) => ({ body: bodies[n] ?? filler }));
  const { page, see } = await visit(t, prepare);
  const marked = () => page.locator("#thread mark").allTextContents();

  for (const [text, hit] of [
    ["cafe", "Café"],
    ["need*", "need"],
  ]) {
    await see("#search").fill(text);
    await see("#list mark", hit).click();
    await comesIntoView(see("#thread mark", hit));
    assert.deepEqual(await marked(), [hit]);
  }

  await see("#search").fill("");
  await until("the marks are gone", async () => (await marked()).length === 0);
  assert.equal(await see(".body", "needle").textContent(), bodies[5]);
});

test("receipts have their times and all open, and a purged message leaves the page", async (t) => {
  const names = Array.from({ length: 23 }, (_, n) => `worker-${n}`);
  const prepare = (project) => {
    const mail = [{ body: "the leak" }, { body: "to many", to: ["bob", ...names] }];
    return writeThread(project, 2, (n) => mail[n]);
  };
  const { project, prepared: ids, page, see, button } = await visit(t, prepare);
  await goTo(page, { open: ids[1] });
  await see("#panel-title", "the leak").waitFor();

  project.as("bob", "inbox");
  await see(".fates time").waitFor();
  await see(".fates", /bob: read (just now|\dm ago)/).waitFor();
  await button("and 21 more").waitFor();
  await button("and 12 more").click();
  await see(".fates", "worker-22: pending").waitFor();
  await see(".letter .route", "worker-22").waitFor();

  project.purge(ids[0]);
  await until("the first is nowhere in the pane", async () => (await see("#panel", "the leak").count()) === 0);
  await see(".letter", "to many").waitFor();
  project.purge(ids[1]);
  await see("#thread", "was purged").waitFor();
  await until("the open one is nowhere", async () => (await see("#panel", "to many").count()) === 0);
});
