// The installed Chromium or Firefox, headless, with a throw-away home.

import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { chromium, firefox } from "playwright-core";

export const engine = process.env.AGENT_MAIL_TEST_ENGINE ?? "chromium";

const ENGINES = {
  chromium: {
    driver: chromium,
    variable: "AGENT_MAIL_TEST_BROWSER",
    names: ["chromium", "chromium-browser", "google-chrome"],
    options: { args: ["--disable-gpu", "--disable-quic"] },
  },
  // This channel drives a stock Firefox, by WebDriver BiDi. Playwright 1.66 sends a command that Firefox ESR 153 lacks.
  firefox: {
    driver: firefox,
    variable: "AGENT_MAIL_TEST_FIREFOX",
    names: ["firefox-esr", "firefox"],
    options: { channel: "moz-firefox" },
  },
};

export function launch() {
  if (!(engine in ENGINES)) throw new Error(`AGENT_MAIL_TEST_ENGINE must be chromium or firefox, not ${engine}`);
  const { driver, variable, names, options } = ENGINES[engine];
  const candidates = process.env.PATH.split(delimiter).flatMap((dir) => names.map((name) => join(dir, name)));
  const executablePath = process.env[variable] ?? candidates.find(existsSync);
  if (!executablePath) throw new Error(`there is no ${engine} on PATH; ${variable} can name one`);
  const HOME = mkdtempSync(join(tmpdir(), "agent-mail-browser-"));
  process.on("exit", () => rmSync(HOME, { recursive: true, force: true, maxRetries: 5 }));
  return driver.launch({ executablePath, env: { PATH: process.env.PATH, HOME }, ...options });
}
