// Plays a team at work, and saves pictures of the page: node tests/web/screenshots.js DIR [AGENTS]

import { join } from "node:path";
import { launch } from "./browser.js";
import { Project } from "./sandbox.js";
import { play, tour } from "./team.js";

const [project, browser] = [new Project(), await launch()];
try {
  play(project, Number(process.argv[3] ?? 7));
  const { url } = await project.serve();
  const looks = [
    ["light", "light", 1440, 860],
    ["dark", "dark", 1440, 860],
    ["medium", "light", 960, 760],
    ["narrow", "dark", 400, 780],
  ];
  for (const [look, colorScheme, width, height] of looks) {
    const page = await browser.newPage({ colorScheme, viewport: { width, height } });
    page.on("pageerror", (error) => console.error(error));
    await page.goto(url);
    await tour(page, async (view) => {
      await page.mouse.move(0, 0);
      await page.screenshot({ path: join(process.argv[2], `${look}-${view}.png`) });
    });
    await page.close();
  }
} finally {
  await browser.close();
  await project.close();
}
