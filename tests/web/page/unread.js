// Mail is marked read only when the person has seen it, and until then the page says where it is.

import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../sandbox.js";
import { comesIntoView, goTo, isInView, resize, scrollTo, writeThread } from "./scenes.js";
import { visit } from "./visit.js";

const isRead = async (letter) => !(await letter.getAttribute("class")).includes("new");

test("a reply below the end of a thread stays unread with a cue, at any width and length", async (t) => {
  const prepare = (project) => writeThread(project, 14, (n) => (n ? { to: ["pat"] } : { from: "pat", to: ["alice"] }));
  const { server, prepared: ids, page, see, bodies } = await visit(t, prepare, { view: "Threads" });
  await goTo(page, { open: ids.at(-1) });

  // Each round marks the reply before it. That proves that the page has had time to mark the new one too.
  let last = ids.at(-1);
  for (const [width, lineCount] of [
    [390, 1],
    [800, 2],
    [1280, 5],
    [1440, 3],
  ]) {
    await resize(page, width);
    await see(`.letter[data-id="${last}"]`).waitFor();
    await see("#thread").evaluate((pane) => pane.scrollTo(0, pane.scrollHeight));
    const body = `at ${width}${"\nmore".repeat(lineCount - 1)}`;
    const reply = await server.send("alice", { reply_to: ids[0], body });

    await see(`.letter[data-id="${reply.id}"]`).waitFor();
    await until("the one before is read", () => isRead(see(`.letter[data-id="${last}"]`)));
    assert.equal(bodies("pat").at(-1), body);
    assert.ok(await see("#thread-unread").isVisible());
    assert.ok(await see("#thread-latest").isVisible());
    last = reply.id;
  }
});

test("a letter is read once its start and its end have been seen, and the cue leads to both", async (t) => {
  const long = `the start\n${"and on\n".repeat(70)}the end`;
  const mail = { 2: { to: ["pat"], body: "above" }, 12: { to: ["pat"], body: "here" } };
  mail[13] = { to: ["pat"], body: long };
  mail[20] = { to: ["pat"], body: "below" };
  const prepare = (project) => writeThread(project, 30, (n) => mail[n] ?? {});
  const { prepared: ids, page, see, bodies } = await visit(t, prepare, { view: "Threads" });
  const letter = (n) => see(`.letter[data-id="${ids[n]}"]`);

  await goTo(page, { open: ids[12] });
  await until("the short one is read", () => isRead(letter(12)));
  assert.ok(await isInView(see(".body div", "the start")));
  assert.deepEqual(bodies("pat"), ["above", long, "below"]);

  await see("#thread-unread", "↑ 3 unread").click();
  await until("the one above is read", () => isRead(letter(2)));

  // Only the header of the last one comes into the pane.
  await scrollTo(letter(20).locator("header"), "end");
  await see("#thread-unread", "2 unread").waitFor();
  await scrollTo(see(".body div", "the end"), "center");
  await until("the long one is read", () => isRead(letter(13)));
  assert.deepEqual(bodies("pat"), ["below"]);

  await see("#thread-unread", "↓ 1 unread").click();
  await comesIntoView(letter(20));
  await until("all are read", () => isRead(letter(20)));
  assert.equal(await see("#thread-unread").isVisible(), false);
});
