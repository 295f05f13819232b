// What all tests of the page start from.

import assert from "node:assert/strict";
import { after } from "node:test";
import { launch } from "../browser.js";
import { Proxy } from "../proxy.js";
import { PATIENCE, Project, until } from "../sandbox.js";

const browser = await launch();
after(() => browser.close());

/**
 * A project with alice and bob, its server, and the page once it is live. The test fails on any error in the page.
 * `proxy` is the scheme of a proxy to go through. Other options are the browser's.
 */
export async function visit(
  t,
  prepare = () => {},
  { view = "Timeline", proxy: scheme, movableClock, ...options } = {},
) {
  const project = new Project("alice", "bob");
  if (movableClock) project.useMovableClock();
  const context = await browser.newContext({ viewport: { width: 1400, height: 800 }, ...options });
  const faults = [];
  let proxy;
  t.after(async () => {
    await context.close();
    proxy?.close();
    await project.close();
    assert.deepEqual(faults, []);
  });
  const server = await project.serve();
  if (scheme) proxy = await Proxy.before(server, scheme);
  const { url } = proxy ?? server;
  context.setDefaultTimeout(PATIENCE);
  const prepared = await prepare(project, server, context);
  const openTab = async (url) => {
    const page = await context.newPage();
    // Firefox counts a socket that cannot connect as an error, and some tests stop the server.
    page.on("pageerror", ({ message }) => /wss?:\/\//.test(message) || faults.push(message));
    page.on("console", (it) => /Content Security|Trusted/.test(it.text()) && faults.push(it.text()));
    page.on("request", (it) => new URL(it.url()).host === new URL(url).host || faults.push(it.url()));
    await page.goto(url);
    await page.locator("#connection.live").waitFor({ state: "attached" });
    await page.locator(".agent").first().waitFor({ state: "attached" });
    return handles(page);
  };
  const tab = await openTab(url);
  await tab.show(view);
  const pending = (name) => project.as(name, "inbox", "--peek");
  const bodies = (name) => pending(name).map((it) => it.body);
  return { project, server, proxy, prepared, pending, bodies, openTab, ...tab };
}

function handles(page) {
  const see = (selector, hasText) => page.locator(selector, { hasText }).first();
  return {
    page,
    see,
    button: (name) => page.getByRole("button", { name, exact: true }).first(),
    show: (view) => see("nav button", view).click(),
    press: async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    },
    typed: () => page.locator("#body").inputValue(),
    focused: () => page.evaluate(() => document.activeElement.textContent),
    // Playwright's own waits for a load in Firefox, which a move within the page never brings.
    back: () =>
      page.evaluate(() => new Promise((done) => (addEventListener("popstate", () => done()), history.back()))),
    /** Waits until a row is at that height on the screen. */
    standsAt: (row, y) => until(`the row is back at ${y}`, async () => Math.abs((await row.boundingBox())?.y - y) < 2),
  };
}
