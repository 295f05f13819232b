// Plays a team at work, and saves pictures of the page: node tests/web/screenshots.js DIR

import { join } from "node:path";
import { launch } from "./browser.js";
import { Project } from "./sandbox.js";

const REVIEW = `Two things before this can merge:

1. \`refresh()\` reads the token **outside** the lock, so two tabs can both rotate it.
2. Nothing tests an expired token.

\`\`\`rust
let mut session = self.session.lock();
if session.is_stale(now) {
    *session = self.rotate(&session)?;
}
\`\`\``;

function play(project) {
  const roles = {
    lead: "planner",
    auth: "backend",
    billing: "backend",
    web: "frontend",
    reviewer: "",
    tester: "",
    docs: "",
  };
  for (const [name, role] of Object.entries(roles)) {
    project.msg("join", name, ...(role ? ["--role", role] : []));
    project.hook(name, "SessionStart");
  }
  const deliver = (...names) => names.forEach((name) => project.hook(name, "UserPromptSubmit", { prompt: "go on" }));
  const send = (from, to, body, ...flags) => project.as(from, "send", to, body, ...flags).id;
  const ask = (from, to, body, ...flags) => send(from, to, body, "--type", "request", ...flags);
  const reply = (from, id, body, ...flags) => project.as(from, "reply", id, body, ...flags).id;

  send("pat", "lead", "Ship saved carts today, and keep the old API working");
  send("lead", "auth,billing,web", "The plan is in docs/carts.md: take your sections");
  deliver("lead", "auth", "billing", "web");
  reply("auth", ask("web", "auth", "Which header carries the session?"), "`Authorization: Bearer`, as before");
  send("billing", "tester,web", "Totals are in cents now: rebase first", "--priority", "high");
  const review = ask(
    "auth",
    "reviewer",
    "Rotation is on `carts-auth`. I am least sure of the locking.",
    "--subject",
    "Please review src/auth/session.rs",
  );
  const broken = ask("tester", "billing", "checkout_spec fails on an empty cart");
  deliver("auth", "billing", "web", "reviewer", "tester");
  const findings = reply("reviewer", review, REVIEW);
  reply("billing", broken, "Fixed in 4e1c9a2");
  reply("auth", findings, "Both fixed, with a test for the race");
  send("lead", "docs", "Hold off until the API settles");
  project.as("lead", "signal", "docs", "pause", "the routes are changing");
  ask("billing", "human", "May I drop the legacy_totals column?");
  deliver("auth", "reviewer", "tester");
  ask("web", "tester", "Can you run the browser suite on carts-ui?");

  const work = [
    ["auth", "Rotating tokens under the lock", "0.85", "src/auth/**"],
    ["billing", "Migrating totals to cents", "0.6", "migrations/**"],
    ["web", "Cart drawer and its empty state", "0.35", "web/cart/**"],
  ];
  for (const [name, text, progress, files] of work) {
    project.as(name, "status", text, "--progress", progress);
    project.as(name, "reserve", files);
  }
  project.as("tester", "status", "Installing browsers");
  project.hook("tester", "Notification", { notification_type: "permission_prompt" });
  project.hook("lead", "Stop");
}

const [project, browser] = [new Project(), await launch()];
try {
  play(project);
  const { url } = await project.serve();
  const looks = [
    ["light", "light", 1440, 860],
    ["dark", "dark", 1440, 860],
    ["medium", "light", 960, 760],
    ["narrow", "dark", 390, 780],
  ];
  for (const [look, colorScheme, width, height] of looks) {
    const page = await browser.newPage({ colorScheme, viewport: { width, height } });
    page.on("pageerror", (error) => console.error(error));
    const shoot = async (view, selector) => {
      await page.locator(selector).first().waitFor();
      await page.mouse.move(0, 0);
      await page.screenshot({ path: join(process.argv[2], `${look}-${view}.png`) });
    };
    await page.goto(url);
    await shoot("timeline", ".arrow");
    await page.locator(".arrow", { hasText: "Please review" }).click();
    await shoot("thread", ".letter");
    await page.keyboard.press("Escape");
    await page.keyboard.press("2");
    await shoot("threads", "#list .item");
    await page.keyboard.press("3");
    await shoot("waiting", "#list h3");
    await page.locator("#search").fill("token");
    await shoot("search", "mark");
    await page.locator("#search").blur();
    await page.keyboard.press("a");
    await shoot("agents", ".agent");
  }
} finally {
  await browser.close();
  await project.close();
}
