// A team at work, and a walk through every view of it.

const REVIEW = `Two things before this can merge:

1. \`refresh()\` reads the token **outside** the lock, so two tabs can both rotate it.
2. Nothing tests an expired token.

\`\`\`rust
let mut session = self.session.lock();
if session.is_stale(now) {
    *session = self.rotate(&session)?;
}
\`\`\`

| Test | Result |
|---|---|
| two tabs | **fails** |`;

/** Seven agents, and as many workers beside them as make up `size`. */
export function play(project, size = 7) {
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
  const assign = (to, label, body, ...flags) => project.as("lead", "assign", to, body, "--task", label, ...flags).id;

  const workers = Array.from({ length: size - 7 }, (_, n) => `worker-${n + 1}`);
  workers.forEach((name) => project.hook(name, "SessionStart"));
  workers.forEach((name, n) => send(name, workers[(n * 5 + 3) % workers.length], `Shard ${n} is migrated`));
  send("pat", "lead", "Ship saved carts today, and keep the old API working");
  send("lead", "auth,billing,web", "The plan is in docs/carts.md: take your sections");
  const schema = assign("billing", "schema", "Add the carts table");
  assign("auth", "sessions", "Tie a cart to its session", "--after", "schema", "--due", "2h");
  assign("web", "drawer", "Build the cart drawer", "--after", "schema");
  assign("tester,reviewer", "e2e", "Test saved carts end to end", "--one", "--after", "sessions,drawer");
  assign("docs", "guide", "Describe saved carts", "--after", "schema,e2e");
  const load = assign("tester", "load", "Run the load test");
  reply("billing", schema, "In migration 0042");
  reply("tester", load, "Staging has no disk left", "--failed");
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

/** Shows each view in turn, and calls `look` with its name. */
export async function tour(page, look) {
  const see = (selector, hasText) => page.locator(selector, { hasText }).first();
  const stop = async (view, selector) => {
    await see(selector).waitFor();
    await look(view);
  };
  const leave = async () => {
    await page.evaluate(() => document.activeElement.blur());
    await page.keyboard.press("Escape");
  };
  await see("nav button", "Board").click();
  await stop("board", ".node");
  await see(".task button", "Hand over").click();
  await stop("handover", "#handover");
  await see("#handover button", "Back").click();
  await see(".task button", "Retry").click();
  await stop("retry", "#steer");
  await see("#steer button", "Back").click();
  await see("#assign").click();
  await stop("assign", "#ordering");
  await leave();
  await see("nav button", "Timeline").click();
  await stop("timeline", ".arrow");
  await see(".arrow", "Please review").click();
  await stop("thread", ".letter");
  await leave();
  await see("nav button", "Threads").click();
  await stop("threads", "#list[data-view=threads] .item");
  await see("nav button", "Waiting").click();
  await stop("waiting", "#list[data-view=waiting] h3");
  await see("#search").fill("token");
  await stop("search", "mark");
  await leave();
  await page.keyboard.press("a");
  await stop("agents", ".agent");
  await page.keyboard.press("?");
  await stop("help", "#help");
  await see("#help button").click();
}
