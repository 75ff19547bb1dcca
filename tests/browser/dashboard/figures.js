// Figures that must not mislead: after a change of prices or settings, with pods left out, and on old prices.
import assert from "node:assert/strict";
import { test } from "node:test";

import { NARROW, inspect } from "../browser.js";
import { deployment, doublePrices, download, figure, go, marketFile, numberIn, open, planWhatIf, rows, see, seeFigure, serve } from "./server.js";

const COST = "Cost of the new nodes";
const { url } = await serve({ flags: ["--market", marketFile(([market]) => (market.asOf = new Date(Date.now() - 311.5 * 86_400_000).toISOString()))] });

test("new prices reach Plan, Market and a what-if while they are open", async (t) => {
  const market = marketFile();
  const server = await serve({ flags: ["--market", market] });
  const [example, offers, whatIf, own] = await Promise.all(["plan", "market", "what-if", "what-if"].map((name) => open(t, `${server.url}#/${name}`)));
  // One pod of 3 vCPUs, on the cheapest type: $0.05 an hour.
  for (const page of [whatIf, own]) {
    await page.getByLabel("Objective").selectOption("cost");
    await page.getByLabel("Capacity").selectOption("spot");
    await planWhatIf(page, deployment("web", 1, "3"));
  }
  await go(own, "Plan");
  await seeFigure(own, COST, "$36.50");
  const before = await figure(example, COST);
  await see(offers, "$0.0500");

  doublePrices(market);
  await seeFigure(own, COST, "$73.00");
  await see(offers, "$0.1000");
  await example.locator(".figure", { hasText: before }).waitFor({ state: "detached" });
  assert.ok(numberIn(await figure(example, COST)) > 1.5 * numberIn(before));
  await see(whatIf, "Changed since this plan: the prices.");
  await whatIf.getByRole("button", { name: "Plan again" }).click();
  await see(whatIf, "+$36.50 (+100%) from $36.50");
});

test("an answer is about the plan that is shown, though its search timed out and the prices have moved", async (t) => {
  const market = marketFile();
  const page = await open(t, `${(await serve({ flags: ["--market", market] })).url}#/what-if`);
  await page.getByLabel("Search time").fill("0.001");
  await planWhatIf(page, Array.from({ length: 40 }, (_, at) => deployment(`app-${at}`, 7, `${300 + 37 * at}m`, `${3000 - 53 * at}Mi`)).join("\n---\n"));
  await see(page, "; timed out");
  const shown = async () => [await page.locator(".result").innerText(), await page.locator(".tiles").innerText(), await rows(page, "Nodes to buy")];
  const [before, saved] = [await shown(), JSON.parse(await download(page, "JSON"))];
  // Any new search would now end on another cost.
  doublePrices(market);
  await see(page, "Outdated.");

  const { instanceType } = saved.nodes[0];
  await page.getByLabel("Instance type").fill(instanceType);
  const [reply] = await Promise.all([page.waitForResponse("**/api/review"), page.keyboard.press("Enter")]);
  assert.deepEqual((await reply.json()).nodes, saved.nodes);
  const nodes = saved.nodes.reduce((sum, group) => sum + (group.instanceType === instanceType ? group.count : 0), 0);
  assert.equal(numberIn(await page.locator('dt:text-is("In the plan") + dd').innerText()), nodes);
  assert.deepEqual(await shown(), before);
});

test("advice names the form's field, in the field's unit", async (t) => {
  const page = await open(t, `${url}#/what-if`);
  const cases = [
    ["Most in one pool, %", "0", "0 is out of range; write a percentage above 0 and up to 100, such as 25"],
    ["Most in one pool, %", "101", "101 is out of range; write a percentage"],
    ["Most over cheapest, %", "-5", "-5 is out of range; write a number from 0 up"],
    ["Budget, $ an hour", "0", "0 is out of range"],
    ["Search time, seconds", "0", "0.0 seconds is no time to search"],
  ];
  for (const [label, value, advice] of cases) {
    await page.getByLabel(label).fill(value);
    await planWhatIf(page, deployment("web", 1));
    await see(page, `“${label}”: ${advice}`);
    assert.equal(await page.getByLabel(label).getAttribute("aria-invalid"), "true");
    await page.getByLabel(label).fill("");
  }
  await page.getByLabel("Only these types").fill("nothing*");
  await planWhatIf(page, deployment("web", 1));
  await see(page, "“Only these types”");
  assert.doesNotMatch(await page.locator("main").innerText(), /--[a-z]/);
});

test("totals are for the pods that have a place, and the warning is in view", async (t) => {
  const page = await open(t, `${url}#/what-if`, NARROW);
  await planWhatIf(page, `${deployment("giant", 2, "500", "900Gi")}\n---\n${deployment("web", 2, "1", "2Gi")}`);
  await see(page, "a month, for only 2 of 4 pods");
  assert.equal(await figure(page, "Pods placed"), "2");
  await see(page, /^of 4, with 2 vCPUs, 4\sGiB$/);
  const { y, height } = await page.getByText("2 pods have no place.").boundingBox();
  assert.ok(y >= 0 && y + height <= NARROW.viewport.height, `the warning is at ${y}`);
  await inspect(page, "what-if-partial-narrow");

  await planWhatIf(page, deployment("giant", 2, "500"));
  await see(page, "No pod has a place in eu-west-1");
  assert.deepEqual([await figure(page, COST), await figure(page, "Pods placed")], ["–", "0"]);
  assert.doesNotMatch(await page.locator("main").innerText(), /\$0\.00\b/);
});

test("a result is marked as outdated for as long as the form differs from it", async (t) => {
  const page = await open(t, `${url}#/what-if`);
  await planWhatIf(page, deployment("web", 2));
  const outdated = page.getByText("Outdated.");
  assert.equal(await outdated.count(), 0);
  await page.getByLabel("Capacity").selectOption("on-demand");
  await see(page, "Changed since this plan: “Capacity”.");
  await page.getByLabel("Capacity").selectOption("");
  assert.equal(await outdated.count(), 0);
  await page.getByLabel("YAML or JSON").fill(deployment("web", 3));
  await page.reload();
  await see(page, "Changed since this plan: the manifests.");
  await page.getByRole("button", { name: "Plan again" }).click();
  await seeFigure(page, "Pods placed", "3");
  assert.equal(await outdated.count(), 0);
});

test("old prices are named wherever dollars show", async (t) => {
  const page = await open(t, `${url}#/market`);
  for (const name of ["Market", "Plan", "What if"]) {
    await go(page, name);
    if (name === "What if") await planWhatIf(page, deployment("web", 2));
    await see(page, /\$\d/);
    await see(page, "Stale prices: 311 days old.");
  }
});
