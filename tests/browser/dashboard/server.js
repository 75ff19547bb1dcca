// `spotwright serve` on free loopback ports, and its dashboard in a page.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { newPage } from "../browser.js";

const repository = join(import.meta.dirname, "../../..");
const binary = process.env.SPOTWRIGHT_BINARY ?? join(repository, "target/debug/spotwright");
/** Cut off from the user's own kubeconfig and AWS settings. */
const SEALED = { KUBECONFIG: "/dev/null", AWS_CONFIG_FILE: "/dev/null", AWS_SHARED_CREDENTIALS_FILE: "/dev/null", AWS_EC2_METADATA_DISABLED: "true" };

const scratch = mkdtempSync(join(tmpdir(), "dashboard-"));
const children = [];
let files = 0;
process.on("exit", () => {
  for (const child of children) child.kill();
  rmSync(scratch, { recursive: true });
});

export const scratchFile = (name) => join(scratch, name);
export const run = (...args) => execFileSync(binary, args, { cwd: repository, env: SEALED, encoding: "utf8", stdio: "pipe" });

/** Starts a server. It ends with this process, or on `stop`. */
export async function serve({ flags = [], env = {}, port = 0 } = {}) {
  const child = spawn(binary, ["serve", "--listen=127.0.0.1:0", `--http=127.0.0.1:${port}`, ...flags], { env: { ...SEALED, ...env } });
  children.push(child);
  const ended = once(child, "close");
  let log = "";
  const address = await new Promise((resolve, reject) => {
    for (const output of [child.stdout, child.stderr]) {
      output.unref().on("data", (text) => {
        const found = (log += text).match(/http listening on (\S+)\n/);
        if (found) resolve(found[1]);
      });
    }
    ended.then(() => reject(new Error(`serve ended: ${log}`)), reject);
  });
  child.unref();
  return {
    url: `http://${address}/`,
    port: Number(address.split(":")[1]),
    async stop() {
      child.ref();
      child.kill();
      await ended;
    },
  };
}

/** A snapshot of six offers, after `change` has had its list of markets. */
export function marketFile(change = () => {}) {
  const path = scratchFile(`market-${files++}.json`);
  run("market", "import", "tests/tests/controller/offers.csv", "--output", path);
  const snapshot = JSON.parse(readFileSync(path, "utf8"));
  change(snapshot.markets);
  writeFileSync(path, JSON.stringify(snapshot));
  return path;
}

/** Replaces a file that a server follows, all at once, with what `change` makes of its text. */
export function rewrite(path, change) {
  writeFileSync(`${path}.new`, change(readFileSync(path, "utf8")));
  renameSync(`${path}.new`, path);
}

/** Doubles every price of a snapshot. */
export const doublePrices = (path) => rewrite(path, (text) => JSON.stringify(JSON.parse(text, (key, value) => (key === "price" ? 2 * value : value))));

/** Opens `url`. `replies` stands in for the endpoints that it names, each with a value or a function of the real one. */
export async function open(t, url, { replies = {}, ...options } = {}) {
  const page = await newPage(t, options);
  // So that a change to a page can be tried without a build.
  if (process.env.ASSETS_FROM_DISK) {
    await page.route(/\/(assets\/.*)?$/, async (route) => {
      const name = new URL(route.request().url()).pathname.replace(/^\/(assets\/)?/, "") || "index.html";
      await route.fulfill({ response: await route.fetch(), path: join(repository, "sidecar/server/assets", name) });
    });
  }
  await page.route(
    ({ pathname }) => pathname.replace("/api/", "") in replies,
    async (route) => {
      const reply = replies[new URL(route.request().url()).pathname.replace("/api/", "")];
      await route.fulfill({ json: typeof reply === "function" ? await reply(route) : reply });
    },
  );
  await page.goto(url);
  return page;
}

/** Waits until `text` is visible. */
export const see = (page, text) => page.getByText(text).filter({ visible: true }).first().waitFor();

export async function go(page, name) {
  await page.getByRole("navigation").getByRole("link", { name }).click();
  await page.getByRole("heading", { level: 1, name }).waitFor();
}

/** The cells of a table, once it has a row. */
export async function rows(page, label) {
  const found = page.locator(`table[aria-label="${label}"] tbody tr`);
  await found.first().waitFor();
  return found.evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent.trim())));
}

/** The figure of a tile. */
export const figure = (page, label) => page.locator(`.tiles dt:text-is("${label}") + dd`).textContent();

/** Waits until a tile shows `text`. */
export const seeFigure = (page, label, text) => page.locator(`.tiles dt:text-is("${label}") + dd:text-is("${text}")`).waitFor();

/** The text of the file that a download button gives. */
export async function download(page, format) {
  const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("button", { name: `Download ${format}` }).click()]);
  return readFileSync(await file.path(), "utf8");
}

export async function planWhatIf(page, manifests) {
  await page.getByLabel("YAML or JSON").fill(manifests);
  await page.getByRole("button", { name: "Plan", exact: true }).click();
  await page.getByRole("button", { name: "Cancel" }).waitFor({ state: "hidden" });
}

export function deployment(name, replicas, cpu = "1", memory = "2Gi") {
  const spec = { containers: [{ name: "main", resources: { requests: { cpu, memory } } }] };
  return JSON.stringify({ apiVersion: "apps/v1", kind: "Deployment", metadata: { name }, spec: { replicas, template: { spec } } });
}

/** The number in a printed figure. */
export function numberIn(text) {
  assert.match(text, /\d/);
  return Number(text.replace("−", "-").replace(/[^-\d.]/g, ""));
}
