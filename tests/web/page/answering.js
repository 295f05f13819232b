// Answering an agent's question: as done, as failed, or with a reply that leaves it open.

import assert from "node:assert/strict";
import { test } from "node:test";
import { visit } from "./visit.js";

const ask = (project, to, text) => project.as("alice", "send", to, text, "--type", "request").id;
const stateOf = (project, id) => project.msg("board", id)[0].state;

/** Sends what is given from the box, and waits for the words that confirm it. */
async function reply({ page, see, button }, text, confirmation) {
  await page.locator("#body").fill(text);
  await button("Send").click();
  await see("#toast.success", confirmation).waitFor();
}

test("at a thread's end the box answers its question, and can leave it open or fail it", async (t) => {
  function prepare(project) {
    const id = ask(project, "human", "May I deploy?");
    project.as("alice", "reply", id, "PS: to staging");
    return id;
  }
  const tab = await visit(t, prepare);
  const { project, prepared: id, page, see, button, typed } = tab;

  await see(".arrow", "PS: to staging").click();
  await see("#replying", "Answer alice: May I deploy?").waitFor();
  await button("Only reply").click();
  await see("#replying", "Reply to alice: PS").waitFor();
  assert.ok(await page.locator("#verdicts").isHidden());
  await button("Answer the question").click();

  await page.locator("#body").fill("Which build?");
  assert.ok(await page.getByLabel("Leave open").isChecked());
  await page.locator("#body").fill("Let me look");
  assert.ok(await page.getByLabel("Done", { exact: true }).isChecked());
  await page.getByLabel("Leave open").check();
  await reply(tab, "Let me look", "stays open");
  assert.equal(await typed(), "");

  await reply(tab, "Yes", /closed \w+ as done/);
  assert.equal(stateOf(project, id), "done");

  const second = ask(project, "human", "Can you renew the key?");
  await see(".arrow", "renew the key").click();
  await page.getByLabel("Failed", { exact: true }).check();
  await reply(tab, "I have no access", /closed \w+ as failed/);
  assert.equal(stateOf(project, second), "failed");
});

test("one answer closes a question to both of the person's addresses, and none that came while it was typed", async (t) => {
  const tab = await visit(t, (project) => ask(project, "human,pat", "May I deploy?"));
  const { project, prepared: id, page, see } = tab;

  await see(".arrow", "May I deploy?").click();
  await see("#verdicts").waitFor();
  await reply(tab, "Yes", /closed \w+ as done/);
  assert.equal(stateOf(project, id), "done");
  await see("#verdicts").waitFor({ state: "hidden" });

  await page.locator("#body").fill("Go ahead");
  const later = project.as("alice", "reply", id, "And drop the database?", "--type", "request").id;
  await see("#retarget", "Answer the question").waitFor();
  await reply(tab, "Go ahead", "was closed already");
  assert.ok(["ready", "working"].includes(stateOf(project, later)));
});
