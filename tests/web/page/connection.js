// The page behind a proxy.

import assert from "node:assert/strict";
import { test } from "node:test";
import { visit } from "./visit.js";

test("through a port forwarded over HTTPS the page is live and sends, and it says so when the line is cut", async (t) => {
  const options = { proxy: "https", ignoreHTTPSErrors: true };
  const { project, proxy, page, see, button, bodies } = await visit(t, undefined, options);
  await button("Write to bob").click();
  await page.keyboard.type("from afar");
  await button("Send").click();
  await see(".arrow", "from afar").waitFor();
  assert.deepEqual(bodies("bob"), ["from afar"]);
  proxy.cut(true);
  project.as("alice", "send", "bob", "while cut off");
  await see("#connection.offline").waitFor();
  proxy.cut(false);
  await see("#connection.live").waitFor();
  await see(".arrow", "while cut off").waitFor();
});
