// The dashboard of a real follower in the cluster that tests/tests/dashboard.rs sets up.
import assert from "node:assert/strict";
import { test } from "node:test";

import { inspect } from "../browser.js";
import { go, open, rows, see } from "./server.js";

test("a follower says that it is not the leader, and still shows the market", async (t) => {
  const page = await open(t, process.env.DASHBOARD);
  await see(page, "This replica is not the leader.");
  assert.equal((await rows(page, "Offers")).length, 5);
  for (const name of ["Plan", "Savings", "Forecasts", "Agents"]) {
    await go(page, name);
    await see(page, "Nothing on this replica");
  }
  await inspect(page, "follower");
});
