// Running a team from the board, and seeing what its work came to.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import axe from "axe-core";
import { visit } from "./visit.js";

const CHECK = "test ! -e broken";

/** A client whose agent takes one turn, and then stays until the sandbox has gone. */
const IDLE_CLIENT = `#!/bin/sh
test "$1" = --version && exit
export CLAUDECODE=1 CLAUDE_PID=$$ CLAUDE_CODE_SESSION_ID=run-$$ CLAUDE_CODE_SESSION_ATTENDED=0
for event in SessionStart UserPromptSubmit Stop; do
  printf '{"session_id":"run-%s","cwd":"%s","hook_event_name":"%s","prompt":"go"}' $$ "$(pwd -P)" $event | hook-prompt
done
while test -d "$HOME"; do sleep 0.3; done
`;

const shell = (project, cwd, script) => execFileSync("sh", ["-ec", script], { cwd, env: project.env, stdio: "pipe" });

function setUpCheck(project) {
  shell(project, project.dir, "echo old >cart.test.js; git add -A; git commit -qm First");
  project.msg("config", "task.check", CHECK);
}

async function violations(page) {
  await page.evaluate(axe.source);
  return page.evaluate(async () => (await window.axe.run({ preload: false })).violations.map(({ id }) => id));
}

test("a card shows a red check, then what landed, and its diff is one click away", async (t) => {
  const { project, page, see, button } = await visit(t, setUpCheck, { view: "Board" });
  const worktree = join(project.env.HOME, "bob");
  shell(project, project.dir, `git worktree add -q ${worktree}`);
  project.as("alice", "assign", "bob", "Mend the cart", "--task", "T1");

  const submit = "git add -A; git commit -qm Work; msg --as bob reply T1 Mended";
  shell(project, worktree, `echo new >cart.test.js; touch broken; ${submit}`);
  await see(".task", `check failed${CHECK}`).waitFor();
  assert.equal(await button("Diff").count(), 0);

  shell(project, worktree, `rm broken; ${submit}`);
  await see(".task.done", /check passed.*1 file, \+1 -1.*changed or deleted tests: cart.test.js/).waitFor();
  await see("#team", /1 file, \+1 -1 on landed; to merge it: git merge/).waitFor();
  assert.deepEqual(await violations(page), []);

  await button("Diff").click();
  await see("dialog .removed", "-old").waitFor();
  await see("dialog .added", "+new").waitFor();
});

test("the person starts a team with a goal, and stops it", async (t) => {
  function prepare(project) {
    setUpCheck(project);
    mkdirSync(join(project.env.HOME, "bin"));
    writeFileSync(join(project.env.HOME, "bin/claude"), IDLE_CLIENT, { mode: 0o755 });
  }
  const { project, page, see, button } = await visit(t, prepare, { view: "Board" });

  await button("Start a team").click();
  await see("#start-team", CHECK).waitFor();
  assert.deepEqual(await violations(page), []);
  await page.getByLabel("Goal").fill("Add a login page");
  await page.getByLabel("Workers").fill("1");
  await page.getByLabel("Until").fill("soon");
  await button("Start the team").click();
  await see("#start-team .failure", "soon").waitFor();

  await page.getByLabel("Until").fill("8h");
  await button("Start the team").click();
  await see("#start-team").waitFor({ state: "detached" });
  await see("#team", /Add a login page.*lead, w1, until/).waitFor();
  await see(".task", /pat → lead.*Add a login page/).waitFor();

  await button("Stop the team").click();
  await see("#stop-team .primary").click();
  await see("#team", "it was stopped").waitFor();
  assert.equal(project.msg("board", "--totals").team.ending, "stopped");
  await button("Start a team").waitFor();
});
