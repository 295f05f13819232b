// Nothing is sent twice or to the wrong project, the page says what a send came to, and the box is usable.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Project, until } from "../sandbox.js";
import { resize } from "./scenes.js";
import { visit } from "./visit.js";

const isSend = ({ method, url }) => method === "POST" && url === "/api/messages";

test("a draft that is edited after its answer was lost goes a second time only if the person says so", async (t) => {
  const { proxy, page, see, button, press, typed, bodies } = await visit(t, undefined, { proxy: "http" });

  /** The server keeps the message, and the page hears neither that nor any answer to its questions about it. */
  async function sendAndLoseAnswer(text) {
    await button("Write to bob").click();
    await page.locator("#body").fill(text);
    proxy.hold(isSend);
    await button("Send").click();
    await until("the server has kept it", () => proxy.held);
    proxy.release("fail");
    proxy.hold(({ url }) => url.startsWith("/api/keys/"));
    await see("#refusal", "only once").waitFor();
  }

  await sendAndLoseAnswer("deploy");
  await page.locator("#body").fill("deploy to staging");
  await press("Control+Enter");
  await see("#arrived", 'already sent to bob, as "deploy"').waitFor();
  proxy.release();
  await page.reload();
  await page.locator("#body").press("Control+Enter");
  await see("#send[aria-disabled=true]").waitFor();
  assert.deepEqual([await typed(), bodies("bob")], ["deploy to staging", ["deploy"]]);

  await button("Send a second message").click();
  await see("#toast", "Sent to bob").waitFor();
  assert.deepEqual(bodies("bob"), ["deploy", "deploy to staging"]);

  await sendAndLoseAnswer("tset");
  await page.locator("#body").fill("test");
  proxy.release();
  await page.reload();
  await button("Discard the draft").click();
  assert.deepEqual([await typed(), bodies("bob").slice(2)], ["", ["tset"]]);
});

test("a double click on Pause all or Start sends once, and a send is reported as msg send reports it", async (t) => {
  function prepare(project) {
    project.msg("config", "start.bob", "true");
    project.hook("carol", "SessionStart");
  }
  const { project, page, see, button } = await visit(t, prepare);

  await button("Start bob").dblclick();
  await see("#toast.success", "Sent to bob (queued: work starts it)").waitFor();

  await page.locator("#to").fill("alice,carol");
  await page.locator("#body").fill("No hurry");
  await page.locator("#priority").selectOption("low");
  await button("Send").click();
  const words = /Sent to alice \(queued: no live session\), carol \(live\)\s+low-priority mail wakes nobody/;
  await see("#toast.success", words).waitFor();

  await button("Pause all").dblclick();
  await see("#toast.success", "to pause").waitFor();
  await see(".agent[data-name=carol] .state.paused").waitFor();
  const signals = project.as("pat", "sent").map((message) => message.signal);
  assert.deepEqual(signals, [null, null, "pause"]);
});

test("a project that takes over the port gets neither the drafts nor the mail of the one before", async (t) => {
  const other = new Project("bob");
  t.after(() => other.close());
  const { server, page, see, button, typed, openTab } = await visit(t);
  await page.locator("#to").fill("bob");
  await page.locator("#body").fill("for the first project");
  await server.stop();

  const next = await other.serve(`--port ${new URL(server.url).port}`);
  const tab = await openTab(next.url);
  assert.equal(await tab.typed(), "");
  await tab.page.locator("#body").fill("for the second project");

  await page.bringToFront();
  await button("Send").click();
  await see("#refusal", "Open the address").waitFor();
  await page.reload();
  await see("#trouble", "Open the address").waitFor();
  assert.equal(await typed(), "for the first project");
  assert.deepEqual(other.as("bob", "inbox", "--peek"), []);
});

test("a dropped file is attached, no toast covers the tabs, and at any width the box fits below the banner", async (t) => {
  const { server, page, see, button, pending } = await visit(t, undefined, { viewport: { width: 390, height: 700 } });

  await page.evaluate(() => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File(["ok\n"], "ci.log"));
    const drop = new DragEvent("drop", { bubbles: true, cancelable: true });
    // Firefox empties the files that a script gives to the event's constructor.
    Object.defineProperty(drop, "dataTransfer", { value: dataTransfer });
    document.querySelector("#view").dispatchEvent(drop);
  });
  await see("#attached", "ci.log").waitFor();
  await page.locator("#to").fill("bob");
  await button("Send").click();
  await see("#toast", "Sent to bob").waitFor();
  assert.equal(pending("bob")[0].attachments[0].name, "ci.log");

  const tabs = await see("nav").boundingBox();
  const toast = await see("#toast").boundingBox();
  assert.ok(toast.y >= tabs.y + tabs.height);

  await button("Write").click();
  await server.stop();
  await see("#trouble").waitFor();
  for (const width of [390, 800, 1280, 1440]) {
    await resize(page, width, 700);
    const squeezed = await page.locator("#attach, #send, #sender").evaluateAll(idsOfSqueezed);
    assert.deepEqual(squeezed, [], `at ${width} px`);

    const banner = await see("#trouble").boundingBox();
    const panel = await see("#panel").boundingBox();
    assert.ok(banner.y + banner.height <= panel.y + 1, `at ${width} px`);
  }
});

function idsOfSqueezed(elements) {
  const squeezed = elements.filter(({ clientWidth, scrollWidth }) => clientWidth < 20 || scrollWidth > clientWidth + 1);
  return squeezed.map((element) => element.id);
}
