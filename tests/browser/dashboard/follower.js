// A real follower in the cluster of tests/tests/dashboard.rs, after the leader's waves. $LEADER is that one's process id.
import assert from "node:assert/strict";
import { test } from "node:test";

import { inspect } from "../browser.js";
import { go, open, rows, see, seeFigure } from "./server.js";

test("a follower says that it is not the leader, and shows the bill and the earlier waves once it is", async (t) => {
  const page = await open(t, `${process.env.DASHBOARD}#/market`);
  await see(page, "This replica is not the leader.");
  assert.equal((await rows(page, "Offers")).length, 5);
  for (const name of ["Nodes", "Savings", "Plan", "Forecasts", "Agents", "Overview"]) {
    await go(page, name);
    await see(page, "Nothing on this replica");
  }
  await inspect(page, "follower");

  process.kill(Number(process.env.LEADER));
  await seeFigure(page, "Bill now", "$135.78");
  await seeFigure(page, "Saved by waves", "$63.51");
  assert.equal(await page.locator("#role").innerText(), "Leader");
  assert.equal(await page.getByText("This replica is not the leader.").count(), 0);
});
