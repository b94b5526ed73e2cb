// Drives the dashboard of a follower that is under the load of keepBusy, and at the end kills it.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { chromium } from "playwright-core";

const [executablePath, origin, password, serverPid] = process.argv.slice(2);
const markupKey = "<script>window.ran=1</script><img/src=x/onerror=window.ran=1>";
const oddKey = String.raw`"<b>\xff\x00"`;

async function eventually(check, complaint) {
  for (let tries = 0; !(await check()); tries++) {
    assert.ok(tries < 150, complaint);
    await setTimeout(200);
  }
}

const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
try {
  const page = await browser.newPage({ viewport: { width: 1360, height: 900 }, httpCredentials: { username: "any", password } });
  const complaints = [];
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (message) => message.type() === "error" && complaints.push(message.text()));
  page.on("request", (request) => request.url().startsWith(`${origin}/`) || complaints.push(`loads ${request.url()}`));
  const shown = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  await page.goto(origin);

  await shown("#state", /^ready$/);
  await shown("#allowed", /^[1-9]/);
  await shown("#denied", /^[1-9]/);
  await shown("#busiest li:first-child", "api:search");
  await shown("#rules tr:has(.shadowed)", /api:\* .* SHADOW.*%/);
  await shown("#rules tr", /^<b>\* BLOCK.*100%$/);
  await shown("#members li", /this node.*voter/);
  await shown("#members li", "leader");
  assert.equal(await page.locator("#members li").count(), 3);

  // Each chart has drawn in the colour of denials, which its axes do not use.
  for (const canvas of await page.locator(".chart canvas").all()) {
    const hasRed = (c) => c.getContext("2d").getImageData(0, 0, c.width, c.height).data
      .some((red, i, all) => i % 4 === 0 && red > 200 && all[i + 1] < 60 && all[i + 3] > 200);
    await eventually(() => canvas.evaluate(hasRed), "a chart stays empty");
  }
  assert.equal(await page.locator(".chart canvas").count(), 2);

  for (const key of [oddKey, markupKey]) {
    await page.locator("#most-denied button", { hasText: key }).click();
    await shown("#fields dd", key);
  }
  await shown("#fields dt", "remaining:0");
  assert.equal(await page.locator("main :is(script, img, b)").count(), 0);
  assert.equal(await page.evaluate(() => window.ran), undefined);

  for (const [key, selector, text] of [["nobody", "#key-note", "used nothing"], ["login:alice", "#fields dt", "locked_ms"]]) {
    await page.fill("#key", key);
    await page.press("#key", "Enter");
    await shown(selector, text);
  }

  for (const [width, colorScheme] of [[1360, "light"], [800, "dark"], [360, "light"]]) {
    await page.setViewportSize({ width, height: 900 });
    await page.emulateMedia({ colorScheme });
    await eventually(() => page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "the page is wider than its window");
  }
  assert.deepEqual(complaints, []);

  process.kill(Number(serverPid), "SIGKILL");
  await shown("#problem", "out of date");
  await shown("#allowed", "–");
} finally {
  await browser.close();
}
