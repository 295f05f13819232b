// The board after a night, on a phone, and the words for how each agent is.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { boxOf } from "./scenes.js";
import { visit } from "./visit.js";

const DAY = 24 * 60;

test("at 400 px the board opens with totals, what needs the person, and the failure behind stuck work", async (t) => {
  function prepare(project) {
    const assign = (label, ...flags) => project.as("lead", "assign", "alice", `Do ${label}`, "--task", label, ...flags);
    // A lead that can hear keeps its stuck tasks from becoming the person's.
    project.hook("lead", "SessionStart");
    assign("T1");
    assign("T2", "--after", "T1");
    assign("T3", "--after", "T2");
    assign("T4", "--after", "T3");
    project.as("alice", "reply", "T1", "Built");
    project.as("alice", "reply", "T2", "Built");
    project.as("alice", "reply", "T3", "Staging has no disk left", "--failed");
    project.advanceClock(2 * DAY);
    project.hook("bob", "SessionStart");
    project.hook("bob", "Notification", { notification_type: "permission_prompt" });
  }
  const options = { view: "Board", movableClock: true, viewport: { width: 400, height: 800 } };
  const { page, see } = await visit(t, prepare, options);

  await see("#totals", /for you1 failed1 stuck/).waitFor();
  await see("#list", /Needs you.*bob is waiting for a permission.*Failed.*no disk left.*Stuck.*Do T4/).waitFor();
  const reason = await boxOf(see(".task.failed .detail"));
  assert.ok(reason.y + reason.height < 800);
  assert.deepEqual(await page.locator(".node span").allTextContents(), [
    "failed: Staging has no disk left",
    "held up by T3",
  ]);
  assert.equal(await page.locator(".task.done").count(), 0);

  await page.locator("#lookback").selectOption("3d");
  await see("#totals", "2 done").waitFor();
  await page.reload();
  await see(".task.done", "Do T1").waitFor();
  await page.waitForFunction(() => document.querySelector(".node.failed").getBoundingClientRect().right < innerWidth);
});

test("a hung agent is silent, as in msg who, and the board says that it needs the person", async (t) => {
  function prepare(project) {
    project.as("alice", "assign", "bob", "Build it");
    project.hook("bob", "SessionStart");
    project.hook("bob", "UserPromptSubmit", { prompt: "go on" });
  }
  const { project, page, see } = await visit(t, prepare, { view: "Board", movableClock: true });
  await see(".agent[data-name=bob] .state.good", "working").waitFor();

  project.advanceClock(40.5);
  await see(".agent[data-name=bob] .qualifiers", /silent for 4\dm/).waitFor();
  assert.equal(await page.locator(".agent[data-name=bob] .state.good").count(), 0);
  await see("#list", /Needs you.*bob owes work, and has gone silent/).waitFor();
});

test("after a bad night a question comes first, halted agents share a row, and every denial can be read", async (t) => {
  function prepare(project) {
    project.as("lead", "assign", "alice", "Build it", "--task", "T1");
    project.as("lead", "assign", "human", "Which port?");
    for (const name of ["alice", "bob"]) {
      project.hook(name, "SessionStart");
      project.hook(name, "Notification", { notification_type: "permission_prompt" });
    }
    project.msg("join", "lead");
    project.as("lead", "leave");

    const folder = join(project.dir, ".git/agent-mail/local/denials");
    mkdirSync(folder, { recursive: true });
    for (let n = 1; n <= 25; n++) {
      const times = Array(n).fill(new Date(Date.now() - n * 1000));
      const denial = { name: "bob", call: `make step-${n}`, times };
      writeFileSync(join(folder, `denial-${n}`), JSON.stringify(denial));
    }
  }
  const { page, see, button } = await visit(t, prepare, { view: "Board", viewport: { width: 400, height: 800 } });

  await see("#list .halted", /(alice, bob|bob, alice) are waiting for a permission/).waitFor();
  await see(".task.yours", "Build it").waitFor();
  assert.match(await see(".task.yours").textContent(), /Which port/);

  await button("Show 20 more").click();
  await see("#denials li", /bob25 times.*make step-25/).waitFor();
  assert.equal(await page.locator("#denials li").count(), 25);
});

test("an API error that will be tried again does not need the person, and tokens are told apart", async (t) => {
  function prepare(project) {
    const transcript_path = join(project.env.HOME, "bob.jsonl");
    project.hook("bob", "SessionStart", { transcript_path });
    const { id } = project.as("alice", "assign", "bob", "Build it");
    project.hook("bob", "UserPromptSubmit", { transcript_path, prompt: "go on" });

    const usage = { input_tokens: 100, output_tokens: 50, cache_read_input_tokens: 2000 };
    const record = { type: "assistant", timestamp: new Date(), message: { id: "a", usage } };
    writeFileSync(transcript_path, `${JSON.stringify(record)}\n`);
    project.as("bob", "reply", id, "Built");

    project.hook("bob", "StopFailure", { transcript_path, error: "server_error" });
    project.advanceClock(1);
  }
  const { page, see } = await visit(t, prepare, { view: "Board", movableClock: true });

  await see(".agent[data-name=bob] .state", "failed").waitFor();
  await see("#team", "2.2K (100 input, 50 output, 2K cache reads)").waitFor();
  assert.equal(await page.locator(".halted").count(), 0);
});
