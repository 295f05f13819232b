// Mail for the tests of reading, and ways to ask what is on the screen.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { writeHistory } from "../history.js";
import { until } from "../sandbox.js";

const START = Date.parse("2025-03-01T00:00:00Z");

/** Writes one thread, with a message each minute. `mailOf(n)` may change message `n`. Returns the ids. */
export function writeThread(project, length, mailOf = () => ({})) {
  return writeHistory(project, (add) => {
    const ids = [];
    for (let n = 0; n < length; n++) {
      const { from = "alice", ...mail } = mailOf(n);
      const usual = { kind: "sent", type: "notification", priority: "normal", to: ["bob"], body: `number ${n}.` };
      ids.push(add(from, START + n * 60_000, { ...usual, thread: ids[0], reply_to: ids.at(-1), ...mail }));
    }
    return ids;
  });
}

/** Writes the files into the project, and returns the flags that attach them. */
export function attachFlags(project, files) {
  const flags = [];
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(project.dir, name), content);
    flags.push("--attach", name);
  }
  return flags;
}

/** Goes to a place within the page, as a link would. */
export function goTo(page, place) {
  return page.evaluate((hash) => {
    location.hash = hash;
  }, new URLSearchParams(place).toString());
}

/** Whether all of an element is within every box that scrolls it. */
export function isInView(locator) {
  return locator.evaluate((element) => {
    const box = element.getBoundingClientRect();
    for (let parent = element.parentElement; parent; parent = parent.parentElement) {
      if (getComputedStyle(parent).overflowY !== "auto") continue;

      const frame = parent.getBoundingClientRect();
      if (box.top < frame.top || box.bottom > frame.bottom) return false;
      if (box.left < frame.left || box.right > frame.right) return false;
    }
    return box.height > 0;
  });
}

export function comesIntoView(locator) {
  return until(`${locator} is in view`, () => isInView(locator));
}

/** An element's box. Playwright gives none for an element that is built anew while it measures. */
export function boxOf(locator) {
  return until(`${locator} has a box`, () => locator.boundingBox());
}

/** How far down the window an element is. */
export function topOf(locator) {
  return locator.evaluate((element) => element.getBoundingClientRect().top);
}

/** Waits until the browser has drawn what has changed, and the page has heard of it. */
export function nextFrame(page) {
  return page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
}

/** Gives the window another width, and waits until the page has taken that in. */
export async function resize(page, width, height = 800) {
  await page.setViewportSize({ width, height });
  await until(`the window is ${width} wide`, async () => (await page.evaluate(() => innerWidth)) === width);
  await nextFrame(page);
}

/** Scrolls an element to the top of its pane, or to where `block` says. */
export async function scrollTo(locator, block = "start") {
  await locator.evaluate((element, block) => element.scrollIntoView({ block }), block);
  await nextFrame(locator.page());
}
