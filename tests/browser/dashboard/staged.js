// The pages that a cluster feeds, in states too large, old or odd to bring about: a real server, with made-up replies.
import assert from "node:assert/strict";
import { test } from "node:test";

import { DARK, MARKUP, NARROW, assertAccessible, inspect } from "../browser.js";
import { deployment, figure, go, marketFile, numberIn, open, rows, see, seeFigure, serve } from "./server.js";

const { url } = await serve({ flags: ["--market", marketFile()] });
const ago = (seconds) => new Date(Date.now() - seconds * 1000).toISOString();
const times = (length, make) => Array.from({ length }, (_, at) => make(at));
const wave = (at) => 1 + 0.4 * Math.sin(at / 14) + 0.04 * Math.sin(at * 1.7);

const prices = (fields) => ({ region: "eu-west-1", version: "1", asOf: ago(0), estimated: false, unknownRisk: 0.25, zones: [{ id: "euw1-az1", name: "eu-west-1b" }], ...fields });
const status = (fields) => () => ({
  ...{ version: "0", now: ago(0), cluster: true, leader: true, paused: null, dumpCommand: "kubectl get" },
  ...{ surveyedAt: ago(1), plannedAt: null, region: "eu-west-1", prices: [prices()], ...fields },
});

/** A real plan, as if the controller had posted it. */
async function posted(at, manifests) {
  const headers = { "x-spotwright-dashboard": "1", "content-type": "application/json" };
  const view = await (await fetch(`${url}api/what-if`, { method: "POST", headers, body: JSON.stringify({ request: { manifests } }) })).json();
  view.plan.warnings.push("one pool in euw1-az1 is large; --max-pool-share spreads them");
  return { ...view, prices: prices({ asOf: ago(311 * 86_400) }), karpenterModel: null, posted: { at, policy: MARKUP, outcome: "RateLimited", summary: MARKUP, gain: 0.9 } };
}

/** A cluster of 10,000 pods that was last seen ten minutes ago. */
async function largeAndStale() {
  const plannedAt = ago(7200);
  const start = Math.floor(Date.now() / 1000) - 600 - 720 * 128;
  const points = times(120, (at) => {
    const [actual, forecast] = [at === 40 ? null : 900 * wave(at), 905 * wave(at - 0.4)];
    return { at: ago(600 + (119 - at) * 60), actual, forecast, replicas: Math.ceil(9 * wave(at - 1)), desiredReplicas: Math.ceil(9 * wave(at)) };
  });
  const errors = { intervals: 117, absolute: 0.04, shortfall: 0.02 };
  const node = (instanceType, price) => ({ instanceType, zone: "euw1-az1", capacityType: "spot", price });
  const results = [["proposal", "granted"], ["outcome", "applied"], ["proposal", "conflict"], ["conflict", "lost"], ["proposal", "observing"]];
  return {
    status: status({ surveyedAt: ago(600), plannedAt, paused: MARKUP, prices: [prices({ asOf: ago(311 * 86_400) })] }),
    plan: await posted(plannedAt, deployment(MARKUP, 10_000, "100m", "128Mi")),
    cluster: {
      ...{ hourlyCostUsd: 100, bestHourlyCostUsd: 80, waitingPods: 1 },
      policies: [{ name: MARKUP, blocker: { reason: "StalePrices", message: MARKUP }, rebalances: true }],
      fleet: {
        poolShareLimit: 1 / 3,
        nodes: times(1000, (at) => ({
          ...node(at % 2 ? MARKUP : `m${at % 14}.large`, at ? 0.02 * (1 + (at % 9)) : null),
          ...{ name: `ip-10-0-${at}-1.eu-west-1.compute.internal`, nodeClaim: MARKUP, nodePool: MARKUP, zoneName: "eu-west-1b", pods: 10, claimedBySpotwright: true },
          ...{ fill: wave(at) / 1.5, cpuFill: wave(at) / 1.5, memoryFill: 0.3, fate: at % 4 ? "inUse" : "blocked", reasons: [at % 4 ? "it is well used" : MARKUP] },
        })),
      },
    },
    waves: {
      proposed: [],
      begun: times(50, (at) => ({
        ...{ policy: MARKUP, purpose: "saving", began: ago(900 + at * 1500 + (at < 25 ? 0 : 86_400)), pods: 12, predictedSaving: 0.06 },
        ...{ old: [node("m5.large", 0.1), node("m5.large", 0.1), node(MARKUP, 0.2)], new: at % 3 ? [node("c7a.xlarge", 0.34)] : [] },
        end: { at: ago(800 + at * 1500), realisedSaving: at % 5 ? 0.05 : 0, abandoned: at % 5 ? null : MARKUP },
      })),
    },
    savings: {
      now: { cost: 100, modelledCost: 90, nodes: 1002, comparedNodes: 750, unpricedNodes: 6 },
      bucketSeconds: 128,
      buckets: times(720, (at) => ({ start: start + at * 128, seconds: 128, spent: 4 * wave(at / 4), modelled: 5 * wave(at / 4) })).toSpliced(300, 40),
      plans: times(100, (at) => ({ at: ago(7200 + at * 60), policy: MARKUP, outcome: "Claimed", pods: 100, nodes: 8, hourlyCostUsd: 1, gain: at % 5 ? 0.9 + at / 20 : null })),
    },
    forecasts: {
      scalers: times(1000, (at) => ({ name: `${MARKUP}/${at}`, workload: MARKUP, observing: at % 2 > 0, reason: MARKUP, next: 1200, last: points.at(-1), errors })),
      chosen: `${MARKUP}/0`,
      points,
    },
    agents: (route) => ({
      counts: { scaling: { granted: 1000, conflict: 500, budget: 7, lost: 500 }, risk: { observation: 2500 }, placement: {}, rebalancing: {} },
      matching: 10_000,
      decisions: times(route.request().url().includes("all=true") ? 10_000 : 200, (at) => {
        const [kind, result] = results[at % results.length];
        return { sequence: `${10_000 - at}`, time: ago(600 + at), agent: "scaling", kind, subject: MARKUP, action: "scale-down", undo: false, result, text: `${MARKUP} ${"x".repeat((at % 20) * 15)}` };
      }),
    }),
  };
}

test("a large, stale cluster with markup in every name reads well on each page, wide and narrow, light and dark", async (t) => {
  const page = await open(t, `${url}#/plan`, { replies: await largeAndStale() });
  const checks = {
    async Overview() {
      await seeFigure(page, "Bill now", "$73,000");
      assert.deepEqual([await figure(page, "Best possible"), await figure(page, "Saved by waves")], ["$58,400", "$730.00"], "the waves of earlier days are not added");
      assert.deepEqual((await rows(page, "What blocks the rest"))[0].slice(0, 2), [MARKUP, "250"]);
      await see(page, "1 node left out of the bill.");
    },
    async Nodes() {
      await see(page, "1,000 nodes with 10,000 pods");
      const idle = (await rows(page, "Nodes")).map((row) => numberIn(row[5]));
      assert.deepEqual(idle, idle.toSorted((a, b) => b - a));
      assert.match((await rows(page, "Spot pools"))[0].join(), /over the limit eu-west-1b \(euw1-az1\),50%,500/);
    },
    async Plan() {
      assert.equal(await figure(page, "Against a model of Karpenter"), "−10%");
      await see(page, "2 hours ago");
      await see(page, "One pool in eu-west-1b (euw1-az1) is large; the SpotPolicy's maxPoolShare spreads them");
    },
    async Savings() {
      await seeFigure(page, "Against a model of Karpenter", "20% less");
      for (const [words, count] of [["given UP", 10], ["m5.large $73.00 eu-west-1b", 50], ["$36.50 done", 40]]) {
        await page.getByLabel("Find a wave").fill(words);
        if (count > 10) await see(page, `10 of ${count}`);
        else assert.ok((await rows(page, "Waves")).every(([wave]) => wave.startsWith("Given up")));
      }
      await page.getByLabel("Find a wave").fill("");
      await see(page, "6 nodes left out.");
      assert.equal(await figure(page, "Against the model now"), "$7,300 more");
      const line = await page.locator("path.series-1[d^=M]").getAttribute("d");
      assert.equal(line.match(/M/g).length, 2, "the line breaks where nothing was watched");
    },
    async Forecasts() {
      await see(page, "This scaler is stale.");
      await see(page, "10 of 1,000");
      await page.locator(".chart").first().press("End");
      await page.locator(".tip", { hasText: "What happened" }).waitFor();
      await page.getByLabel("Find a scaler").fill("/999");
      await page.getByRole("link", { name: `${MARKUP}/999` }).waitFor();
    },
    async Agents() {
      await see(page, "The newest 200 of 10,000");
      assert.match(await page.locator(".tallies .card").first().innerText(), /Refused\s+507\s+Conflicts\s+500/);
      assert.deepEqual((await rows(page, "Decisions"))[3].slice(1, 4), ["Lost a conflict", "Scaling", "scale-down"]);
      await page.getByLabel("Find").fill("refused CONFLICT scaling");
      await see(page, "25 of 2,000");
      await page.getByLabel("Find").fill("");
      await see(page, "25 of 200");
    },
  };
  for (const [name, check] of Object.entries(checks)) {
    await page.setViewportSize({ width: 1280, height: 800 });
    await page.emulateMedia({ colorScheme: "light" });
    await go(page, name);
    await check();
    await see(page, /Cluster data is stale. The controller last saw the cluster 1\d minutes ago/);
    await see(page, `All actions are stopped. ${MARKUP}`);
    if (name !== "Forecasts") await see(page, "Stale prices: 311 days old.");
    await page.locator("#page").getByText(MARKUP).filter({ visible: true }).first().waitFor();
    await inspect(page, `${name.toLowerCase()}-large`);
    await page.setViewportSize(NARROW.viewport);
    await page.emulateMedia(DARK);
    await inspect(page, `${name.toLowerCase()}-large-narrow-dark`);
    await assertAccessible(page);
  }
});

test("a leader with nothing yet says what each page waits for", async (t) => {
  const page = await open(t, url, { replies: { status: status({ surveyedAt: null, region: null, prices: [] }) } });
  const titles = { Overview: "No market yet", Nodes: "No market yet", Market: "No market yet", Plan: "No market yet", Savings: "No samples yet", Forecasts: "No forecasts yet", Agents: "No decisions yet" };
  for (const [name, title] of Object.entries(titles)) {
    await go(page, name);
    await see(page, title);
    await inspect(page, `${name.toLowerCase()}-waiting`);
  }
});

test("a newer plan waits while someone asks about the one that is shown", async (t) => {
  const [first, second] = [ago(60), ago(1)];
  const replies = { status: status({ plannedAt: first }), plan: await posted(first, deployment("web", 3)) };
  const page = await open(t, `${url}#/plan`, { replies });
  await page.getByRole("button", { name: "Price the constraints" }).click();
  Object.assign(replies, { plan: await posted(second, deployment("web", 7)), status: status({ plannedAt: second }) });
  await see(page, "There is a newer plan.");
  assert.equal(await figure(page, "Pods placed"), "3");
  await page.getByRole("button", { name: "Show it" }).click();
  await page.getByText("There is a newer plan.").waitFor({ state: "hidden" });
  assert.equal(await figure(page, "Pods placed"), "7");
});

test("a replica that loses the Lease stops showing what it knew as the leader", async (t) => {
  const replies = await largeAndStale();
  const leading = replies.status;
  const page = await open(t, `${url}#/market`, { replies });
  const become = (next) => {
    replies.status = next;
    // As on a return to the tab, which reads the status at once.
    return page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));
  };
  for (const name of ["Overview", "Nodes", "Savings", "Plan", "Forecasts", "Agents"]) {
    await become(leading);
    await go(page, name);
    await page.locator("#page td").first().waitFor();
    await become(status({ leader: false, surveyedAt: null }));
    await see(page, "Nothing on this replica");
    assert.equal(await page.locator("#page :is(td, .figure)").filter({ visible: true }).count(), 0, name);
  }
});
