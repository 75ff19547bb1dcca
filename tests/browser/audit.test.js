// An audit's page. $PAGE is that of a cluster whose names and images are markup.
import assert from "node:assert/strict";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { MARKUP, NARROW, assertAccessible, inspect, newPage } from "./browser.js";

for (const [name, options] of [["audit", {}], ["audit-narrow", NARROW]]) {
  test(`${name}: it opens with both bills, draws the nodes and keeps names as text`, async (t) => {
    const page = await newPage(t, options);
    await page.goto(pathToFileURL(process.env.PAGE).href);
    assert.match(await page.locator("h1").textContent(), /^Today \$[\d,.]+ a month, proposed \$/);
    const [today, proposed] = await page.locator("figure.nodes").all();
    assert.equal(await today.locator("span").count(), 14);
    const width = (figure) => figure.locator("span").evaluateAll((all) => all.reduce((sum, own) => sum + own.offsetWidth, 0));
    assert.ok((await width(proposed)) < (await width(today)));
    assert.ok((await page.locator("main").textContent()).includes(`data/${MARKUP} has karpenter.sh/do-not-disrupt`));
    await inspect(page, name);
    await assertAccessible(page);
  });
}

test("it prints on a few pages", async (t) => {
  const page = await newPage(t);
  await page.goto(pathToFileURL(process.env.PAGE).href);
  const pages = (await page.pdf()).toString("latin1").match(/\/Type \/Page\b/g).length;
  assert.ok(pages >= 2 && pages <= 6, `${pages} pages`);
});
