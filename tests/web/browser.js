// The installed Chromium, headless.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

export function launch() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const candidates = process.env.PATH.split(delimiter).flatMap((dir) => names.map((name) => join(dir, name)));
  const executablePath = process.env.AGENT_MAIL_TEST_BROWSER ?? candidates.find(existsSync);
  if (!executablePath) throw new Error("there is no Chromium on PATH; AGENT_MAIL_TEST_BROWSER can name one");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
