// Logs, pictures and tracebacks can be read, and nothing crowds out a row's text.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { until } from "../sandbox.js";
import { attachFlags, comesIntoView, goTo, resize } from "./scenes.js";
import { visit } from "./visit.js";

const PICTURE = readFileSync(new URL("../../../docs/page.png", import.meta.url));

test("a log is shown whole and searched, a picture opens, and any other file says why not", async (t) => {
  const passes = "\x1b[32mok\x1b[0m a test that passes\n".repeat(4000);
  const prepare = (project) => {
    const flags = attachFlags(project, {
      "ci.log": `${passes}\x1b[1;31mFAILED\x1b[0m here\n${passes}failed again\n${passes}`,
      "shot.png": PICTURE,
      "torn.png": PICTURE.subarray(0, 20),
      "core.bin": Buffer.from([0, 1, 2]),
      "empty.txt": "",
    });
    return project.as("alice", "send", "bob", "look", ...flags).id;
  };
  const { prepared: id, page, see, button, press, proxy } = await visit(t, prepare, { proxy: "http" });

  proxy.hold(({ url }) => url.endsWith("/attachment?n=0"));
  await goTo(page, { open: id });
  await see(".attachment", /torn\.png.*damaged/).waitFor();
  await see(".attachment", /core\.bin.*neither text nor/).waitFor();
  await see(".attachment", /empty\.txt.*is empty/).waitFor();
  await until("the log's answer is held", () => proxy.held);
  proxy.release("fail");
  await see(".attachment", /ci\.log.*does not answer/).waitFor();
  await button("Try again").click();
  assert.match(await see(".attachment pre").textContent(), /^ok a test that passes\nok /);

  await button("Show all and search").click();
  assert.equal((await see(".viewer .whole").textContent()).split("\n").length, 12_003);
  await see(".viewer input").fill("failed");
  await see(".viewer [role=status]", "1 of 2").waitFor();
  await comesIntoView(see(".viewer mark", /FAILED/));
  await press("Enter");
  await comesIntoView(see(".viewer mark", /failed/));
  await see(".viewer button", "✕").click();

  await button("Show shot.png at full size").click();
  assert.equal(await see(".viewer canvas").evaluate((canvas) => canvas.clientWidth), PICTURE.readUInt32BE(16));
  await press("Escape");
  await see(".viewer").waitFor({ state: "detached" });
  assert.ok(await see(".letter").isVisible());
});

test("a traceback has a fixed-width font, and long names leave room for the text at any width", async (t) => {
  const [sender, recipient] = ["a-very-long-name-of-32-letters-x", "another-long-name-of-32-letters"];
  const traceback = 'Traceback (most recent call last):\n  File "cart.py", line 3\n    total(None)\n    ^^^^^^^^^^^';
  const prepare = (project) => {
    project.msg("join", recipient);
    const flags = ["--task", "a label that is as long as a sentence", "--type", "request", "--priority", "urgent"];
    return project.as(sender, "send", `${recipient},bob`, traceback, ...flags).id;
  };
  const { prepared: id, page, see, button } = await visit(t, prepare);
  const font = () => see(".body").evaluate((body) => getComputedStyle(body).fontFamily);
  const widthOf = (selector) => see(selector).evaluate((element) => element.getBoundingClientRect().width);

  await goTo(page, { view: "timeline", open: id });
  assert.match(await font(), /monospace/);
  await button("Fixed-width font").click();
  assert.doesNotMatch(await font(), /monospace/);

  for (const width of [1440, 1280, 800, 390]) {
    await resize(page, width);
    assert.ok((await widthOf(".arrow .gist")) > (await widthOf(".arrow .track")) / 3, `the text at ${width}`);
    assert.ok((await widthOf(".arrow .route")) > 60, `the names at ${width}`);
    const spills = await see(".letter").evaluate((letter) => letter.scrollWidth > letter.clientWidth);
    assert.equal(spills, false, `the letter at ${width}`);
  }
});
