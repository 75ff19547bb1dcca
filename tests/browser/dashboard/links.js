// A what-if after a reload, in a download, and at the other end of a link.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";

import { deployment, download, figure, marketFile, open, planWhatIf, rows, run, scratchFile, see, seeFigure, serve } from "./server.js";

const flags = ["--market", marketFile()];

test("a what-if downloads as the command line prints it", async (t) => {
  const [file, manifests] = [scratchFile("download.json"), deployment("web", 3, "3")];
  writeFileSync(file, manifests);
  const printed = (format) => run("plan", file, ...flags, "--objective=cost", "--timeout=50s", `--output=${format}`);
  const page = await open(t, `${(await serve({ flags })).url}#/what-if`);
  await page.getByLabel("Objective").selectOption("cost");
  await page.getByLabel("Search time").fill("50");
  await planWhatIf(page, manifests);
  for (const [button, format] of Object.entries({ Table: "table", Markdown: "markdown", NodePools: "karpenter" })) {
    assert.equal(await download(page, button), printed(format), format);
  }
  const untimed = (json) => json.replace(/"solveSeconds": [^,]+/, "");
  assert.equal(untimed(await download(page, "JSON")), untimed(printed("json")));
});

test("a reload and a link show the same what-if and its change, or say that they cannot", async (t) => {
  const server = await serve({ flags });
  const page = await open(t, `${server.url}#/what-if`);
  await page.getByLabel("Replicas apart").selectOption("false");
  await page.getByLabel("Objective").selectOption("cost");
  await planWhatIf(page, deployment("web", 2, "3"));
  await planWhatIf(page, deployment("web", 3, "3"));
  const seen = async (tab) => {
    await see(tab, "+$36.50 (+50%) from $73.00");
    await see(tab, "2 → 3: +1 m5a.xlarge spot");
    const values = await Promise.all(["YAML or JSON", "Objective"].map((label) => tab.getByLabel(label).inputValue()));
    return [values, await rows(tab, "Nodes to buy"), await tab.getByText("Outdated.").count()];
  };
  const [sent, link] = [await seen(page), page.url()];
  await page.reload();
  assert.deepEqual(await seen(page), sent);
  assert.deepEqual(await seen(await open(t, link)), sent);
  const onPlan = await open(t, link.replace("what-if", "plan"));
  await see(onPlan, "This is the link's plan");
  assert.equal(await figure(onPlan, "Pods placed"), "3");

  await server.stop();
  await serve({ flags, port: server.port });
  await see(await open(t, link), "The what-if of this link cannot be shown");
  await see(await open(t, link.replace("what-if", "plan")), "The plan of this link cannot be shown");
  await page.reload();
  await see(page, "Planned again.");
  await seeFigure(page, "Pods placed", "3");
});
