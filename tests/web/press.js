// Does one thing on the page as a person would, for tests/real_client/page.rs.
//
// usage: node press.js URL BUTTON [TEXT TO SEND]

import { launch } from "./browser.js";

const [url, name, text] = process.argv.slice(2);
const browser = await launch();
const page = await browser.newPage({ viewport: { width: 1400, height: 800 } });
const press = (name) => page.getByRole("button", { name, exact: true }).click();
await page.goto(url);
const sent = page.waitForResponse((it) => it.request().method() === "POST" && it.url().endsWith("/api/messages"));
await press(name);
if (text) {
  await page.keyboard.type(text);
  await press("Send");
}
process.exitCode = (await sent).status() === 201 ? 0 : 1;
await browser.close();
