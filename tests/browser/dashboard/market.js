// The market page, against a real server with no cluster.
import assert from "node:assert/strict";
import { test } from "node:test";

import { DARK, MARKUP, NARROW, assertAccessible, inspect } from "../browser.js";
import { deployment, figure, go, marketFile, numberIn, open, planWhatIf, rows, see, serve } from "./server.js";

const hoursAgo = (hours) => new Date(Date.now() - hours * 3_600_000).toISOString();

test("the bundled market shows the example's pools, and leads to the reasons", async (t) => {
  const page = await open(t, `${(await serve()).url}#/agents`);
  const planned = page.waitForResponse("**/api/what-if");
  await go(page, "Market");
  await see(page, "Chosen by the example plan");
  await see(page, "Estimated prices.");
  assert.ok((await page.locator("circle.dot").count()) > 500);
  const marked = await page.locator("circle.chosen").count();
  // The search may be cut by its time, so the marks are checked against the very plan that they were drawn from.
  const { plan } = await (await planned).json();
  const pools = (all) => new Set(all.map(({ instanceType, zone, capacityType }) => [instanceType, zone, capacityType].join())).size;
  assert.equal(marked, pools(plan.nodes.filter((group) => group.capacityType === "spot")));
  const labels = await page.locator("text.label").count();
  assert.ok(labels > 0 && labels <= marked, `${labels} labels for ${marked} pools`);
  await inspect(page, "market");
  await page.emulateMedia(DARK);
  await page.setViewportSize(NARROW.viewport);
  await page.waitForFunction(() => [...document.querySelectorAll("circle")].every((dot) => dot.cx.baseVal.value < 360));
  await inspect(page, "market-narrow-dark");
  await page.setViewportSize({ width: 1280, height: 800 });

  await page.getByLabel("Find a type").fill("M7G.large");
  assert.deepEqual((await rows(page, "Offers")).map(([type]) => type), ["m7g.large"]);
  await page.getByRole("link", { name: "Why not m7g.large?" }).click();
  await see(page, "the allowed architectures");
  await see(page, "An example.");
  assert.equal(numberIn(await figure(page, "New nodes")), plan.totals.nodes);
  assert.equal(await figure(page, "Pods placed"), "49");
  assert.match((await rows(page, "Nodes to buy"))[0][2], /^~us-east-1[a-f] \(use1-az\d\)$/);
  assert.doesNotMatch(await page.locator("main").innerText(), /see --/);
  await inspect(page, "plan-dark");

  for (const name of ["Savings", "Forecasts", "Agents"]) {
    await go(page, name);
    await page.getByRole("heading", { name: "No cluster" }).waitFor();
    await inspect(page, `${name.toLowerCase()}-empty`);
  }
});

test("any type is found, and each filter leaves only the rows that match", async (t) => {
  const page = await open(t, `${(await serve()).url}#/market`);
  await see(page, "Chosen by the example plan");
  const find = async (text) => {
    await page.getByLabel("Find a type").fill(text);
    return rows(page, "Offers");
  };
  for (const [text, name] of [["t3", /^t3a?\./], ["g5.xlarge", /^g5\.xlarge$/], ["c7*", /^c7/], ["*.metal", /\.metal$/], ["24xl", /24xl/]]) {
    for (const [type] of await find(text)) assert.match(type, name);
  }
  assert.equal((await find("c9g.large"))[0][6], "unknown, counts as 25%");

  await page.getByLabel("Architecture").selectOption("arm64");
  for (const [label, value] of Object.entries({ "Least vCPUs": "4", "Most vCPUs": "8", "Least GiB": "32", "Most GiB": "32" })) await page.getByLabel(label).fill(value);
  const found = await find("");
  for (const [type, , , , vcpus, memory] of found) assert.match([type, vcpus, memory].join(), /^\w+\dg\w*\.\w+,[48],32\sGiB$/);
  assert.deepEqual(await rows(await open(t, page.url()), "Offers").then((all) => all.map(([type]) => type)), found.map(([type]) => type));
});

test("the market is sorted, filtered and read out by keyboard alone", async (t) => {
  const page = await open(t, `${(await serve({ flags: ["--market", marketFile()] })).url}#/market`);
  await see(page, "Chosen by the example plan");
  await see(page, "Undated prices.");
  const tabTo = async (target) => {
    for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
      assert.ok(presses < 60, "Tab does not reach it");
      await page.keyboard.press("Tab");
    }
  };
  await tabTo(page.locator(".chart"));
  await page.keyboard.press("ArrowRight");
  assert.match(await page.locator(".tip").innerText(), /nodes? chosen/);
  await inspect(page, "market-tip");
  await page.keyboard.press("End");
  assert.doesNotMatch(await page.locator(".tip").innerText(), /chosen/);

  await tabTo(page.getByRole("button", { name: "Hourly" }));
  await page.keyboard.press("Enter");
  await page.keyboard.press("Enter");
  const offers = await rows(page, "Offers");
  assert.deepEqual(offers[0].slice(0, 4), ["m5a.xlarge", "1.2M", "$0.0500", "15,000"]);
  const prices = offers.map((row) => numberIn(row[2]));
  assert.deepEqual(prices, prices.toSorted((a, b) => a - b));
  await assertAccessible(page);

  await page.getByLabel("Find a type").fill("nothing");
  await see(page, "No type matches.");
  await inspect(page, "market-no-match");
  await page.getByRole("link", { name: "What if" }).press("Enter");
  await page.locator("h1:focus", { hasText: "What if" }).waitFor();
});

test("each region has its own prices and ages, and names that hold markup stay text", async (t) => {
  const file = marketFile((markets) => {
    const [fresh] = markets;
    const stale = { ...structuredClone(fresh), region: "old-region-1", asOf: hoursAgo(73), notes: [MARKUP], cpuBenchmark: MARKUP };
    stale.sources = [{ name: MARKUP, origin: MARKUP, asOf: hoursAgo(73), estimated: false }];
    fresh.asOf = hoursAgo(0.1);
    markets.push(stale);
  });
  // The server refuses a type of such a name, so the page is handed one.
  const renamed = async (route) => JSON.parse((await (await route.fetch()).text()).replaceAll('"c7a.', `"${MARKUP}.`));
  const page = await open(t, `${(await serve({ flags: ["--market", file] })).url}#/market`, { replies: { market: renamed, "what-if": renamed } });
  await see(page, "Chosen by the example plan");
  assert.equal(await page.locator(".notice").count(), 0);

  await page.getByLabel("Region").selectOption("old-region-1");
  await see(page, "Stale prices: 3 days old.");
  await page.locator("svg .label", { hasText: MARKUP }).first().waitFor();
  await page.locator(".chart").press("Home");
  assert.ok((await page.locator(".tip").innerText()).startsWith(MARKUP));
  assert.match(await page.locator(".sources").innerText(), /3 days old/);
  await inspect(page, "market-stale-markup");
  await see(await open(t, page.url()), "in AWS old-region-1.");
  await see(await open(t, page.url().replace("old-region-1", "mars-1")), "This link is for mars-1, which this server has no prices for.");

  await go(page, "What if");
  await page.getByLabel("Objective").selectOption("work-per-dollar");
  await planWhatIf(page, deployment(MARKUP, 3));
  await see(page, "in old-region-1 for");
  assert.equal((await rows(page, "Cost by workload"))[0][0], `default/Deployment/${MARKUP}`);
  assert.ok((await rows(page, "Nodes to buy"))[0][0].startsWith(MARKUP));
  await page.unrouteAll({ behavior: "wait" });
  await page.getByLabel("Instance type").fill(MARKUP);
  await page.getByRole("button", { name: "Ask" }).click();
  await page.locator(".notice.bad", { hasText: MARKUP }).waitFor();
  await page.setViewportSize(NARROW.viewport);
  await inspect(page, "what-if-markup-narrow");
});

test("a page says when its server has gone, keeps its figures, and recovers", async (t) => {
  const flags = ["--market", marketFile()];
  const server = await serve({ flags });
  const page = await open(t, `${server.url}#/market`);
  await see(page, "Chosen by the example plan");
  const before = await rows(page, "Offers");
  await server.stop();
  await see(page, "The server does not answer. What is shown is from");
  assert.deepEqual(await rows(page, "Offers"), before);
  await inspect(page, "offline");
  await serve({ flags, port: server.port });
  await page.getByText("Offline").waitFor({ state: "detached" });
  assert.equal(await page.locator(".notice.bad").count(), 0);
});
