// A long or old history, written at once, since sending each message is far slower.

import { execFileSync } from "node:child_process";
import { createHash, createPrivateKey, createPublicKey, sign } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";

/** Calls `write` with a function that signs one event with the store's key. Commits them all, and returns its result. */
export function writeHistory(project, write) {
  const store = join(project.dir, ".git/agent-mail");
  const seed = Buffer.from(readFileSync(join(store, "local/key"), "utf8"), "base64");
  const pkcs8 = Buffer.concat([Buffer.from("302e020100300506032b657004220420", "hex"), seed]);
  const key = createPrivateKey({ key: pkcs8, format: "der", type: "pkcs8" });
  const base64 = (bytes) => bytes.toString("base64").replaceAll("=", "");
  const machine = base64(createPublicKey(key).export({ format: "der", type: "spki" }).subarray(-32));
  const files = [];
  const add = (actor, at, what) => {
    const time = new Date(at).toISOString();
    const head = {
      format: 1,
      requires: [],
      time,
      clock: at * 1000,
      actor,
      by: "agent",
      machine,
      label: "a",
      nonce: "0",
    };
    const members = Object.entries({ ...what, ...head })
      .filter(([, it]) => it !== undefined)
      .map(([name, it]) => `  "${name}": ${JSON.stringify(it)},\n`);
    const signed = `{\n${members.join("")}`;
    const text = `${signed}  "sig": "${base64(sign(null, Buffer.from(signed), key))}"\n}\n`;
    const hash = createHash("sha256").update(text).digest("hex").slice(0, 40);
    const id = BigInt(`0x${hash}`).toString(32).padStart(32, "0");
    const folder = time.replace(/^(.{7})-(..)T(..):(..):(..).*/, "$1/$2/$3/$4/$5");
    files.push(`M 100644 inline events/${folder}/${id}.json\ndata ${Buffer.byteLength(text)}\n${text}`);
    return id;
  };
  const result = write(add);
  const branch = "refs/heads/agent-mail";
  const input = `commit ${branch}\ncommitter a <a> 0 +0000\ndata 7\nhistory\nfrom ${branch}^0\n${files.join("")}`;
  execFileSync("git", ["-C", join(store, "repo"), "fast-import", "--quiet"], { input, env: project.env });
  project.msg("search", "anything");
  return result;
}
