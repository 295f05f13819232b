// What the reader is looking at stays where it is, while the page changes around it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { until } from "../sandbox.js";
import {
  attachFlags,
  comesIntoView,
  goTo,
  isInView,
  nextFrame,
  resize,
  scrollTo,
  topOf,
  writeThread,
} from "./scenes.js";
import { visit } from "./visit.js";

const isAttachment = ({ url }) => url.includes("/attachment?");

test("previews that load late move nobody off an unread letter, or off their place after a reload", async (t) => {
  const prepare = (project) => {
    const log = attachFlags(project, { "ci.log": "ok\n".repeat(50) });
    const { id } = project.as("alice", "send", "bob", "first", ...log);
    for (const body of ["second", "third", "fourth"]) project.as("bob", "reply", id, body, ...log);
    return project.as("pat", "reply", id, "any news?").id;
  };
  const scene = await visit(t, prepare, { view: "Threads", proxy: "http" });
  const { server, prepared: id, page, see, proxy, standsAt, bodies } = scene;
  await server.send("alice", { reply_to: id, body: "for you" });
  const loadPreviews = async () => {
    await see("[aria-busy]").waitFor();
    proxy.release();
    await until("all four are shown", async () => (await page.locator(".attachment pre").count()) === 4);
  };

  proxy.hold(isAttachment);
  await see("#yours .item", "for you").click();
  await loadPreviews();
  assert.ok(await isInView(see(".body", "for you")));
  await until("it is read", () => bodies("pat").length === 0);

  const fourth = see(".letter", "fourth");
  await scrollTo(fourth, "end");
  const top = await topOf(fourth);
  await until("the address has the position", () => page.evaluate(() => location.hash.includes("in=")));
  proxy.hold(isAttachment);
  await page.reload();
  await loadPreviews();
  await standsAt(fourth, top);
});

test("widening the thread, or the window, keeps the letter that is being read", async (t) => {
  const prepare = (project) => writeThread(project, 45, (n) => ({ body: `number ${n}. ${"some words ".repeat(40)}` }));
  const { prepared: ids, page, see, button } = await visit(t, prepare);
  await goTo(page, { open: ids[0] });
  const letter = see(".letter", "number 30.");
  await scrollTo(letter);
  const depth = async () => (await topOf(letter)) - (await topOf(see("#thread")));
  const before = await depth();

  const widen = () => button("Widen this pane").click();
  for (const change of [widen, widen, () => resize(page, 700)]) {
    await change();
    await nextFrame(page);
    const moved = (await depth()) - before;
    assert.ok(Math.abs(moved) < 2, `it moved by ${moved}`);
  }
});

test("in a long timeline, PageUp goes on working, and a lane or a search does not lose the place", async (t) => {
  const prepare = (project) => writeThread(project, 420, (n) => (n % 3 ? {} : { from: "carol" }));
  const { page, see, press, standsAt } = await visit(t, prepare);

  await press("t");
  await page.keyboard.type("2025-03-01T05:01:00Z\n");
  const alices = see(".arrow", "number 301.");
  await standsAt(alices, (await topOf(see("#timeline"))) + 160);
  const top = await topOf(alices);

  // Playwright's own click would first scroll the pane, to get the heading out from under the pane's edge.
  await see("#lanes button", "carol").dispatchEvent("click");
  await alices.waitFor({ state: "detached" });
  await comesIntoView(see(".arrow", "number 303."));
  await see("#unfilter").click();
  await standsAt(alices, top);

  await see("#search").fill("419");
  await see("#list .item", "number 419.").waitFor();
  await page.reload();
  await see("#list .item", "number 419.").waitFor();
  await press("Escape");
  await standsAt(alices, top);

  // A row that has the focus is dropped when the reader is far from it.
  await alices.focus();
  await until("the row is dropped", async () => {
    await see("#timeline").evaluate((pane) => pane.scrollTo(0, 0));
    return (await alices.count()) === 0;
  });
  await until("PageUp reaches the first message", async () => {
    await press("PageUp");
    return (await see(".arrow", "number 0.").count()) > 0 && isInView(see(".arrow", "number 0."));
  });
  assert.ok(await see("#timeline").evaluate((pane) => pane === document.activeElement));
});
