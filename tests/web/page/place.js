// The reader keeps their place, and can reach mail of any age.

import assert from "node:assert/strict";
import { test } from "node:test";
import { writeHistory } from "../history.js";
import { until } from "../sandbox.js";
import { boxOf } from "./scenes.js";
import { visit } from "./visit.js";

const START = Date.parse("2025-03-01T00:00:00Z");

/** One thread, with a message each minute from `START`. Returns their ids. */
const longThread = (length) => (project) =>
  writeHistory(project, (add) => {
    const ids = [];
    for (let n = 0; n < length; n++) {
      const [from, to] = n % 2 ? ["bob", "alice"] : ["alice", "bob"];
      const mail = { kind: "sent", type: "notification", priority: "normal", to: [to], body: `number ${n}.` };
      ids.push(add(from, START + n * 60_000, { ...mail, thread: ids[0], reply_to: ids.at(-1) }));
    }
    return ids;
  });

const heightOf = async (row) => (await boxOf(row)).y;

/** Scrolls a row to the middle of its pane, and waits until the address has that. Returns its height on the screen. */
async function scrollTo(page, row) {
  await row.evaluate((it) => it.scrollIntoView({ block: "center" }));
  await until("the address has the position", () =>
    row.evaluate((it) => {
      const pane = it.closest(".scroll");
      const top = [...pane.querySelectorAll("[data-id]")].find(
        (row) => row.getBoundingClientRect().bottom > pane.getBoundingClientRect().top,
      );
      return new URLSearchParams(location.hash.slice(1))
        .get(pane.id === "thread" ? "in" : "at")
        ?.startsWith(top.dataset.id);
    }),
  );
  return heightOf(row);
}

test("reload and Back keep the position in the timeline, in results and in a long thread", async (t) => {
  const { page, see, show, back, standsAt, button, focused, press } = await visit(t, longThread(300));
  const arrow = see(".arrow", "number 230.");
  const arrowAt = await scrollTo(page, arrow);
  await arrow.click();
  const letter = see(".letter", "number 222.");
  const letterAt = await scrollTo(page, letter);
  await page.reload();
  await standsAt(arrow, arrowAt);
  await standsAt(letter, letterAt);
  await press("Escape");
  await show("Board");
  await back();
  await back();
  await standsAt(arrow, arrowAt);
  await standsAt(letter, letterAt);

  await page.locator("#search").fill("number");
  await button("Show older").focus();
  await press("Enter");
  await until("the keyboard is on the first older row", async () => /number 249\./.test(await focused()));
  const result = see("#list .item", "number 215.");
  const resultAt = await scrollTo(page, result);
  await page.reload();
  await standsAt(result, resultAt);
  await show("Threads");
  await see("#list", "300 messages").waitFor();
  await back();
  await standsAt(result, resultAt);
});

test("a long part of the board comes in steps, and a reload keeps the position in it", async (t) => {
  const prepare = (project) =>
    writeHistory(project, (add) => {
      const task = { kind: "sent", type: "request", priority: "normal", to: ["bob"] };
      for (let n = 0; n < 80; n++) add("alice", Date.now() - 1000 + n, { ...task, body: `number ${n}.` });
    });
  const { page, see, button, focused, standsAt } = await visit(t, prepare, { view: "Board" });
  await see("#list h3", "Ready (80)").waitFor();
  assert.equal(await page.locator(".task").count(), 30);
  await button("Show more").click();
  await until("the keyboard is on the first new task", async () => /number 30\./.test(await focused()));
  const task = see(".task", "number 60.");
  const taskAt = await scrollTo(page, task);
  await page.reload();
  await standsAt(task, taskAt);
});

test("in a narrow window, Back gives the focus to the row that was opened", async (t) => {
  const { see, back, press, focused } = await visit(t, longThread(5), { viewport: { width: 400, height: 700 } });
  await see(".arrow", "number 2.").focus();
  await press("Enter");
  await see(".letter").waitFor();
  await back();
  assert.match(await focused(), /alice → bob.*number 2\.$/);
  await press("j");
  assert.match(await focused(), /bob → alice.*number 3\.$/);
});

test("new mail moves no row, lane or thread under the reader, and is followed only from the end", async (t) => {
  const { server, prepared: ids, page, see, press } = await visit(t, longThread(130));
  const [arrow, letter] = [see(".arrow", "number 129."), see(".letter", "number 129.")];
  await arrow.click();
  const lanes = () => page.locator("#lanes button").allTextContents();
  const [letterAt, arrowAt, lanesBefore] = [await heightOf(letter), await heightOf(arrow), await lanes()];
  await server.send("bob", { reply_to: ids.at(-1), body: "a long one\n".repeat(40) });
  await server.send("aaron", { to: "bob", body: "newest" });
  await see(".arrow", "newest").waitFor();
  await see(".letter", "a long one").waitFor();
  assert.ok(Math.abs((await heightOf(letter)) - letterAt) < 1.5 && Math.abs((await heightOf(arrow)) - arrowAt) < 1.5);
  assert.deepEqual(await lanes(), [...lanesBefore, "aaron"]);

  await press("Escape");
  const row = see(".arrow", "number 35.");
  await row.focus();
  await see(".arrow", "number 0.").waitFor();
  const rowAt = await heightOf(row);
  assert.ok(rowAt > 0 && rowAt < 800);
  await server.send("alice", { to: "bob", body: "later" });
  await see("#arrows", /later|Fetching newer/).waitFor();
  assert.ok(Math.abs((await heightOf(row)) - rowAt) < 1.5);
  assert.ok(await row.evaluate((it) => it === document.activeElement));
  await page.locator("#latest").click();
  await see(".arrow", "later").waitFor();
  await server.send("alice", { to: "bob", body: "followed" });
  assert.ok((await heightOf(see(".arrow", "followed"))) < 800);
});

test("a thread of 1,060 is read from its first message to its last, and any time of it is one jump away", async (t) => {
  const { page, see, press, button } = await visit(t, longThread(1060), { timezoneId: "Asia/Tokyo" });
  await press("t");
  await page.keyboard.type("2025-03-01 09:30\n");
  const arrow = see(".arrow", /^09:30.*number 30\./);
  assert.ok(Math.abs((await heightOf(arrow)) - 300) < 200);
  await arrow.click();
  await see(".letter", "number 29.").waitFor();
  await see(".letter", /2025, 09:31.*number 31\./).waitFor();
  await see("#panel-title", /^number 0\.$/).waitFor();

  await see("#thread-latest").click();
  await see(".letter", "number 1059.").waitFor();
  await button("↑ First").click();
  await see("#thread-first").waitFor({ state: "hidden" });
  const seen = new Set();
  while (!seen.has("number 1059.")) {
    const before = seen.size;
    await until(`there are more than ${before}`, async () => {
      const texts = await see("#thread").evaluate((pane) => {
        pane.scrollTop = pane.scrollHeight;
        return [...pane.querySelectorAll(".body")].map((it) => it.textContent);
      });
      texts.forEach((text) => seen.add(text));
      return seen.size > before;
    });
  }
  assert.equal(seen.size, 1060);
  assert.equal(await see("#panel-title").textContent(), "number 0.");
});

test("search takes phrases, quoted labels, any case, ids, and times in the browser's zone", async (t) => {
  const prepare = (project) => {
    longThread(3)(project);
    project.as("alice", "send", "bob", "the schema of the cart (auth)", "--task", "fix login");
    return project.as("bob", "send", "human", "the cart schema").id;
  };
  const { prepared: id, page, see } = await visit(t, prepare, { timezoneId: "America/New_York" });
  for (const [text, titles] of [
    ['"cart schema"', ["the cart schema"]],
    ['task:"fix login"', ["the schema of the cart (auth)"]],
    ["schema From:Bob", ["the cart schema"]],
    ["until:2025-02-28 19:01", ["number 1.", "number 0."]],
    [id.slice(0, 8), ["the cart schema"]],
    ["(auth", ["the schema of the cart (auth)"]],
  ]) {
    await page.locator("#search").fill(text);
    const found = async () => (await page.locator("#list .title").allTextContents()).join() === titles.join();
    await until(`${text} finds ${titles}`, found);
  }
  await see("mark", "(auth").waitFor();
  await page.locator("#search").fill("since:2025-02-30");
  await see("#list", "is not a time").waitFor();
});

test("with 25 agents, every arrow says who wrote to whom, and none between two is a loop", async (t) => {
  const names = Array.from({ length: 25 }, (_, n) => `agent-${n}`);
  const routes = names.map((name, n) => [name, names[(n + 1) % 25]]);
  const { page, see } = await visit(t, (project) => {
    const mail = { kind: "sent", type: "notification", priority: "normal", body: "hello" };
    writeHistory(project, (add) => routes.forEach(([from, to], n) => add(from, START + n, { ...mail, to: [to] })));
  });
  await see(".arrow").waitFor();
  assert.equal(await page.locator("#lanes button:enabled").count(), 26);
  await page.setViewportSize({ width: 320, height: 700 });
  await see("#lanes", "to others").waitFor();
  const whole = (all) => all.filter((it) => it.scrollWidth <= it.clientWidth).map((it) => it.innerText.split(" → "));
  assert.deepEqual(await page.locator(".arrow .route").evaluateAll(whole), routes);
  assert.equal(await page.locator(".loop").count(), 0);
});
