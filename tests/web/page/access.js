// Every view, with 25 agents: it passes axe-core's checks, and nothing sticks out of the window.

import assert from "node:assert/strict";
import { test } from "node:test";
import axe from "axe-core";
import { play, tour } from "../team.js";
import { resize } from "./scenes.js";
import { visit } from "./visit.js";

test("every view is accessible and fits, in light, in dark and at 400 px", async (t) => {
  const { page } = await visit(t, (project) => play(project, 25));
  await page.evaluate(axe.source);
  const faults = [];
  for (const [theme, width] of [
    ["light", 1400],
    ["dark", 400],
  ]) {
    await resize(page, width);
    await page.evaluate((theme) => (document.documentElement.dataset.theme = theme), theme);
    await tour(page, async (view) => {
      const found = await page.evaluate(async () => {
        const { violations } = await window.axe.run({ resultTypes: ["violations"], preload: false });
        const parts = [...document.querySelectorAll("button:not(.node), input, select, textarea, .letter, time")];
        const outside = parts.filter((it) => it.getBoundingClientRect().right > innerWidth + 1);
        return [
          ...violations.map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
          ...outside.map((it) => `sticks out: ${it.outerHTML}`),
        ];
      });
      faults.push(...found.map((fault) => `${theme} ${view}: ${fault}`));
    });
  }
  assert.deepEqual(faults, []);
});
