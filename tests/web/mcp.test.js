// `msg mcp`, through the official TypeScript client.

import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { bin, Project, until } from "./sandbox.js";

async function connect(t, project, name, options) {
  const client = new Client({ name: "test", version: "1" }, options);
  const args = ["mcp", "--as", name, "-C", project.dir];
  await client.connect(new StdioClientTransport({ command: join(bin, "msg"), args, env: project.env }));
  t.after(() => client.close());
  const call = async (name, given = {}, options) =>
    (await client.callTool({ name, arguments: given }, options)).content[0].text;
  return { client, call };
}

function open(t) {
  const project = new Project("alice", "bob");
  t.after(() => project.close());
  return project;
}

for (const [handshake, options] of [
  ["initialize", {}],
  ["discover", { versionNegotiation: { mode: { pin: "2026-07-28" } } }],
]) {
  test(`a client that begins with ${handshake} asks a session with hooks, and gets the answer`, async (t) => {
    const project = open(t);
    project.hook("bob", "SessionStart");
    const { client, call } = await connect(t, project, "alice", options);
    const { tools } = await client.listTools();
    assert.ok(tools.length > 0 && tools.length <= 10 && JSON.stringify(tools).length < 3600);
    assert.match(client.getInstructions(), /is "alice"/);

    const answer = call("send", { to: "bob", body: "Which port?", wait: 50 });
    const shown = await until("bob is asked", () => project.hook("bob", "UserPromptSubmit", { prompt: "go on" }));
    const [, id] = /id="(\w+)" from="alice" by="agent"/.exec(JSON.parse(shown).hookSpecificOutput.additionalContext);
    project.as("bob", "reply", id, "7420");
    assert.match(await answer, /from="bob".*>\n7420\n<\/agent-mail>\n.*once more.*\nunread: 1$/);
    assert.match(await call("inbox"), />\n7420\n<\/agent-mail>\nunread: 0$/);
  });
}

test("mail that comes after a call has timed out is in the next result", async (t) => {
  const project = open(t);
  const { client, call } = await connect(t, project, "bob");
  await assert.rejects(call("inbox", { wait: 600 }, { timeout: 1 }), /timed out/);
  await client.ping();
  project.as("alice", "send", "bob", "late");
  assert.match(await call("who"), /unread: 1$/);
  assert.match(await call("inbox"), />\nlate\n<\/agent-mail>\nunread: 0$/);
});

test("a mistake is a result that the model can read and act on", async (t) => {
  const { client } = await connect(t, open(t), "alice");
  const result = await client.callTool({ name: "send", arguments: { to: "bobb", body: "hi" } });
  assert.equal(result.isError, true);
  assert.match(result.content[0].text, /did you mean "bob"\?.*\nunread: 0$/);
});
