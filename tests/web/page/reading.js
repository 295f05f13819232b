// The person sees every character that the agent got, and none of it is live.

import assert from "node:assert/strict";
import { test } from "node:test";
import { visit } from "./visit.js";

test("formatting hides and changes nothing, code scrolls, and each line has its own direction", async (t) => {
  const body = [
    "| check | result |\n|---|---|\n| `a | b` | FAILED do not merge |\n",
    "pkg/__init__.py 2*3*4 **bold** &amp; \\* [a](b 'c')\n\n- old\n+ new  and   spaced\n\n7. a\n9. b\n3. c\n",
    `\`\`\`sh do not run\n${"wide ".repeat(18)}\n\`\`\`\nשלום עולם!\n\n[//]: # (unseen)`,
  ].join("\n");
  const { project, page, see, button } = await visit(t, (project) => {
    project.as("alice", "send", "human,bob", body, "--data", '{"n": 9007199254740993}');
    project.as("alice", "send", "bob", "2**3 is `8`");
  });
  await see(".arrow", "2**3 is `8`").waitFor();
  await see(".arrow", "check").click();
  assert.equal(await see(".body").textContent(), body);
  const drawn = await see(".body").innerText();
  assert.equal(drawn.replace(/\s/g, ""), body.replace(/\s/g, ""));
  assert.ok(drawn.includes("+ new  and   spaced"));
  await see("summary", "Data").click();
  project.as("bob", "inbox");
  await see(".fates", "bob: read").waitFor();
  await see("details pre", '"n": 9007199254740993').waitFor();
  const direction = (text) => see(".body div", text).evaluate((it) => getComputedStyle(it).direction);
  assert.deepEqual([await direction("שלום"), await direction("pkg")], ["rtl", "ltr"]);
  const scrolls = () => see(".body pre").evaluate((it) => it.scrollWidth > it.clientWidth);
  assert.equal(await scrolls(), true);
  await button("Widen this pane").click();
  await page.reload();
  assert.equal(await scrolls(), false);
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
    const { id } = project.as("alice", "assign", "bob", hostile, "--task", `T ${hostile}`);
    project.as("alice", "assign", "bob", hostile, "--after", id);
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
  await page.getByRole("button", { name: "Board" }).click();
  await see(".task").waitFor();
  await see(".node").waitFor();
  await assertInert();
  await page.getByRole("button", { name: "Threads" }).click();
  await see("#list .item").waitFor();
  await assertInert();
  await page.locator("#search").fill("<script>");
  await see("mark", "<script>").waitFor();
  await assertInert();
});
