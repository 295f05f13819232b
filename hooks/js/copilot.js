import { Link, WAKE } from "./bridge.js";
import { joinSession } from "@github/copilot-sdk/extension";

// The hooks in .github/hooks deliver the mail. This adds what they cannot do: the wake, and word of Esc.

const session = await joinSession({});
const facts = { session_id: session.sessionId, cwd: process.cwd(), client_pid: process.ppid };
const link = new Link("copilot", facts);
const listen = () => link.listen(() => session.send({ prompt: WAKE }));

await link.call("Open");
listen();
session.on("session.idle", ({ data }) => {
  if (data.aborted) link.call("Interrupt");
  listen();
});
