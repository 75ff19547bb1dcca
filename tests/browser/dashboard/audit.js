// The first page and the nodes with no cluster: the example's audit, and that of a dump.
import assert from "node:assert/strict";
import { test } from "node:test";
import { gzipSync } from "node:zlib";

import { DARK, MARKUP, NARROW, assertAccessible, inspect } from "../browser.js";
import { doublePrices, download, figure, go, marketFile, numberIn, open, rows, see, seeFigure, serve } from "./server.js";

/** Two half-empty spot nodes at $0.06 an hour, of which a pod holds one. */
function dump() {
  const labels = {
    ...{ "node.kubernetes.io/instance-type": "c7a.xlarge", "kubernetes.io/arch": "amd64", "karpenter.sh/nodepool": "default", "karpenter.sh/capacity-type": "spot" },
    ...{ "topology.kubernetes.io/zone": "eu-west-1c", "topology.k8s.aws/zone-id": "euw1-az1" },
  };
  const node = (name) => ({ apiVersion: "v1", kind: "Node", metadata: { name, labels }, status: { allocatable: { cpu: "4", memory: "8Gi", pods: "50" } } });
  const pod = (name, nodeName, cpu, annotations) => ({
    ...{ apiVersion: "v1", kind: "Pod", metadata: { name, annotations, ownerReferences: [{ apiVersion: "apps/v1", kind: "ReplicaSet", name, controller: true }] } },
    spec: { nodeName, containers: [{ name: "main", resources: { requests: { cpu } } }] },
  });
  const pool = { apiVersion: "karpenter.sh/v1", kind: "NodePool", metadata: { name: "default" }, spec: { template: { spec: { requirements: [] } } } };
  const items = [pool, node("held"), node(MARKUP), pod("export", "held", "2", { "karpenter.sh/do-not-disrupt": "true" }), pod("web", MARKUP, "1")];
  return JSON.stringify({ apiVersion: "v1", kind: "List", items }, null, 2);
}

test("the first page is the example's audit, and leads to each node", async (t) => {
  const page = await open(t, (await serve()).url);
  await see(page, "An example.");
  await see(page, "Estimated prices.");
  const audit = JSON.parse(await download(page, "JSON"));
  const shown = await Promise.all(["Bill now", "Best possible", "To be saved"].map(async (label) => numberIn(await figure(page, label))));
  const exact = [audit.today.hourlyCostUsd * 730, audit.proposed.hourlyCostUsd * 730, audit.monthlySavingUsd];
  assert.ok(shown.every((usd, at) => Math.abs(usd - exact[at]) <= 0.5), `${shown} against ${exact}`);
  assert.match((await rows(page, "What blocks more")).join(), /The PodDisruptionBudget payments\/ledger allows no eviction,1,/);
  await inspect(page, "overview");
  await assertAccessible(page);
  await page.setViewportSize(NARROW.viewport);
  await page.emulateMedia(DARK);
  await inspect(page, "overview-narrow-dark");

  await page.locator('.map a[title^="node-04"]').first().click();
  const [[name, type, , , price, , why], ...others] = await rows(page, "Nodes");
  assert.deepEqual([name, type, price, others], ["node-04 general", "m5.4xlarge on-demand us-east-1a (use1-az2)", "$560.64", []]);
  assert.match(why, /^Held The PodDisruptionBudget/);
  await inspect(page, "nodes-narrow-dark");
  await assertAccessible(page);
});

test("a dump is audited when pasted or dropped, and its link opens the same or says that it cannot", async (t) => {
  const market = marketFile(([own]) => (own.asOf = new Date(Date.now() - 311.5 * 86_400_000).toISOString()));
  const { url } = await serve({ flags: ["--market", market] });
  const page = await open(t, url);
  const broken = dump().replace('"cpu": "1"', '"cpu": "1 core"');
  await page.getByLabel("Dump", { exact: true }).fill(broken);
  await page.getByRole("button", { name: "Audit", exact: true }).click();
  await page.getByRole("button", { name: `Go to line ${broken.split("\n").findIndex((line) => line.includes("1 core")) + 1}` }).waitFor();

  // Gzipped, and in UTF-16 as PowerShell saves it.
  const bytes = [...gzipSync(Buffer.from(`\ufeff${dump()}`, "utf16le"))];
  const dataTransfer = await page.evaluateHandle((bytes) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([new Uint8Array(bytes)], "dump.json.gz"));
    return transfer;
  }, bytes);
  await page.getByRole("heading", { level: 1 }).dispatchEvent("drop", { dataTransfer });
  await seeFigure(page, "Bill now", "$87.60");
  assert.equal(await figure(page, "Best possible"), "$43.80");
  await see(page, "Stale prices: 311 days old.");
  assert.match(await download(page, "Table"), /^Today \$87.60 a month, proposed \$43.80/);
  assert.match(await download(page, "HTML"), /^<!doctype html>/i);

  await go(page, "Nodes");
  const nodes = await rows(page, "Nodes");
  assert.deepEqual(nodes.map((row) => [row[0], ...row.slice(5)]), [
    [`${MARKUP} default`, "$32.85", "Can go Its pods fit elsewhere for $43.80 a month less"],
    ["held default", "$21.90", "Held default/export has karpenter.sh/do-not-disrupt"],
  ]);
  assert.deepEqual(await rows(page, "Zones"), [["eu-west-1c (euw1-az1)", "100%", "2", "$87.60"]]);
  await see(page, "Stale prices: 311 days old.");
  await inspect(page, "nodes-markup");
  assert.deepEqual(await rows(await open(t, page.url()), "Nodes"), nodes);
  await see(await open(t, page.url().replace(/audit=\w+/, "audit=0")), "The audit of this link cannot be shown");

  doublePrices(market);
  await page.getByRole("button", { name: "Audit again" }).click();
  await see(page, "2 nodes with 2 pods: $175.20 a month");
});
