// The experiment's saved report and its live page. $SAVED is its JSON, and $LIVE serves the same.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { get } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

import { DARK, MARKUP, NARROW, assertAccessible, inspect, newPage } from "./browser.js";

const saved = () => JSON.parse(readFileSync(process.env.SAVED, "utf8"));

/** Has the binary write `record` as a page, and opens that file. */
async function openReport(t, record, options) {
  const folder = mkdtempSync(join(tmpdir(), "spotwright-report-"));
  t.after(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "saved.json"), JSON.stringify(record));
  execFileSync(process.env.SPOTWRIGHT_BINARY, ["experiment", "report", "saved.json", "--html", "report.html"], { cwd: folder });
  const page = await newPage(t, options);
  await page.goto(pathToFileURL(join(folder, "report.html")).href);
  return page;
}

test("the saved report shows every verdict, and each seed by keyboard", async (t) => {
  const report = saved();
  const page = await openReport(t, report);
  const labels = report.metrics.map(({ verdict }) => verdict.replace("-", " "));
  assert.deepEqual(await page.locator("#verdicts .chip").allTextContents(), labels);
  assert.equal(await page.locator("#limits li").count(), report.limits.length);
  await inspect(page, "experiment");
  await assertAccessible(page);

  const [, second] = report.runs;
  await page.getByRole("button", { name: `Seed ${second.seed}` }).press("Enter");
  assert.ok((await page.locator("#script").textContent()).includes(second.script));
  assert.equal(await page.locator("#baseline-story li").count(), second.baseline.narrative.length);
  assert.equal(await page.locator(":focus").getAttribute("aria-pressed"), "true");
});

test("it fits a narrow, dark screen", async (t) => {
  const page = await openReport(t, saved(), { ...NARROW, ...DARK });
  await inspect(page, "experiment-narrow-dark");
  await assertAccessible(page);
});

test("names stay text", async (t) => {
  const name = `</script><!--${MARKUP}/* scripts */`;
  const record = saved();
  const [run] = record.runs;
  Object.assign(record.setup, { trace: name, region: name });
  record.setup.settings[0].baseline = run.script = run.baseline.narrative[0].text = run.baseline.nodes[0].instanceType = name;
  const page = await openReport(t, record, NARROW);
  for (const part of ["script", "baseline-story", "baseline-nodes", "settings", "limits"]) {
    assert.ok((await page.locator(`#${part}`).textContent()).includes(name), part);
  }
  await inspect(page, "experiment-markup");
});

test("no runs, and runs with no figures, claim nothing", async (t) => {
  const empty = await openReport(t, { ...saved(), runs: [] });
  assert.equal(await empty.locator("#summary").textContent(), "No seed has finished.");
  await inspect(empty, "experiment-empty");

  const record = saved();
  const blank = { samples: [], secondsToBind: [], displacedPods: 0, nodes: [], narrative: [] };
  const page = await openReport(t, { ...record, runs: [{ ...record.runs[0], baseline: blank, experimental: blank }] });
  assert.equal(await page.locator("#headlines .chip.not-compared").count(), 4);
  await inspect(page, "experiment-blank");
});

test("the live page follows a run, and says when the command has ended", async (t) => {
  const page = await newPage(t);
  await page.goto(process.env.LIVE);
  await page.getByText("Live: setting up or cleaning up").waitFor();

  const report = saved();
  const running = { ...structuredClone(report.runs[0]), seed: 77, finished: false };
  for (const side of [running.baseline, running.experimental]) side.samples.length = 5;
  report.runs.push(running);
  await page.route("**/report.json", (route) => route.fulfill({ json: report }));
  await page.getByRole("button", { name: "Seed 77", pressed: true }).waitFor();
  await page.getByText("Live: seed 77").waitFor();
  await inspect(page, "experiment-live");

  await page.route("**/report.json", (route) => route.abort());
  await page.getByText("The command has ended").waitFor();
  assert.equal(await page.locator("#timelines figure").count(), 12);
});

test("the live page is not served under another site's name", async () => {
  const reply = await new Promise((resolve) => get(process.env.LIVE, { headers: { host: "other.example" } }, resolve));
  reply.resume();
  assert.equal(reply.statusCode, 403);
});
