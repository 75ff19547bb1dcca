// Headless Chromium, and the checks that every page must pass.
import assert from "node:assert/strict";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { after } from "node:test";

import axe from "axe-core";
import { chromium } from "playwright-core";

/** Long enough for a loaded two-core machine. A wait that succeeds ends early. */
const PATIENCE = 120_000;
const tools = process.env.SPOTWRIGHT_TOOLS ?? join(import.meta.dirname, "../../.tools");

export const NARROW = { viewport: { width: 360, height: 740 } };
export const DARK = { colorScheme: "dark" };
/** A name that adds an element and runs a script wherever it is taken for markup. */
export const MARKUP = "<img src=x onerror=alert(1)>";

const browser = await chromium.launch({
  executablePath: join(tools, "bin/chromium"),
  args: ["--disable-gpu", "--disable-quic"],
  timeout: PATIENCE,
});
after(() => browser.close());

/**
 * A page in a context of its own. When test `t` ends, it fails if a script threw, a dialog opened,
 * the content security policy was broken, or anything beyond 127.0.0.1 was asked for.
 */
export async function newPage(t, options = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, locale: "en-US", timezoneId: "UTC", ...options });
  context.setDefaultTimeout(PATIENCE);
  const faults = [];
  await context.route(
    (url) => url.protocol.startsWith("http") && url.hostname !== "127.0.0.1",
    (route) => {
      faults.push(`asked for ${route.request().url()}`);
      return route.abort();
    },
  );
  const page = await context.newPage();
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("dialog", (dialog) => {
    faults.push(`opened a dialog: ${dialog.message()}`);
    return dialog.dismiss();
  });
  page.on("console", (message) => {
    const isRefusedRequest = message.text().startsWith("Failed to load resource");
    if (message.type() === "error" && !isRefusedRequest) faults.push(message.text());
  });
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  return page;
}

/** Checks that the page fits its window and shows no broken figure. With $SCREENSHOTS, saves it there as `name`. */
export async function inspect(page, name) {
  if (process.env.SCREENSHOTS) {
    mkdirSync(process.env.SCREENSHOTS, { recursive: true });
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });
  }
  const found = await page.evaluate(() => ({
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    // On a phone, no table may need to be scrolled sideways either.
    scrolling: [...document.querySelectorAll(".scroller")].filter((own) => innerWidth < 500 && own.scrollWidth > own.clientWidth).map((own) => own.ariaLabel),
    broken: document.body.innerText.match(/.*(\bNaN\b|\bundefined\b|\bInfinity\b|∞|\[object ).*/)?.[0] ?? null,
    injected: document.querySelectorAll("[onerror]").length,
  }));
  assert.deepEqual(found, { overflow: 0, scrolling: [], broken: null, injected: 0 }, name);
}

/** Checks the page against WCAG 2.1 AA, as far as axe can. */
export async function assertAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() =>
    window.axe.run({ runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"], resultTypes: ["violations"], preload: false }),
  );
  assert.deepEqual(violations.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`), []);
}
