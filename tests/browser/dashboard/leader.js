// The dashboard of the real leader in the cluster that tests/tests/dashboard.rs sets up:
// three pods that each need a node, and a scaler that observes 500 requests a second.
import assert from "node:assert/strict";
import { test } from "node:test";

import { inspect } from "../browser.js";
import { deployment, figure, go, open, planWhatIf, rows, see, seeFigure } from "./server.js";

test("the leader shows its bill, its nodes, its plan, its savings, its forecasts and its decisions", async (t) => {
  const page = await open(t, process.env.DASHBOARD);
  await seeFigure(page, "Bill now", "$131.40");
  await go(page, "Nodes");
  await see(page, "3 nodes with 3 pods: $131.40 a month");
  const [name, type, , pods, price] = (await rows(page, "Nodes"))[0];
  assert.match(name, /by Spotwright$/);
  assert.deepEqual([type.split(" ", 2), pods, price], [["c7a.xlarge", "spot"], "1", "$43.80"]);
  assert.deepEqual((await rows(page, "Spot pools"))[0].slice(1), ["100%", "3", "$131.40"]);
  await inspect(page, "cluster-nodes");

  await go(page, "Plan");
  // On a busy machine the pods come in several batches, so the last plan may be for fewer.
  await see(page, /Claimed \d spot c7a.xlarge in .*euw1-az1/);
  // The model takes m5a.xlarge, which scores 15,000 for $0.05. Ours score 30,000 for $0.06.
  assert.equal(await figure(page, "Against a model of Karpenter"), "+66.7%");
  await page.getByLabel("Instance type").fill("m5a.xlarge");
  await page.keyboard.press("Enter");
  await see(page, "a month, −50% work, −40% work per dollar");
  await page.getByRole("button", { name: "Price the constraints" }).click();
  await see(page, "The most work at each cost");
  await inspect(page, "cluster-plan");

  await go(page, "What if");
  await planWhatIf(page, deployment("other", 20));
  assert.equal(await figure(page, "Pods placed"), "20");
  await go(page, "Market");
  await see(page, "Chosen by the last plan");
  await see(page, /\d × c7a.xlarge/);

  await go(page, "Savings");
  await see(page, "3 of 3");
  await seeFigure(page, "Against the model now", "$21.90 more");
  await inspect(page, "cluster-savings");

  await go(page, "Forecasts");
  await see(page, /of the load, over \d+ interval/);
  assert.deepEqual((await rows(page, "Scalers"))[0].slice(0, 6), ["default/web", "Observing", "500", "500", "3", "9"]);
  await inspect(page, "cluster-forecasts");

  await go(page, "Agents");
  await page.locator(".log").getByText("Only observed").first().waitFor();
  const proposals = (await rows(page, "Decisions")).map((row) => row.slice(1, 4).join());
  assert.ok(proposals.includes("Only observed,Scaling,scale-up"), proposals.join("; "));
  await inspect(page, "cluster-agents");
  await page.getByLabel("Show").selectOption("conflict");
  await see(page, "No entry matches.");
});
