// Attachments, and linked projects.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import axe from "axe-core";
import { Project, until } from "../sandbox.js";
import { visit } from "./visit.js";

const PICTURE = readFileSync(new URL("../../../docs/page.png", import.meta.url));

/** Writes the files, and returns their paths. */
function files(project, all) {
  mkdirSync(join(project.dir, "in"), { recursive: true });
  return Object.entries(all).map(([name, content]) => {
    writeFileSync(join(project.dir, "in", name), content);
    return join(project.dir, "in", name);
  });
}

test("a picture, a diff and a log show in their thread, and nothing in a file runs", async (t) => {
  const send = (project) => {
    const paths = files(project, {
      "shot.png": PICTURE,
      "fix.diff": "@@ -1 +1 @@\r\n-old\r\n+new\r\n",
      "ci.log": `${"ok\n".repeat(100_000)}FAILED at last\n`,
      "evil.png":
        '<svg xmlns="http://www.w3.org/2000/svg" onload="document.title=1"><script>window.ran=1</script></svg>',
      "core.bin": Buffer.from([0, 1, 2]),
    });
    project.as("alice", "send", "human", "look", ...paths.flatMap((path) => ["--attach", path]));
  };
  const { page, see } = await visit(t, send, { view: "Threads" });
  await see("#list .item", "look").click();

  await see(".attachment canvas").waitFor();
  assert.equal(await see(".attachment canvas").getAttribute("width"), String(PICTURE.readUInt32BE(16)));
  assert.deepEqual([await see(".removed").textContent(), await see(".added").textContent()], ["-old\n", "+new\n"]);
  assert.match(await see(".attachment pre", "FAILED").textContent(), /more characters[^]*FAILED at last/);
  await see(".attachment pre", "<script>window.ran=1</script>").waitFor();
  assert.deepEqual(
    await page.evaluate(() => [window.ran ?? 0, document.querySelectorAll(".attachment svg").length]),
    [0, 0],
  );
  await page.evaluate(axe.source);
  assert.deepEqual(
    await page.evaluate(async () => (await window.axe.run({ preload: false })).violations.map((it) => it.id)),
    [],
  );

  await page.evaluate(() => {
    URL.createObjectURL = (blob) => ((window.blob = blob), "#");
    HTMLAnchorElement.prototype.click = function () {
      window.saved = this.download;
    };
  });
  await page.getByRole("button", { name: "Download core.bin" }).click();
  await until("it is handed to the browser", () => page.evaluate(() => window.saved === "core.bin"));
  assert.deepEqual(await page.evaluate(() => [window.blob.type, window.blob.size]), ["application/octet-stream", 3]);
});

test("a file stays with the draft that it was chosen for, through a slow upload and a reload", async (t) => {
  const { project, page, see, button, pending, proxy } = await visit(t, undefined, { proxy: "http" });
  await button("Write to alice").click();
  proxy.hold(({ url }) => url.startsWith("/api/uploads"));
  await page.locator("#picker").setInputFiles(files(project, { "shot.png": PICTURE, "wrong.txt": "x" }));
  await see("#attached", "Uploading").waitFor();
  await button("Write to bob").click();
  await page.keyboard.type("for bob");
  proxy.release();
  await button("Send").click();
  await see("#toast", "Sent to bob").waitFor();

  await button("Write to alice").click();
  await see("#attached", "wrong.txt").waitFor();
  await page.reload();
  await button("Remove wrong.txt (1 B)").click();
  await button("Send").click();
  await see("#toast", "Sent to alice").waitFor();

  assert.deepEqual(pending("bob")[0].attachments, []);
  assert.deepEqual(
    pending("alice")[0].attachments.map((it) => readFileSync(it.path).equals(PICTURE)),
    [true],
  );
});

test("the roster shows a linked project, whose agents can be written to and are no part of all", async (t) => {
  const api = new Project("backend");
  t.after(() => api.close());
  const link = (project) => {
    api.hook("backend", "SessionStart");
    project.hook("alice", "SessionStart");
    project.msg("link", "api", api.dir);
  };
  const { page, see, button } = await visit(t, link);
  await see("#agents", "Project api").waitFor();
  await see("#pause-all").click();
  await see("#toast", "to pause").waitFor();
  await button("resume alice").and(page.locator("[aria-disabled=false]")).waitFor();
  await button("Write to backend@api").click();
  await page.keyboard.type("hello");
  await button("Send").click();
  await see("#toast", "Sent to backend@api").waitFor();
  assert.deepEqual(
    api.as("backend", "inbox", "--peek").map((it) => it.body),
    ["hello"],
  );
});
