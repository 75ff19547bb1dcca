// The what-if form, against a real server with no cluster.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";

import { DARK, assertAccessible, inspect } from "../browser.js";
import { deployment, figure, go, marketFile, numberIn, open, planWhatIf, rows, run, scratchFile, see, serve } from "./server.js";

const market = marketFile();
const sum = (table, column) => table.reduce((total, row) => total + numberIn(row[column]), 0);
const openForm = async (t, flags = []) => open(t, `${(await serve({ flags: ["--market", market, ...flags] })).url}#/what-if`);

test("a what-if gives the command line's plan under the form's settings, and explains it", async (t) => {
  const manifests = deployment("web", 12, "3", "1Gi");
  writeFileSync(scratchFile("web.json"), manifests);
  const flags = [scratchFile("web.json"), "--market", market, "--objective=work-per-dollar", "--max-pool-share=0.5", "--capacity-type=spot", "--timeout=30s", "-o=json"];
  const { strategies } = JSON.parse(run("compare", ...flags));
  const [ours, model] = ["spotwright", "karpenter-model"].map((name) => strategies.find((s) => s.name === name).plan.totals);

  const page = await openForm(t);
  await page.getByLabel("Objective").selectOption("work-per-dollar");
  await page.getByLabel("Most in one pool").fill("50");
  await page.getByLabel("Capacity").selectOption("spot");
  await page.getByLabel("Search time").fill("30");
  await page.getByLabel("YAML or JSON").fill(manifests);
  await page.keyboard.press("Control+Enter");
  await see(page, `${ours.nodes} nodes in eu-west-1 for $${ours.monthlyCostUsd.toFixed(2)} a month`);
  const gain = (ours.workPerDollar / model.workPerDollar - 1) * 100;
  assert.ok(Math.abs(numberIn(await figure(page, "Against a model of Karpenter")) - gain) <= 0.05);
  assert.ok((await rows(page, "Nodes to buy")).every((row) => numberIn(row[4]) <= 6));

  await page.getByRole("button", { name: "Price the constraints" }).click();
  assert.match((await rows(page, "Constraints that have a price")).join(), /pool share/);
  await page.getByLabel("Instance type").fill("m5a.xlarge");
  await page.keyboard.press("Enter");
  await see(page, "Forcing it");
  await inspect(page, "what-if");
  await assertAccessible(page);
  await page.emulateMedia(DARK);
  await assertAccessible(page);

  await go(page, "Market");
  await see(page, "Chosen by your what-if");
  await go(page, "What if");
  assert.equal(await page.getByLabel("YAML or JSON").inputValue(), manifests);
});

test("by default replicas are kept apart, and only an autoscaled workload pays for speed", async (t) => {
  const page = await openForm(t);
  const manifests = deployment("web", 2, "100m", "100Mi");
  await planWhatIf(page, manifests);
  await see(page, "on the bill; no workload pays for speed");
  await see(page, "no spot node with every replica");
  assert.equal(await figure(page, "New nodes"), "2");

  const hpa = { kind: "HorizontalPodAutoscaler", metadata: { name: "web" }, spec: { scaleTargetRef: { name: "web" }, maxReplicas: 9 } };
  await page.getByLabel("Replicas apart").selectOption("false");
  await planWhatIf(page, `${manifests}\n---\n${JSON.stringify(hpa)}`);
  await see(page, "HPA on CPU");
  assert.equal(await figure(page, "New nodes"), "1");
});

test("bad input is named and kept, and a plan that falls short says so", async (t) => {
  const page = await openForm(t, ["--max-timeout=20s"]);
  const broken = `${"# A comment.\n".repeat(300)}${deployment("web", 2, "2 cores")}`;
  await planWhatIf(page, broken);
  await see(page, /Line 301 of “YAML or JSON”: .*"2 cores"/);
  assert.equal(await page.getByLabel("YAML or JSON").inputValue(), broken);
  await page.getByRole("button", { name: "Go to line 301" }).click();
  const selected = await page.getByLabel("YAML or JSON").evaluate((text) => text.value.slice(text.selectionStart, text.selectionEnd));
  assert.equal(selected, deployment("web", 2, "2 cores"));
  await page.locator(".editor pre", { hasText: "301" }).waitFor();
  await inspect(page, "what-if-error");

  await page.getByLabel("Search time").fill("3600");
  await planWhatIf(page, `${deployment("giant", 2, "500")}\n---\n${deployment("web", 1)}`);
  await see(page, "2 pods have no place.");
  await see(page, "The server searches for at most 20s");
  assert.equal((await rows(page, "Pods with no place"))[0][0], "default/Deployment/giant");
  await inspect(page, "what-if-unplaced");

  const sheltered = JSON.parse(deployment("sheltered", 2, "100m", "100Mi"));
  sheltered.spec.template.spec.nodeSelector = { "karpenter.sh/capacity-type": "on-demand" };
  await planWhatIf(page, `${JSON.stringify(sheltered)}\n---\n${deployment("web", 12)}`);
  await see(page, "The model puts 14 pods on on-demand nodes");

  await page.getByLabel("Budget, $").fill("0.0001");
  await planWhatIf(page, deployment("web", 1));
  await see(page, "Over budget.");
  await planWhatIf(page, deployment("web", 0));
  await see(page, "No node is needed");
  await inspect(page, "what-if-empty");
});

test("10,000 pods in 100 workloads are all accounted for, a screenful at a time", async (t) => {
  const page = await open(t, `${(await serve()).url}#/what-if`);
  const workloads = Array.from({ length: 100 }, (_, at) => deployment(`app-${at}`, 100, `${250 * (1 + (at % 4))}m`, `${1 + (at % 3)}Gi`));
  await page.getByLabel("Search time").fill("1");
  await planWhatIf(page, workloads.join("\n---\n"));
  assert.equal(await figure(page, "Pods placed"), "10,000");
  assert.equal((await rows(page, "Cost by workload")).length, 10);
  await inspect(page, "what-if-10000");
  const more = page.getByRole("button", { name: "Show more" });
  while (await more.count()) await more.first().click();
  assert.equal(sum(await rows(page, "Cost by workload"), 1), 10_000);
  const pools = await rows(page, "Nodes to buy");
  assert.deepEqual([sum(pools, 1), sum(pools, 4)], [numberIn(await figure(page, "New nodes")), 10_000]);
  await go(page, "Market");
  await see(page, "Chosen by your what-if");
  assert.equal(await page.locator("circle.chosen").count(), pools.filter((row) => row[3] === "spot").length);
  await inspect(page, "market-10000");
});
