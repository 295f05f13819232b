// Times the API and the page on a long history: node tests/web/scale.js [MESSAGES [PICTURE]]

import { launch } from "./browser.js";
import { writeHistory } from "./history.js";
import { Project } from "./sandbox.js";

const NAMES = ["auth", "billing", "docs", "infra", "lead", "reviewer", "tester", "web"];
const WORDS = "the cart schema test fails rebase first token review merged index route column build done".split(" ");
const COUNT = Number(process.argv[2] ?? 100_000);
const ROUNDS = 11;

/** Nearly half are replies, a tenth are in one thread, and a tenth are never read or answered. */
function converse(add) {
  const start = Date.now() - COUNT * 100 - 60_000;
  let question, longThread;
  for (let n = 0; n < COUNT; n++) {
    const body = Array.from({ length: 8 + (n % 30) }, (_, at) => WORDS[(n * 7 + at * at) % WORDS.length]).join(" ");
    const letter = { kind: "sent", priority: "normal", body: n % 100 ? body : `${body} timeout` };
    const [from, to] = question ? [question.to, question.from] : [NAMES[n % 7], NAMES[((n % 7) + 1 + (n % 5)) % 8]];
    const thread = question?.thread ?? (n % 20 < 2 ? longThread : undefined);
    const place = question && { reply_to: question.id, answers: [{ id: question.id, name: from }] };
    const id = add(from, start + n * 100, {
      ...letter,
      to: [to],
      type: question ? "response" : "request",
      thread,
      ...place,
    });
    const isIgnored = !question && n % 20 >= 18;
    if (!isIgnored) add(to, start + n * 100 + 1, { kind: "read", ids: [id] });
    longThread ??= id;
    question = question || isIgnored ? undefined : { id, from, to, thread: thread ?? id };
  }
  return { longThread, middle: new Date(start + COUNT * 50).toISOString() };
}

async function time(what, work) {
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    const start = performance.now();
    await work();
    times.push(performance.now() - start);
  }
  const median = times.sort((a, b) => a - b)[ROUNDS >> 1];
  console.log(`${median.toFixed(0).padStart(6)} ms  ${what}`);
}

const [project, browser] = [new Project(...NAMES), await launch()];
try {
  const { longThread, middle } = writeHistory(project, converse);
  const found = project.msg("search", "timeout", "--limit", "0").length;
  if (found !== Math.ceil(COUNT / 100)) throw new Error(`the store took only part of the history: ${found}`);
  const server = await project.serve();
  const filters = ["", "with=web", "to=web", "state=open", "state=open&with=web", "state=pending&to=pat"];
  filters.push(
    "q=timeout",
    "q=the&with=web",
    "type=command",
    "task=none",
    "from=web&to=web",
    `until=${middle}`,
    "since=1s",
    `around=${middle}`,
  );
  for (const path of [
    "agents",
    "board",
    "threads",
    `threads/${longThread}`,
    ...filters.map((it) => `messages?${it}`),
  ]) {
    await time(`GET /api/${path}`, async () => {
      const response = await fetch(`${server.api}/${path}`, { headers: { authorization: `Bearer ${server.token}` } });
      if (!(await response.json()).items) throw new Error(`${path} failed`);
    });
  }
  const page = await browser.newPage({ viewport: { width: 1440, height: 860 } });
  const appears = (text) =>
    page.waitForFunction((it) => document.querySelector("#arrows")?.textContent.includes(it), text);
  // The page opens where it was last.
  await page.goto(server.url);
  await page.keyboard.press("2");
  await time("page: load, until the timeline is drawn", async () => {
    await page.goto("about:blank");
    await page.goto(server.url);
    await appears("→");
  });
  let sent = 0;
  await time("page: send, until its arrow is drawn", async () => {
    await appears((await server.send("lead", { to: "web", body: `news ${sent++}.` })).body);
  });
  if (process.argv[3]) await page.screenshot({ path: process.argv[3] });
} finally {
  await browser.close();
  await project.close();
}
