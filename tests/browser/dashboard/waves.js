// The real leader of tests/tests/dashboard.rs, once it may rebalance its three c7a.xlarge nodes at $0.060.
import assert from "node:assert/strict";
import { test } from "node:test";

import { NARROW, assertAccessible, inspect } from "../browser.js";
import { go, open, rewrite, rows, see, seeFigure } from "./server.js";

test("a price that rises while the first page is open leads to waves, whose savings add up to the fall in the bill", async (t) => {
  const page = await open(t, process.env.DASHBOARD);
  await seeFigure(page, "Best possible", "$131.40");
  await seeFigure(page, "Saved by waves", "$0.00");

  // The same type costs $0.061 in the next zone.
  rewrite(process.env.MARKET, (offers) => offers.replace("0.060", "0.090"));
  await seeFigure(page, "Saved by waves", "$63.51");
  await seeFigure(page, "Bill now", "$133.59");
  await seeFigure(page, "Best possible", "$133.59");
  await inspect(page, "cluster-overview");
  await assertAccessible(page);

  await go(page, "Savings");
  await page.getByLabel("Find a wave").fill("done euw1-az2");
  for (const [, old, added, pods, predicted, realised] of await rows(page, "Waves")) {
    assert.match(old, new RegExp(`^${pods} × c7a.xlarge spot, \\$65.70.*euw1-az1`));
    assert.match(added, new RegExp(`^${pods} × c7a.xlarge spot, \\$44.53.*euw1-az2`));
    assert.deepEqual([predicted, realised], Array(2).fill(`$${(pods * 21.17).toFixed(2)}`));
  }
  await page.setViewportSize(NARROW.viewport);
  await inspect(page, "cluster-waves-narrow");

  await go(page, "Plan");
  await see(page, "Nodes to buy");
  rewrite(process.env.MARKET, (offers) => offers.replace("0.061", "0.062"));
  await see(page, /These nodes now cost \$(45.26|90.52|135.78) a month/);
});
